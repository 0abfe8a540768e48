"""Probabilities and their logarithms.

Each side of a `select` here is an identity that holds on both sides of its switch, so derivatives of
every order are right at the switch too. A `select` of a constant also stops a NaN on its way back.
"""

import math
import sys

from ...ir import Expr, Scalar, choose, detach, exp, expm1, lift, log, log1p, minimum, select

LOG_TWO = math.log(2)
LOG_PI = math.log(math.pi)
LOG_SQRT_TWO_PI = 0.5 * math.log(2 * math.pi)

LARGEST_EXPONENT = 700.0  # Its exponential leaves room for a few more operations.


def is_finite(x: Expr) -> Expr:
    return abs(x) < math.inf


def log1m(x: Expr) -> Expr:
    return log1p(-x)


def quiet_log(x: Expr) -> Expr:
    """log(x), with no derivative at 0, so that an impossible part of a mixture leaves the gradient finite."""
    return log(select(x.eq(0), 0.0, x))


def log_or_log1m(first: Expr, p: Expr) -> Expr:
    """log(p) if `first`, else log(1 - p), for the price of one logarithm."""
    rest = 1 - p
    return quiet_log(select(first, p, rest)) + detach(select(first, 0.0, (1 - rest) - p))


def _decay(x: Expr) -> Expr:
    """exp(-|x|), which functions of x and of -x share."""
    return exp(select(x > 0, -x, x))


def log1p_exp(x: Expr) -> Expr:
    return select(x > 0, x, 0.0) + log1p(_decay(x))


def log_inv_logit(x: Expr) -> Expr:
    return select(x > 0, 0.0, x) - log1p(_decay(x))


def log1m_inv_logit(x: Expr) -> Expr:
    return -log1p_exp(x)


def inv_logit(x: Expr) -> Expr:
    return select(x > 0, 1.0, _decay(x)) * (1 / (1 + _decay(x)))


def inv_logit_tail(x: Expr) -> Expr:
    """The smaller of inv_logit(x) and 1 - inv_logit(x)."""
    return _decay(x) * (1 / (1 + _decay(x)))


def logit(p: Expr) -> Expr:
    return log(p) - log1m(p)


def log1m_exp(x: Expr) -> Expr:
    return choose(x > -LOG_TWO, lambda: quiet_log(-expm1(x)), lambda: log1m(exp(x)))


def same_or_complement(same: Expr, log_p: Expr) -> Expr:
    """The log of a probability if `same`, else that of its complement."""
    log_p = minimum(log_p, 0.0)  # Rounding may have lifted it.
    return choose(same, lambda: log_p, lambda: log1m_exp(log_p))


def inv_cloglog(x: Expr) -> Expr:
    return -expm1(-exp(minimum(x, LARGEST_EXPONENT)))


def log_inv_cloglog(x: Expr) -> Expr:
    return choose(x < -40, lambda: x, lambda: log1m_exp(-exp(minimum(x, LARGEST_EXPONENT))))


def log_add_exp(a: Expr, b: Expr) -> Expr:
    high, low = select(a < b, b, a), select(a < b, a, b)
    return high + log1p(exp(select(abs(high).eq(math.inf) & low.eq(low), -math.inf, low - high)))


def _log1m_ratio(a: Expr, b: Expr) -> Expr:
    """log(1 - exp(b) / exp(a))."""
    return log1m_exp(select(b.eq(-math.inf), -math.inf, b - a))


def log_diff_exp(a: Expr, b: Expr) -> Expr:
    return a + _log1m_ratio(a, b)


def log_inv_logit_diff(a: Expr, b: Expr) -> Expr:
    return log_inv_logit(a) + log1m_inv_logit(b) + _log1m_ratio(a, b)


def _times_log_zero(x: Expr) -> Expr:
    return select(x.eq(0), 0.0, detach(x) * -math.inf)


def xlogy(x: Scalar, y: Expr) -> Expr:
    """x log(y), which is 0 where both are. The logarithm depends on y alone, and is hoisted with it."""
    # The slope at a subnormal y is infinite, and times an x of 0 would be NaN.
    safe = select(y < sys.float_info.min, select(y.eq(0), 1.0, detach(y)), y)
    return x * log(safe) + select(y.eq(0), _times_log_zero(lift(x)), 0.0)


def xlog1m(x: Scalar, y: Expr) -> Expr:
    """x log(1 - y), which is 0 where x is 0 and y is 1."""
    return x * log1m(select(y.eq(1), 0.0, y)) + select(y.eq(1), _times_log_zero(lift(x)), 0.0)


def log_mix(weight: Expr, a: Expr, b: Expr) -> Expr:
    """log(weight exp(a) + (1 - weight) exp(b)), with a finite gradient at a weight of 0 or 1."""
    first = ((a > b) & (weight > 0)) | weight.eq(1)
    main, other = select(first, a, b), select(first, b, a)
    # A component with no weight may be far above the other; capped, it cannot overflow.
    ratio = exp(select(abs(main).eq(math.inf), -math.inf, minimum(other - main, LARGEST_EXPONENT)))
    return main + log(select(first, weight, 1 - weight) + select(first, 1 - weight, weight) * ratio)
