"""The numerical methods behind the special functions. Each is differentiated step by step."""

import math
from collections.abc import Callable, Sequence

from ...ir import Expr, Scalar, cell, detach, exp, lift, maximum, real, repeat, select, total

_MOST_TERMS = 200_000
_MOST_STEPS = 200
_NODES, _REACH = 128, 3.3  # Of the quadrature. Past its reach the weights are below rounding.


def polynomial(x: Expr, coefficients: Sequence[Scalar]) -> Expr:
    """The constant coefficient comes first."""
    result = lift(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = result * x + coefficient
    return result


def series(ratio: Callable[[Expr], Sequence[Expr]]) -> Expr:
    """1 + r(1) + r(1) r(2) + ..., or NaN if that does not converge.

    `ratio` gives the factors of r. Any but the last may be zero, which ends the sum but not its derivative.
    """
    count, term, size, result = cell(0.0), cell(1.0), cell(1.0), cell(1.0)
    with repeat() as going:
        count[()] = m = count[()] + 1
        *factors, step = ratio(m)
        shrinkage = abs(detach(step))
        for factor in factors:
            step, shrinkage = step * factor, shrinkage * maximum(abs(detach(factor)), 1.0)
        term[()] = new = term[()] * step
        size[()] = bound = size[()] * shrinkage
        result[()] = partial = result[()] + new
        going[()] = (bound * m > 1e-15 * abs(partial)) & (new.ne(0) | (shrinkage < 1)) & (m < _MOST_TERMS)
    return select(count[()] < _MOST_TERMS, result[()], math.nan)


def continued_fraction(first: Expr, level: Callable[[Expr], tuple[Expr, Expr, Expr]]) -> Expr:
    """1 / (first + u(1) v(1) / (w(1) + u(2) v(2) / (w(2) + ...))). `level` gives u (perhaps 0), v and w."""
    last = cell(1 / first)

    def ratio(m: Expr) -> tuple[Expr, Expr]:
        u, v, w = level(m)
        scaled = v * last[()]
        last[()] = new = 1 / (w + u * scaled)
        return u, -scaled * new

    return series(ratio) / first


def iterate(improve: Callable[[Expr], Expr], start: Expr) -> Expr:
    """The limit of a quadratically convergent iteration, such as Newton's."""
    x, steps = cell(detach(start)), cell(0)
    with repeat() as going:
        old = x[()]
        x[()] = new = improve(old)
        steps[()] = taken = steps[()] + 1
        going[()] = (abs(new - old) > 1e-11 * (1 + abs(new))) & (taken < _MOST_STEPS)
    return x[()]


def integral(integrand: Callable[[Expr], Expr], length: Expr) -> Expr:
    """From 0 to `length`, by the tanh-sinh rule. The integrand may change quickly only near the ends."""
    spacing = 2 * _REACH / (_NODES - 1)

    def term(k: Expr) -> Expr:
        growth = exp(spacing * real(k) - _REACH)
        odds = exp(0.5 * math.pi * (growth - 1 / growth))
        weight = 0.5 * math.pi * spacing * (growth + 1 / growth) * odds / (1 + odds) ** 2
        return weight * integrand(length * (odds / (1 + odds)))

    return length * total(_NODES, term)
