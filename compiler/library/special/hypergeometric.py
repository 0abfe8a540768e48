"""Hypergeometric functions, by their series. Each is NaN where that does not converge."""

from collections.abc import Sequence

from ...ir import Expr, apply, cell, choose, exp, floor, lgamma, loop, select
from ..arrays import Array
from .methods import series


def generalised(upper: Sequence[Expr], lower: Sequence[Expr], z: Expr) -> Expr:
    def ratio(m: Expr) -> tuple[Expr, ...]:
        rest = z / m
        for b in lower:
            rest = rest / (b + (m - 1))
        return *(a + (m - 1) for a in upper), rest

    return series(ratio)


def of_containers(upper: Array, lower: Array, z: Expr) -> Expr:
    upper, lower = upper.stored(), lower.stored()

    def ratio(m: Expr) -> tuple[Expr, Expr]:
        above, below = cell(1.0), cell(m)
        for product, parameters in ((above, upper), (below, lower)):
            for i in loop(parameters.size):
                product[()] = product[()] * (parameters[i] + (m - 1))
        return above[()], z / below[()]

    return series(ratio)


def _gamma_sign(x: Expr) -> Expr:
    return select((x < 0) & apply("fmod", floor(x), 2.0).ne(0), -1.0, 1.0)


def gauss(a: Expr, b: Expr, c: Expr, z: Expr) -> Expr:
    """2F1."""

    def at_one() -> Expr:
        sign = _gamma_sign(c) * _gamma_sign(c - a) * _gamma_sign(c - b)
        return sign * exp(lgamma(c) + lgamma(c - a - b) - lgamma(c - a) - lgamma(c - b))

    def elsewhere() -> Expr:
        # Pfaff's transformation takes the negative numbers into [0, 1).
        flip, low, high = z < 0, select(a < b, a, b), select(a < b, b, a)
        base = select(flip, 1 - z, 1.0)
        return base**-low * generalised((low, select(flip, c - high, high)), (c,), select(flip, -z / base, z))

    return choose(z.eq(1) & (c > a + b), at_one, elsewhere)
