"""Ratios of gamma functions, whose logarithms would cancel if they were taken apart.

Every argument is moved up by 8, where Stirling's series is exact to rounding. That needs no branch and no
call of the C library, so these run in SIMD.
"""

import math

from ...ir import Expr, Scalar, detach, lgamma, lift, log, log1p, minimum, select, total
from .logarithms import LOG_PI, LOG_SQRT_TWO_PI
from .methods import polynomial

_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156, -3617 / 122400)


def _stirling_error(x: Expr) -> Expr:
    """lgamma(x) less Stirling's formula, for x of 8 or more."""
    return (1 / x) * polynomial((1 / x) ** 2, _STIRLING)


def _eight_factors(x: Expr, scale: Expr) -> Expr:
    """x (x + 1) ... (x + 7), with each factor scaled to keep the product in range."""
    ends, unit = (x * scale) * ((x + 7) * scale), scale * scale
    return (ends * (ends + 6 * unit)) * ((ends + 10 * unit) * (ends + 12 * unit))


def log_gamma_peak(x: Expr) -> Expr:
    """x log(x) - x - lgamma(x), which grows only as log(x) does."""
    moved = x + 8
    leading = 0.5 * log(moved) - x * log1p(8 / x) + (8 - LOG_SQRT_TWO_PI)
    return leading + log(_eight_factors(x, 1 / moved)) - _stirling_error(moved)


def log_rising_excess(x: Expr, n: Scalar) -> Expr:
    """lgamma(x + n) - lgamma(x) - n log(x), which tends to 0 as x grows. Both x and x + n are positive."""
    moved = x + 8
    scale = detach(1 / moved)
    leading = (moved + n - 0.5) * log1p(n * (1 / moved)) + n * (log1p(8 / x) - 1)
    skipped = log(_eight_factors(x + n, scale) / _eight_factors(x, scale))
    return leading - skipped + (_stirling_error(moved + n) - _stirling_error(moved))


def log_rising(x: Expr, n: Scalar) -> Expr:
    """lgamma(x + n) - lgamma(x)."""
    return log_rising_excess(x, n) + n * log(x)


def lbeta(a: Scalar, b: Scalar) -> Expr:
    swap = lift(a) < b
    low, high = select(swap, a, b), select(swap, b, a)
    return lgamma(low) - select(high.eq(math.inf) | high.eq(0), high, log_rising(high, low))


def lchoose(n: Expr, k: Expr) -> Expr:
    fewer = minimum(k, n - k)
    return log_rising(n - fewer + 1, fewer) - lgamma(fewer + 1)


def lmgamma(n: Expr, x: Expr) -> Expr:
    return 0.25 * LOG_PI * n * (n - 1) + total(n, lambda j: lgamma(x - 0.5 * j))
