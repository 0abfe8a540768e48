"""The regularised incomplete gamma and beta functions, on the log scale.

A continued fraction gives the tail that lies away from the mode, and the other is its complement. The
fractions are even contractions, in which nothing cancels however large a shape is.
"""

import math

from ...ir import Expr, choose, exp, log, log1p, maximum, minimum, select
from .gamma import log_gamma_peak
from .logarithms import LARGEST_EXPONENT, inv_logit, log_or_log1m, same_or_complement
from .methods import continued_fraction, iterate


def _log_ratio(x: Expr, a: Expr, difference: Expr) -> Expr:
    """log(x / a), given also x - a."""
    return choose(abs(difference) < 0.5 * a, lambda: log1p(difference / a), lambda: log(x) - log(a))


def log_inc_gamma(a: Expr, x: Expr, upper: bool) -> Expr:
    """The log of the mass of a standard gamma distribution above x, or below it."""

    def inside() -> Expr:
        above = x > a + 0.5

        def level(m: Expr) -> tuple[Expr, Expr, Expr]:
            share = x / (a + 2 * m - 1)
            below = m + m * share + (a + m) / (a + 2 * m + 1) * ((a - x) + 1 + 2 * m)
            return (
                select(above, a - m, a + (m - 1)),
                m * select(above, 1.0, select(above, 0.0, share) ** 2),
                select(above, (x - a) + 1 + 2 * m, below),
            )

        fraction = continued_fraction(select(above, (x - a) + 1, a / (a + 1) * ((a - x) + 1)), level)
        tail = a * _log_ratio(x, a, x - a) - (x - a) + log_gamma_peak(a) + log(fraction)
        return same_or_complement(above if upper else ~above, tail)

    def at_an_end() -> Expr:
        if upper:
            return select(x > 0, -math.inf, select(a.eq(1), -x, 0.0))
        return select(x > 0, 0.0, -math.inf)

    return choose(x.eq(0) | x.eq(math.inf), at_an_end, inside)


def _log_beta_kernel(a: Expr, b: Expr, x: Expr, y: Expr) -> Expr:
    """log(x^a y^b / B(a, b))."""
    gap, both = a * y - b * x, a + b
    peaks = log_gamma_peak(a) + log_gamma_peak(b) - log_gamma_peak(both)
    return a * _log_ratio(x * both, a, -gap) + b * _log_ratio(y * both, b, gap) + peaks


def _beta_fraction(a: Expr, b: Expr, x: Expr, y: Expr) -> Expr:
    gap = a * y - b * x + 1

    def level(m: Expr) -> tuple[Expr, Expr, Expr]:
        share = x / (a + 2 * m - 1)
        denominator = m + m * (b - m) * share + (a + m) / (a + 2 * m + 1) * (gap + m * (1 + y))
        return b - m, m * ((a + (m - 1)) * share) * ((a + b + (m - 1)) * share), denominator

    return continued_fraction(a / (a + 1) * gap, level)


def log_inc_beta(a: Expr, b: Expr, x: Expr, y: Expr, upper: bool = False) -> Expr:
    """The log of the mass of a beta distribution below x, or above it. y is 1 - x, with digits of its own."""
    if upper:
        return log_inc_beta(b, a, y, x)

    def inside() -> Expr:
        below = x * (b + 0.5) <= y * (a + 0.5)
        outward = (select(below, *pair) for pair in ((a, b), (b, a), (x, y), (y, x)))
        return same_or_complement(below, log(_beta_fraction(*outward)) + _log_beta_kernel(a, b, x, y))

    return choose(x.eq(0) | y.eq(0), lambda: select(x > 0, select(b.eq(1), -a * y, 0.0), -math.inf), inside)


def inv_inc_beta(a: Expr, b: Expr, p: Expr) -> Expr:
    def inside() -> Expr:
        lower = p <= 0.5
        near, far, wanted = select(lower, a, b), select(lower, b, a), log_or_log1m(lower, p)

        def newton(log_odds: Expr) -> Expr:
            # The log of the mass is concave in the log odds, so any start will do.
            arguments = near, far, inv_logit(log_odds), inv_logit(-log_odds)
            found = log_inc_beta(*arguments)
            moved = log_odds + (wanted - found) * exp(found - _log_beta_kernel(*arguments))
            return minimum(maximum(moved, -LARGEST_EXPONENT), LARGEST_EXPONENT)

        log_odds = iterate(newton, log(near) - log(far))
        log_odds = select(abs(log_odds).eq(LARGEST_EXPONENT), 2 * log_odds, log_odds)  # It underflows.
        return inv_logit(select(lower, log_odds, -log_odds))

    return choose(p.eq(0) | p.eq(1), lambda: select(p > 0, 1.0, 0.0), inside)
