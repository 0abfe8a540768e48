"""Univariate distributions of integers."""

from collections.abc import Callable
from dataclasses import replace

from ...ir import (
    Expr,
    choose,
    draw,
    exp,
    integer,
    lgamma,
    lift,
    log,
    log1p,
    maximum,
    minimum,
    real,
    select,
)
from ..arrays import vector
from ..domains import (
    BELOW_INFINITY,
    BINARY,
    COUNT,
    FINITE,
    FINITE_NONNEGATIVE,
    INTEGER,
    NUMBER,
    POSITIVE,
    POSITIVE_COUNT,
    PROBABILITY,
    check_that,
)
from ..reductions import log_sum_exp
from ..special import (
    inv_logit,
    lbeta,
    lchoose,
    log1m_exp,
    log1m_inv_logit,
    log1p_exp,
    log_inc_beta,
    log_inc_gamma,
    log_inv_logit,
    log_or_log1m,
    log_rising_excess,
    same_or_complement,
    xlog1m,
    xlogy,
)
from ..special.gaussian import inv_phi
from ..special.hypergeometric import generalised
from .bounded import log_share
from .counts import binomial_draw, binomial_quantile, check_drawable, poisson_draw, poisson_quantile
from .family import Terms, distribution, impossible
from .traits import describe

SUCCESSES = replace(COUNT, ceiling="N")


def _log_total(count: Expr, terms: Callable[[Expr], Terms]) -> Expr:
    """The log of the sum of `count` masses."""
    return log_sum_exp(vector(count, lambda k: sum(terms(k))))


@distribution(y=BINARY, theta=PROBABILITY)
def bernoulli(y: Expr, theta: Expr) -> Terms:
    return (log_or_log1m(y.eq(1), theta),)


bernoulli.tails(lambda upper, _, theta: log_or_log1m(lift(upper), theta))
bernoulli.rng(lambda theta: draw("standard_uniform") < theta)
bernoulli.moments(lambda theta: (theta, theta * (1 - theta)))


@distribution(y=BINARY, alpha=NUMBER)
def bernoulli_logit(y: Expr, alpha: Expr) -> Terms:
    return (log_inv_logit(real(2 * y - 1) * alpha),)


bernoulli_logit.rng(lambda alpha: bernoulli.draw(inv_logit(alpha)))
bernoulli_logit.moments(lambda alpha: (p := inv_logit(alpha), p * (1 - p)))


def _log_orders(n: Expr, trials: Expr) -> Expr:
    check_that(n <= trials, "n must be at most N, but they are {} and {}", n, trials)
    return lchoose(trials, n)


@distribution(n=SUCCESSES, N=COUNT, theta=PROBABILITY)
def binomial(n: Expr, trials: Expr, theta: Expr) -> Terms:
    return _log_orders(n, trials), xlogy(n, theta), xlog1m(trials - n, theta)


binomial.tails(lambda upper, n, trials, p: log_inc_beta(real(trials - n), real(n + 1), 1 - p, p, upper))
binomial.rng(binomial_draw)
binomial.quantiles(inv_phi, binomial_quantile)
binomial.moments(lambda trials, theta: (trials * theta, trials * theta * (1 - theta)))


@distribution(n=SUCCESSES, N=COUNT, alpha=FINITE)
def binomial_logit(n: Expr, trials: Expr, alpha: Expr) -> Terms:
    return _log_orders(n, trials), n * log_inv_logit(alpha), (trials - n) * log1m_inv_logit(alpha)


binomial_logit.draw = lambda trials, alpha: binomial.draw(trials, inv_logit(alpha))  # Stan has no `_rng`.
binomial_logit.quantiles(inv_phi, lambda z, trials, alpha: binomial_quantile(z, trials, inv_logit(alpha)))
binomial_logit.moments(lambda trials, alpha: (trials * (p := inv_logit(alpha)), trials * p * (1 - p)))


def _log_beta_moment(a: Expr, b: Expr, m: Expr, n: Expr) -> Terms:
    """The log of the mean of p^m (1 - p)^n when p follows beta(a, b)."""
    excess = log_rising_excess(a, m), log_rising_excess(b, n), -log_rising_excess(a + b, m + n)
    return -m * log1p(b / a), -n * log1p(a / b), *excess


@distribution(n=SUCCESSES, N=COUNT, alpha=POSITIVE, beta=POSITIVE)
def beta_binomial(n: Expr, trials: Expr, alpha: Expr, beta: Expr) -> Terms:
    k = minimum(n, trials)
    return *_log_beta_moment(alpha, beta, k, trials - k), lchoose(trials, k), impossible(n > trials)


@beta_binomial.tails
def _beta_binomial_tail(upper: bool, n: Expr, trials: Expr, alpha: Expr, beta: Expr) -> Expr:
    below = (n + 0.5) * (alpha + beta) < trials * alpha
    first, count = select(below, 0, n + 1), select(below, n + 1, trials - n)
    beyond = _log_total(count, lambda k: beta_binomial.terms(first + k, trials, alpha, beta))
    return same_or_complement(~below if upper else below, beyond)


beta_binomial.rng(lambda trials, alpha, beta: binomial.draw(trials, draw("beta", alpha, beta)))
beta_binomial.moments(
    lambda n, a, b: (mean := n * a / (a + b), mean * b / (a + b) * (a + b + n) / (a + b + 1))
)


def _check_sample(size: Expr, a: Expr, b: Expr) -> None:
    check_that(size <= a + b, "N must be at most a + b, but they are {} and {}", size, a + b)


@distribution(n=SUCCESSES, N=COUNT, a=COUNT, b=COUNT)
def hypergeometric(n: Expr, size: Expr, a: Expr, b: Expr) -> Terms:
    _check_sample(size, a, b)
    low, high = maximum(size - b, 0), minimum(size, a)
    check_that((low <= n) & (n <= high), "n must be between {} and {}, but it is {}", low, high, n)
    return lchoose(a, n), lchoose(b, size - n), -lchoose(a + b, size)


@hypergeometric.rng
def _hypergeometric_draw(size: Expr, a: Expr, b: Expr) -> Expr:
    _check_sample(size, a, b)
    check_drawable(real(a) + b, "a + b")
    return draw("hypergeometric", a, b, size, kind=int)


@distribution(y=replace(INTEGER, floor="l", ceiling="u"), l=INTEGER, u=INTEGER)
def discrete_range(y: Expr, low: Expr, high: Expr) -> Terms:
    return -log1p(high - low), impossible((y < low) | (y > high))


@discrete_range.tails
def _discrete_range_tail(upper: bool, y: Expr, low: Expr, high: Expr) -> Expr:
    return log_share(*((high - y, y - low + 1) if upper else (y - low + 1, high - y)))


discrete_range.rng(lambda low, high: low + draw("interval", high - low, kind=int))
discrete_range.moments(lambda low, high: (0.5 * (low + high), (real(high - low + 1) ** 2 - 1) / 12))


def _times_log_rate(n: Expr, log_rate: Expr) -> Expr:
    """It is 0 for no events at a rate of zero."""
    return n * select(n.eq(0), 0.0, log_rate)


@distribution(n=COUNT, lambda_=FINITE_NONNEGATIVE)
def poisson(n: Expr, rate: Expr) -> Terms:
    return xlogy(n, rate), -rate, -lgamma(n + 1)


poisson.tails(lambda upper, n, rate: log_inc_gamma(real(n + 1), rate, not upper))
poisson.moments(lambda rate: (rate, rate))
poisson.rng(poisson_draw)
poisson.quantiles(inv_phi, poisson_quantile)


@distribution(n=COUNT, alpha=BELOW_INFINITY)
def poisson_log(n: Expr, alpha: Expr) -> Terms:
    return _times_log_rate(n, alpha), -exp(alpha), -lgamma(n + 1)


poisson_log.rng(lambda alpha: poisson.draw(exp(alpha)))
poisson_log.quantiles(inv_phi, lambda z, alpha: poisson_quantile(z, exp(alpha)))
poisson_log.moments(lambda alpha: (exp(alpha), exp(alpha)))


def _dispersed(n: Expr, phi: Expr, log1p_ratio: Expr) -> Terms:
    """The terms beside n log(mu), given log(1 + mu / phi). Each tends to the Poisson's as phi grows."""
    return -(n + phi) * log1p_ratio, log_rising_excess(phi, n), -lgamma(n + 1)


@distribution(n=COUNT, mu=FINITE_NONNEGATIVE, phi=POSITIVE)
def neg_binomial_2(n: Expr, mu: Expr, phi: Expr) -> Terms:
    return xlogy(n, mu), *_dispersed(n, phi, log1p(mu * (1 / phi)))


@neg_binomial_2.tails
def _neg_binomial_2_tail(upper: bool, n: Expr, mu: Expr, phi: Expr) -> Expr:
    return log_inc_beta(phi, real(n + 1), phi / (mu + phi), mu / (mu + phi), upper)


neg_binomial_2.rng(lambda mu, phi: poisson.draw(draw("standard_gamma", phi) / phi * mu))
neg_binomial_2.moments(lambda mu, phi: (mu, mu + mu * mu / phi))
neg_binomial = neg_binomial_2.derive(
    "neg_binomial", lambda a, b: (a / b, a), n=COUNT, alpha=POSITIVE, beta=POSITIVE
)


@distribution(n=COUNT, eta=BELOW_INFINITY, phi=POSITIVE)
def neg_binomial_2_log(n: Expr, eta: Expr, phi: Expr) -> Terms:
    return _times_log_rate(n, eta), *_dispersed(n, phi, log1p_exp(eta - log(phi)))


neg_binomial_2_log.rng(lambda eta, phi: neg_binomial_2.draw(exp(eta), phi))
neg_binomial_2_log.moments(lambda eta, phi: (mu := exp(eta), mu + mu * mu / phi))


@distribution(n=COUNT, r=POSITIVE, alpha=POSITIVE, beta=POSITIVE)
def beta_neg_binomial(n: Expr, r: Expr, alpha: Expr, beta: Expr) -> Terms:
    return *_log_beta_moment(alpha, beta, r, n), -lbeta(r, n + 1), -log(r + n)


@beta_neg_binomial.tails
def _beta_neg_binomial_tail(upper: bool, n: Expr, r: Expr, alpha: Expr, beta: Expr) -> Expr:
    below = _log_total(n + 1, lambda k: beta_neg_binomial.terms(k, r, alpha, beta))

    def above() -> Expr:
        # The rest of the masses are a 3F2 whose terms fall as the power alpha; transformed, as the power n.
        direct, m = alpha > n + 1, real(n + 1)
        shift, one = select(direct, m, alpha), lift(1.0)
        rest = generalised((one, r + shift, beta + shift), (shift + 1, r + alpha + beta + m), one)
        return lift(sum(beta_neg_binomial.terms(m, r, alpha, beta), log(rest * m / shift)))

    # Unless one of those powers is large, the series is slow and the tail too heavy to need it.
    is_far = (below > -1e-4) & (maximum(alpha, n + 1) > 6)
    return same_or_complement(is_far if upper else ~is_far, choose(is_far, above, lambda: below))


@beta_neg_binomial.rng
def _beta_neg_binomial_draw(r: Expr, alpha: Expr, beta: Expr) -> Expr:
    success = draw("beta", alpha, beta)
    return lift(neg_binomial_2.draw(r * (1 - success) / success, r))


@distribution(n=POSITIVE_COUNT, alpha=POSITIVE)
def yule_simon(n: Expr, alpha: Expr) -> Terms:
    return log(alpha), lbeta(n, alpha + 1)


yule_simon.tails(lambda upper, n, alpha: same_or_complement(lift(upper), log(n) + lbeta(n, alpha + 1)))


@yule_simon.rng
def _yule_simon_draw(alpha: Expr) -> Expr:
    failures = draw("standard_exponential") / abs(log1m_exp(-draw("standard_exponential") / alpha))
    check_drawable(failures, "a draw")
    return 1 + integer(failures)


describe("discrete_range", ends=("a", "b"))
describe("binomial binomial_logit beta_binomial hypergeometric", ends=("0", "a"))
