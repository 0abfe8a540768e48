"""Special functions of scalars, composed so that value and derivatives stay exact in the tails.

Each side of a `select` here is an identity that holds on both sides of its switch, so derivatives of
every order are right at the switch too.
"""

import math

from ..ir import (
    Expr,
    Scalar,
    cell,
    choose,
    detach,
    erfc,
    exp,
    expm1,
    lgamma,
    lift,
    log,
    log1p,
    loop,
    real,
    select,
)

LOG_TWO = math.log(2)
LOG_PI = math.log(math.pi)
LOG_SQRT_TWO_PI = 0.5 * math.log(2 * math.pi)


def is_finite(x: Expr) -> Expr:
    return abs(x) < math.inf


def log1m(x: Expr) -> Expr:
    return log1p(-x)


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
    return choose(x > -LOG_TWO, lambda: log(-expm1(x)), lambda: log1m(exp(x)))


def log_add_exp(a: Expr, b: Expr) -> Expr:
    high, low = select(a < b, b, a), select(a < b, a, b)
    return high + log1p(exp(select(abs(high).eq(math.inf) & low.eq(low), -math.inf, low - high)))


def log_diff_exp(a: Expr, b: Expr) -> Expr:
    return a + log1m_exp(select(b.eq(-math.inf), -math.inf, b - a))


def xlogy(x: Scalar, y: Expr) -> Expr:
    """x log(y), which is 0 where both are."""
    return x * log(select(lift(x).eq(0) & y.eq(0), 1.0, y))


def xlog1m(x: Scalar, y: Expr) -> Expr:
    """x log(1 - y), which is 0 where x is 0 and y is 1."""
    return x * log1m(select(lift(x).eq(0) & y.eq(1), 0.0, y))


def log_mix(weight: Expr, a: Expr, b: Expr) -> Expr:
    """log(weight exp(a) + (1 - weight) exp(b)), with a finite gradient at a weight of 0 or 1."""
    first = ((a > b) & (weight > 0)) | weight.eq(1)
    top = detach(select(first, a, b))
    top = select(is_finite(top), top, 0.0)
    # A component with no weight may be far above the other; capped, it cannot overflow.
    a, b = (select(x - top > 700, 700.0, x - top) for x in (a, b))
    return top + log(weight * exp(a) + (1 - weight) * exp(b))


def lbeta(a: Expr, b: Expr) -> Expr:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def lchoose(n: Expr, k: Expr) -> Expr:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def log_phi(x: Expr) -> Expr:
    def far() -> Expr:
        t = 1 / (x * x)
        series = t * (-1 + t * (3 + t * (-15 + t * (105 + t * (-945 + t * 10395)))))
        return log1p(series) - 0.5 * x * x - log(-x) - LOG_SQRT_TWO_PI

    tail = 0.5 * erfc(select(x > 0, x, -x) * math.sqrt(0.5))
    return choose(x > 0, lambda: log1m(tail), lambda: choose(x < -35, far, lambda: log(tail)))


def log_inc_beta(a: Expr, b: Expr, x: Expr, y: Expr) -> Expr:
    swap = x * (a + b + 2) > a + 1
    a, b, x, y = select(swap, b, a), select(swap, a, b), select(swap, y, x), select(swap, x, y)
    tail = cell(1.0)
    for k in loop(100, backward=True):
        m = real(k + 1)
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        tail[()] = 1 - (a + m - 1) * (a + b + m - 1) * x / ((a + 2 * m - 2) * (a + 2 * m - 1)) / (
            1 + even / tail[()]
        )
    small = a * log(x) + b * log(y) - lbeta(a, b) - log(a * tail[()])
    return choose(swap, lambda: log1m_exp(small), lambda: small)
