"""Univariate distributions of reals."""

from ...ir import Expr, check, choose, draw, exp, lgamma, log, log1p
from ..domains import FINITE, NONNEGATIVE, NUMBER, POSITIVE, PROBABILITY
from ..special import (
    LOG_PI,
    LOG_SQRT_TWO_PI,
    LOG_TWO,
    lbeta,
    log1m,
    log1m_exp,
    log1p_exp,
    log_inc_beta,
    log_phi,
    xlog1m,
    xlogy,
)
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


@distribution(y=NUMBER)
def std_normal(y: Expr) -> Terms:
    return -0.5 * (y * y), -LOG_SQRT_TWO_PI


@distribution(y=NUMBER, nu=POSITIVE, mu=FINITE, sigma=POSITIVE)
def student_t(y: Expr, nu: Expr, mu: Expr, sigma: Expr) -> Terms:
    kernel = -0.5 * (nu + 1) * log1p(standardise(y, mu, sigma) ** 2 * (1 / nu))
    return kernel, -log(sigma), lgamma(0.5 * nu + 0.5) - lgamma(0.5 * nu) - 0.5 * (log(nu) + LOG_PI)


@student_t.lcdf
def _student_t_lcdf(y: Expr, nu: Expr, mu: Expr, sigma: Expr) -> Expr:
    z = standardise(y, mu, sigma)

    def away() -> Expr:
        tail = log_inc_beta(0.5 * nu, 0.5 * nu / nu, nu / (nu + z * z), z * z / (nu + z * z)) - LOG_TWO
        return choose(z < 0, lambda: tail, lambda: log1m(exp(tail)))

    return choose(z.eq(0), lambda: -LOG_TWO, away)


@distribution(y=NUMBER, alpha=FINITE, beta=FINITE)
def uniform(y: Expr, alpha: Expr, beta: Expr) -> Terms:
    check((alpha <= y) & (y <= beta), "uniform: {} is not between {} and {}", y, alpha, beta)
    return (-log(beta - alpha),)


@distribution(y=NONNEGATIVE, alpha=POSITIVE, beta=POSITIVE)
def inv_gamma(y: Expr, alpha: Expr, beta: Expr) -> Terms:
    return -(alpha + 1) * log(y), -beta / y, alpha * log(beta), -lgamma(alpha)


@distribution(y=NUMBER, mu=FINITE, sigma=POSITIVE)
def logistic(y: Expr, mu: Expr, sigma: Expr) -> Terms:
    z = standardise(y, mu, sigma)
    return z - 2 * log1p_exp(z), -log(sigma)


@distribution(y=NUMBER, mu=FINITE, sigma=POSITIVE)
def double_exponential(y: Expr, mu: Expr, sigma: Expr) -> Terms:
    return -abs(standardise(y, mu, sigma)), -log(sigma), -LOG_TWO


@distribution(y=NONNEGATIVE, alpha=POSITIVE, sigma=POSITIVE)
def weibull(y: Expr, alpha: Expr, sigma: Expr) -> Terms:
    return xlogy(alpha - 1, y), -((y / sigma) ** alpha), log(alpha) - alpha * log(sigma)


student_t.lccdf(lambda y, nu, mu, sigma: _student_t_lcdf(-y, nu, -mu, sigma))
std_normal.lcdf(log_phi)
std_normal.lccdf(lambda y: log_phi(-y))
normal.lcdf(lambda *a: log_phi(standardise(*a)))
normal.lccdf(lambda *a: log_phi(-standardise(*a)))
exponential.lcdf(lambda y, beta: log1m_exp(-beta * y))
exponential.lccdf(lambda y, beta: -beta * y)
exponential.rng(lambda beta: draw("standard_exponential") / beta)
gamma.rng(lambda alpha, beta: draw("standard_gamma", alpha) / beta)
lognormal.rng(lambda mu, sigma: exp(_normal_draw(mu, sigma)))
uniform.rng(lambda alpha, beta: alpha + (beta - alpha) * draw("standard_uniform"))
