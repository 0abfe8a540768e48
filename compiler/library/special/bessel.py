"""Bessel functions. Only the modified one of the first kind takes an order that is not an integer."""

import math
from itertools import zip_longest

from ...ir import (
    Expr,
    apply,
    cell,
    choose,
    detach,
    exp,
    integer,
    lgamma,
    log,
    log1p,
    loop,
    minimum,
    real,
    select,
    sqrt,
    total,
)  # fmt: skip
from .logarithms import xlogy
from .methods import polynomial, series

_DEBYE_FROM, _DEBYE_TERMS = 100.0, 8  # From this hypot(order, z) up, so many terms are exact to rounding.


def _is_odd(n: Expr) -> Expr:
    return n.ne(2 * apply("quotient", n, 2))


def _raised(kind: str, order: Expr, x: Expr) -> Expr:
    """J or Y of an order, by the recurrence from orders 0 and 1."""
    this, following = cell(apply(f"{kind}0", x)), cell(apply(f"{kind}1", select(x.eq(0), 0.0, x)))
    for k in loop(order):
        old, new = this[()], following[()]
        this[()] = new
        following[()] = select(abs(new) < math.inf, 2 * (k + 1) / x * new - old, new)
    return this[()]


def bessel_j(order: Expr, x: Expr) -> Expr:
    # The recurrence is stable upwards as far as |x|. Past that, ratios of neighbours are stable downwards.
    n = abs(order)
    turn = integer(minimum(real(n), abs(x)))
    ratio, product = cell(0.0), cell(1.0)
    lead_in = 20 + integer(10 * real(n) ** (1 / 3))
    for step in loop(select(turn < n, n - turn + lead_in, 0), backward=True):
        k = turn + 1 + step
        ratio[()] = new = x / (2 * k - x * ratio[()])
        product[()] = product[()] * select(k <= n, new, 1.0)
    return select((order < 0) & _is_odd(n), -1.0, 1.0) * _raised("j", turn, x) * product[()]


def bessel_y(order: Expr, x: Expr) -> Expr:
    return select((order < 0) & _is_odd(order), -1.0, 1.0) * _raised("y", abs(order), x)


def _debye_polynomials() -> list[list[float]]:
    """Debye's u_k(p) / p^k, as coefficients of powers of p^2."""
    found = [[1.0]]
    for k in range(_DEBYE_TERMS - 1):
        powers = [(k + 2 * j, c) for j, c in enumerate(found[-1])]
        same = [c * (m / 2 + 1 / (8 * (m + 1))) for m, c in powers]
        higher = [0.0, *(-c * (m / 2 + 5 / (8 * (m + 3))) for m, c in powers)]
        found.append([a + b for a, b in zip_longest(same, higher, fillvalue=0.0)])
    return found


def _log_power_series(order: Expr, z: Expr) -> Expr:
    """The log of I less that of its leading term."""
    step = 0.25 * z * z
    return log1p(step / (order + 1) * series(lambda m: (step / ((m + 1) * (m + 1 + order)),)))


def log_bessel_i(order: Expr, z: Expr, scaled: bool = False) -> Expr:
    """The log of I, less z if it is `scaled`."""
    order = real(order)

    def near() -> Expr:
        return (
            xlogy(order, 0.5 * z) - lgamma(order + 1) + _log_power_series(order, z) - (z if scaled else 0.0)
        )

    def far() -> Expr:
        radius = apply("hypot", order, z)
        terms = [polynomial((order / radius) ** 2, each) for each in _debye_polynomials()]
        exponent = order * (order / (radius + z) - apply("asinh", order / z)) + (0.0 if scaled else z)
        return exponent - 0.5 * log(2 * math.pi * radius) + log(polynomial(1 / radius, terms))

    return choose(z * z + order * order < _DEBYE_FROM**2, near, far)


def bessel_i(order: Expr, z: Expr) -> Expr:
    n = abs(order)

    def away_from_zero() -> Expr:
        return select((z < 0) & _is_odd(n), -1.0, 1.0) * exp(log_bessel_i(n, abs(z)))

    return choose(z.eq(0), lambda: select(n.eq(1), 0.5 * z, real(n.eq(0))), away_from_zero)


def bessel_k(order: Expr, z: Expr) -> Expr:
    """The integral of exp(-z cosh(t)) cosh(order t), on which the midpoint rule converges geometrically."""
    n = real(abs(order))

    def inside() -> Expr:
        radius = apply("hypot", n, detach(z))
        spacing = minimum(0.2, 0.5 / sqrt(radius))
        end = apply("asinh", n / detach(z)) + 2 * apply("asinh", sqrt(25 / radius))

        def height(k: Expr) -> Expr:
            t = (k + 0.5) * spacing
            return exp(n * t - z * apply("cosh", t)) * (1 + exp(-2 * n * t))

        return 0.5 * spacing * total(integer(minimum(end, 750.0) / spacing) + 1, height)

    return choose(z.eq(0) | z.eq(math.inf), lambda: select(z > 0, 0.0, math.inf), inside)
