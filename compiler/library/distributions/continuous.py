"""Univariate distributions of reals."""

from ...ir import Expr, draw, lgamma, log, log1p
from ..domains import FINITE, NONNEGATIVE, NUMBER, POSITIVE, PROBABILITY
from ..special import LOG_PI, LOG_SQRT_TWO_PI, lbeta, xlog1m, xlogy
from .family import Terms, distribution


def standardise(y: Expr, mu: Expr, sigma: Expr) -> Expr:
    # The reciprocal leaves a loop in which sigma does not change; a division could not.
    return (y - mu) * (1 / sigma)


@distribution(y=NUMBER, mu=FINITE, sigma=POSITIVE)
def normal(y: Expr, mu: Expr, sigma: Expr) -> Terms:
    z = standardise(y, mu, sigma)
    return -0.5 * (z * z), -log(sigma), -LOG_SQRT_TWO_PI


@normal.rng
def _normal_draw(mu: Expr, sigma: Expr) -> Expr:
    return mu + sigma * draw("standard_normal")


@distribution(y=NUMBER, mu=FINITE, sigma=POSITIVE)
def cauchy(y: Expr, mu: Expr, sigma: Expr) -> Terms:
    return -log1p(standardise(y, mu, sigma) ** 2), -log(sigma), -LOG_PI


@distribution(y=NONNEGATIVE, mu=FINITE, sigma=POSITIVE)
def lognormal(y: Expr, mu: Expr, sigma: Expr) -> Terms:
    return *normal.terms(log(y), mu, sigma), -log(y)


@distribution(y=NONNEGATIVE, beta=POSITIVE)
def exponential(y: Expr, beta: Expr) -> Terms:
    return -beta * y, log(beta)


@distribution(y=NONNEGATIVE, alpha=POSITIVE, beta=POSITIVE)
def gamma(y: Expr, alpha: Expr, beta: Expr) -> Terms:
    return xlogy(alpha - 1, y), -beta * y, alpha * log(beta), -lgamma(alpha)


@distribution(y=PROBABILITY, alpha=POSITIVE, beta=POSITIVE)
def beta(y: Expr, alpha: Expr, beta: Expr) -> Terms:
    return xlogy(alpha - 1, y), xlog1m(beta - 1, y), -lbeta(alpha, beta)
