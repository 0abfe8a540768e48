"""Distributions over the whole real line."""

import math

from ...ir import Expr, apply, choose, detach, draw, exp, lift, log, log1p, maximum, minimum, select, sqrt
from ..domains import FINITE, NUMBER, OPEN_PROBABILITY, POSITIVE
from ..special import (
    LOG_PI,
    LOG_SQRT_TWO_PI,
    LOG_TWO,
    log1m,
    log1m_exp,
    log1m_inv_logit,
    log_add_exp,
    log_inc_beta,
    log_inv_cloglog,
    log_inv_logit,
    log_or_log1m,
    log_phi,
    log_rising_excess,
    log_scaled_phi,
    logit,
    same_or_complement,
)
from ..special.gaussian import inv_phi
from ..special.methods import integral
from .family import LocationScale, Terms, distribution, finite_if, standardise
from .traits import describe

_EULER_GAMMA = 0.5772156649015329


def _mirrored(upper: bool, z: Expr) -> Expr:
    """The point below which a symmetric distribution has the mass that is asked for."""
    return -z if upper else z


@distribution(LocationScale, y=NUMBER, mu=FINITE, sigma=POSITIVE)
def normal(z: Expr) -> Terms:
    return -0.5 * (z * z), -LOG_SQRT_TWO_PI


normal.tails(lambda upper, z: log_phi(_mirrored(upper, z)))
normal.rng(lambda: draw("standard_normal"))
normal.moments(lambda: (0.0, 1.0))
normal.quantiles(inv_phi)
std_normal = normal.derive("std_normal", lambda: (0.0, 1.0), y=NUMBER)


@distribution(y=NUMBER, nu=POSITIVE, mu=FINITE, sigma=POSITIVE)
def student_t(y: Expr, nu: Expr, mu: Expr, sigma: Expr) -> Terms:
    kernel = -0.5 * (nu + 1) * log1p(standardise(y, mu, sigma) ** 2 * (1 / nu))
    return kernel, -log(sigma), _log_student_peak(nu)


def _log_student_peak(nu: Expr) -> Expr:
    return log_rising_excess(0.5 * nu, 0.5) - LOG_SQRT_TWO_PI


def folded_student_tail(upper: bool, z: Expr, nu: Expr) -> Expr:
    """The log of the standard distribution's mass outside [-z, z], or inside."""

    def central() -> Expr:  # The square of z has no slope at 0, and may underflow.
        return log_or_log1m(lift(not upper), 2 * exp(_log_student_peak(nu)) * z)

    def general() -> Expr:
        return log_inc_beta(lift(0.5), 0.5 * nu, z * z / (nu + z * z), nu / (nu + z * z), upper)

    return choose(z * z < 1e-16 * minimum(nu, 1.0), central, general)


@student_t.tails
def _student_t_tail(upper: bool, y: Expr, nu: Expr, mu: Expr, sigma: Expr) -> Expr:
    z = _mirrored(upper, standardise(y, mu, sigma))
    return same_or_complement(z < 0, folded_student_tail(True, select(z < 0, -z, z), nu) - LOG_TWO)


student_t.rng(lambda nu, mu, sigma: mu + sigma * draw("standard_t", nu))
student_t.moments(lambda nu, mu, sigma: (mu, finite_if(nu > 2, sigma * sigma * nu / (nu - 2))))


@distribution(LocationScale, y=NUMBER, mu=FINITE, sigma=POSITIVE)
def cauchy(z: Expr) -> Terms:
    return -log1p(z * z), -LOG_PI


@cauchy.tails
def _cauchy_tail(upper: bool, z: Expr) -> Expr:
    z = _mirrored(upper, z)
    return log_or_log1m(z < 0, apply("atan2", 1.0, select(z < 0, -z, z)) / math.pi)


cauchy.rng(lambda: draw("standard_cauchy"))
cauchy.moments(lambda: (0.0, math.inf))
cauchy.quantiles(lambda p: apply("tan", math.pi * (p - 0.5)))


@distribution(LocationScale, y=NUMBER, mu=FINITE, sigma=POSITIVE)
def logistic(z: Expr) -> Terms:
    return log_inv_logit(z), log1m_inv_logit(z)


logistic.tails(lambda upper, z: log_inv_logit(_mirrored(upper, z)))
logistic.rng(lambda: draw("logistic", 0.0, 1.0))
logistic.moments(lambda: (0.0, math.pi**2 / 3))
logistic.quantiles(logit)


@distribution(LocationScale, y=FINITE, mu=FINITE, beta=POSITIVE)
def gumbel(z: Expr) -> Terms:
    return -z, -exp(-z)


gumbel.tails(lambda upper, z: log_inv_cloglog(-z) if upper else -exp(-z))
gumbel.rng(lambda: draw("gumbel", 0.0, 1.0))
gumbel.moments(lambda: (_EULER_GAMMA, math.pi**2 / 6))
gumbel.quantiles(lambda p: -log(-log(p)))


@distribution(LocationScale, y=NUMBER, mu=FINITE, sigma=POSITIVE, tau=OPEN_PROBABILITY)
def skew_double_exponential(z: Expr, tau: Expr) -> Terms:
    return -2 * select(z < 0, 1 - tau, tau) * abs(z), log(tau), log1m(tau), LOG_TWO


@skew_double_exponential.tails
def _skew_double_exponential_tail(upper: bool, z: Expr, tau: Expr) -> Expr:
    left = z < 0
    beyond = log_or_log1m(left, tau) + 2 * select(left, 1 - tau, -tau) * z
    return same_or_complement(~left if upper else left, beyond)


skew_double_exponential.rng(lambda tau: draw("exponential", 0.5 / tau) - draw("exponential", 0.5 / (1 - tau)))
skew_double_exponential.moments(
    lambda tau: (0.5 / tau - 0.5 / (1 - tau), (0.5 / tau) ** 2 + (0.5 / (1 - tau)) ** 2)
)
double_exponential = skew_double_exponential.derive(
    "double_exponential", lambda mu, sigma: (mu, sigma, 0.5), y=NUMBER, mu=FINITE, sigma=POSITIVE
)


@distribution(y=FINITE, mu=FINITE, sigma=POSITIVE, lambda_=POSITIVE)
def exp_mod_normal(y: Expr, mu: Expr, sigma: Expr, rate: Expr) -> Terms:
    return _log_delayed(standardise(y, mu, sigma), rate * sigma), log(rate)


def _log_delayed(z: Expr, rate: Expr) -> Expr:
    """The log probability that a standard normal is below z, but not once an exponential is added."""
    return choose(
        z < rate,
        lambda: log_scaled_phi(z - rate) - 0.5 * (z * z),
        lambda: log_phi(z - rate) - rate * (z - 0.5 * rate),
    )


@exp_mod_normal.tails
def _exp_mod_normal_tail(upper: bool, y: Expr, mu: Expr, sigma: Expr, rate: Expr) -> Expr:
    z, rate = standardise(y, mu, sigma), rate * sigma
    if upper:
        return log_add_exp(log_phi(-z), _log_delayed(z, rate))
    below = log_phi(z)
    share = choose(
        z < 0, lambda: log_scaled_phi(z - rate) - log_scaled_phi(z), lambda: _log_delayed(z, rate) - below
    )
    return below + log1m_exp(share)


exp_mod_normal.rng(lambda mu, sigma, rate: normal.draw(mu, sigma) + draw("standard_exponential") / rate)
exp_mod_normal.moments(lambda mu, sigma, rate: (mu + 1 / rate, sigma * sigma + 1 / (rate * rate)))


@distribution(LocationScale, y=NUMBER, xi=FINITE, omega=POSITIVE, alpha=FINITE)
def skew_normal(z: Expr, alpha: Expr) -> Terms:
    return -0.5 * (z * z), log_phi(alpha * z), LOG_TWO - LOG_SQRT_TWO_PI


def _log_skew_normal_left(z: Expr, alpha: Expr) -> Expr:
    """The log of the mass below a z of at most 0. Owen's T would cancel there, so this is a quadrature."""
    reach = 130 / (1 + maximum(alpha, 0.0) ** 2)
    length, edge = detach(reach / (sqrt(z * z + reach) - z)), detach(log_phi(alpha * z))
    area = integral(lambda s: exp(s * (z - 0.5 * s) + (log_phi(alpha * (z - s)) - edge)), length)
    return log(area) + edge - 0.5 * (z * z) + (LOG_TWO - LOG_SQRT_TWO_PI)


@skew_normal.tails
def _skew_normal_tail(upper: bool, z: Expr, alpha: Expr) -> Expr:
    z, alpha = _mirrored(upper, z), _mirrored(upper, alpha)
    most = (z > 0) & ((z > 1) | (alpha < 0))
    left = _log_skew_normal_left(select(z > 0, -z, z), select(most, -alpha, alpha))
    # Whatever the skew, the mass between -z and z is that of a standard normal.
    return choose(
        most | (z <= 0),
        lambda: same_or_complement(~most, left),
        lambda: log(exp(left) + apply("erf", math.sqrt(0.5) * z)),
    )


@skew_normal.rng
def _skew_normal_draw(alpha: Expr) -> Expr:
    z = draw("standard_normal")
    return select(draw("standard_normal") < alpha * z, z, -z)


@skew_normal.moments
def _skew_normal_moments(alpha: Expr) -> tuple[Expr, Expr]:
    mean = math.sqrt(2 / math.pi) * alpha / sqrt(1 + alpha * alpha)
    return mean, 1 - mean * mean


describe("normal student_t cauchy logistic double_exponential", is_symmetric=True)
