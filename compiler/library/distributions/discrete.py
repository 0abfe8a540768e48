"""Univariate distributions of integers."""

from ...ir import Expr, check, draw, exp, lgamma, log, log1p, real, select
from ..domains import BINARY, COUNT, FINITE, NONNEGATIVE, NUMBER, POSITIVE, PROBABILITY
from ..special import lchoose, log1m_inv_logit, log_inv_logit, xlog1m, xlogy
from .family import Terms, distribution


@distribution(y=BINARY, theta=PROBABILITY)
def bernoulli(y: Expr, theta: Expr) -> Terms:
    return (log(select(y.eq(1), theta, 1.0)) + log1p(select(y.eq(1), 0.0, -theta)),)


@bernoulli.rng
def _bernoulli_draw(theta: Expr) -> Expr:
    return draw("standard_uniform") < theta


@distribution(y=BINARY, alpha=NUMBER)
def bernoulli_logit(y: Expr, alpha: Expr) -> Terms:
    return (log_inv_logit(real(2 * y - 1) * alpha),)


@distribution(n=COUNT, N=COUNT, theta=PROBABILITY)
def binomial(n: Expr, trials: Expr, theta: Expr) -> Terms:
    return xlogy(n, theta), xlog1m(trials - n, theta), lchoose(trials, n)


@distribution(n=COUNT, N=COUNT, alpha=FINITE)
def binomial_logit(n: Expr, trials: Expr, alpha: Expr) -> Terms:
    return n * log_inv_logit(alpha), (trials - n) * log1m_inv_logit(alpha), lchoose(trials, n)


@distribution(n=COUNT, rate=NONNEGATIVE)
def poisson(n: Expr, rate: Expr) -> Terms:
    return xlogy(n, rate), -rate, -lgamma(n + 1)


@distribution(n=COUNT, alpha=NUMBER)
def poisson_log(n: Expr, alpha: Expr) -> Terms:
    return n * alpha, -exp(alpha), -lgamma(n + 1)


@distribution(n=COUNT, mu=POSITIVE, phi=POSITIVE)
def neg_binomial_2(n: Expr, mu: Expr, phi: Expr) -> Terms:
    return n * log(mu / phi), -(n + phi) * log1p(mu / phi), lgamma(n + phi), -lgamma(phi), -lgamma(n + 1)


@distribution(n=COUNT, eta=FINITE, phi=POSITIVE)
def neg_binomial_2_log(n: Expr, eta: Expr, phi: Expr) -> Terms:
    return neg_binomial_2.terms(n, exp(eta), phi)


@poisson.rng
def _poisson_draw(rate: Expr) -> Expr:
    check(rate < 2.0**30, "the rate {} is too large to draw from", rate)
    return draw("poisson", rate, kind=int)


binomial.rng(lambda trials, theta: draw("binomial", theta, trials, kind=int))
poisson_log.rng(lambda alpha: _poisson_draw(exp(alpha)))
neg_binomial_2.rng(lambda mu, phi: _poisson_draw(draw("standard_gamma", phi) * mu / phi))
