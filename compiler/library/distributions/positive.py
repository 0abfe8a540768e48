"""Distributions of reals that have a lower limit."""

import math
from collections.abc import Callable
from dataclasses import replace

from ...ir import Expr, apply, choose, draw, exp, expm1, lgamma, lift, log, log1p, maximum, select, sin
from ..domains import FINITE, FINITE_NONNEGATIVE, NONNEGATIVE, NUMBER, POSITIVE, Domain
from ..special import LOG_TWO, log1m_exp, log_inc_gamma, log_inv_cloglog, log_or_log1m, log_phi, xlogy
from .continuous import cauchy, folded_student_tail, gumbel, logistic, normal, student_t
from .family import Family, LocationScale, Parameters, Terms, distribution, finite_if, impossible, standardise
from .traits import describe


def _nonzero(y: Expr) -> Expr:
    """For terms that are overruled at zero, and must stay finite there."""
    return select(y.eq(0), 1.0, y)


def _from_hazard(upper: bool, hazard: Expr) -> Expr:
    """A tail, from the cumulative hazard."""
    return -hazard if upper else log1m_exp(-hazard)


def _exponentiated(name: str, base: Family, convert: Parameters, **domains: Domain) -> Family:
    """The distribution whose logarithm follows `base`."""

    def terms(y: Expr, *parameters: Expr) -> Terms:
        log_y = log(_nonzero(y))
        return *base.terms(log_y, *convert(*parameters)), -log_y, impossible(y.eq(0))

    family = Family(name, domains, terms)
    family.tails(lambda upper, y, *parameters: base.tail(upper, log(y), *convert(*parameters)))
    family.rng(lambda *parameters: exp(base.draw(*convert(*parameters))))
    if quantile := base.quantile:
        family.quantiles(
            quantile.standard, lambda z, *parameters: exp(quantile.placed(z, *convert(*parameters)))
        )
    return family


lognormal = _exponentiated("lognormal", normal, lambda *same: same, y=NONNEGATIVE, mu=FINITE, sigma=POSITIVE)
lognormal.moments(lambda mu, s: (mean := exp(mu + 0.5 * s * s), mean * mean * expm1(s * s)))
loglogistic = _exponentiated(
    "loglogistic", logistic, lambda a, b: (log(a), 1 / b), y=POSITIVE, alpha=POSITIVE, beta=POSITIVE
)
frechet = _exponentiated(
    "frechet", gumbel, lambda a, s: (log(s), 1 / a), y=FINITE_NONNEGATIVE, alpha=POSITIVE, sigma=POSITIVE
)


def _from_powers(scale: Expr, power: Callable[[int], Expr]) -> tuple[Expr, Expr]:
    """The mean and the variance, from the mean of each power of the outcome over its scale."""
    first, second = power(1), power(2)
    return scale * first, finite_if(second < math.inf, scale * scale * (second - first * first))


loglogistic.moments(
    lambda a, b: _from_powers(a, lambda k: finite_if(b > k, k * math.pi / b / sin(k * math.pi / b)))
)
frechet.moments(lambda a, s: _from_powers(s, lambda k: finite_if(a > k, exp(lgamma(1 - k / a)))))


def _folded(base: Family, **shapes: Domain) -> Family:
    """The positive half of a symmetric family whose last parameters are its location and scale."""

    def centred(*parameters: Expr) -> tuple[Expr, ...]:
        return *parameters[:-1], lift(0.0), parameters[-1]

    domains = {"y": NONNEGATIVE, **shapes, "sigma": POSITIVE}
    family = Family(f"half_{base.name}", domains, lambda y, *rest: (*base.terms(y, *centred(*rest)), LOG_TWO))
    family.rng(lambda *parameters: abs(lift(base.draw(*centred(*parameters)))))
    return family


half_normal, half_cauchy, half_student_t = _folded(normal), _folded(cauchy), _folded(student_t, nu=POSITIVE)
half_normal.moments(lambda sigma: (math.sqrt(2 / math.pi) * sigma, (1 - 2 / math.pi) * sigma * sigma))
half_cauchy.moments(lambda _: (math.inf, math.inf))
half_student_t.tails(lambda upper, y, nu, sigma: folded_student_tail(upper, y / sigma, nu))


@half_normal.tails
def _half_normal_tail(upper: bool, y: Expr, sigma: Expr) -> Expr:
    z = y / sigma
    return choose(
        z < 1,
        lambda: log_or_log1m(lift(not upper), apply("erf", math.sqrt(0.5) * z)),
        lambda: _from_hazard(upper, -LOG_TWO - log_phi(-z)),
    )


@half_cauchy.tails
def _half_cauchy_tail(upper: bool, y: Expr, sigma: Expr) -> Expr:
    near = y < sigma
    angle = apply("atan", select(near, y, sigma) / select(near, sigma, y))
    return log_or_log1m(~near if upper else near, angle * (2 / math.pi))


@distribution(y=NONNEGATIVE, beta=POSITIVE)
def exponential(y: Expr, beta: Expr) -> Terms:
    return -beta * y, log(beta)


exponential.tails(lambda upper, y, beta: _from_hazard(upper, beta * y))
exponential.rng(lambda beta: draw("standard_exponential") / beta)
exponential.moments(lambda beta: (1 / beta, 1 / (beta * beta)))
exponential.quantiles(lambda p: -log1p(-p), lambda z, beta: z / beta)


@distribution(y=FINITE_NONNEGATIVE, alpha=POSITIVE, beta=POSITIVE)
def gamma(y: Expr, alpha: Expr, beta: Expr) -> Terms:
    return xlogy(alpha - 1, y), -beta * y, alpha * log(beta), -lgamma(alpha)


gamma.tails(lambda upper, y, alpha, beta: log_inc_gamma(alpha, beta * y, upper))
gamma.rng(lambda alpha, beta: draw("standard_gamma", alpha) / beta)
gamma.moments(lambda alpha, beta: (alpha / beta, alpha / (beta * beta)))
chi_square = gamma.derive("chi_square", lambda nu: (0.5 * nu, 0.5), y=FINITE_NONNEGATIVE, nu=POSITIVE)


@distribution(y=NONNEGATIVE, alpha=POSITIVE, beta=POSITIVE)
def inv_gamma(y: Expr, alpha: Expr, beta: Expr) -> Terms:
    kernel = -(alpha + 1) * log(_nonzero(y)), -beta * (1 / _nonzero(y))
    return *kernel, alpha * log(beta), -lgamma(alpha), impossible(y.eq(0))


inv_gamma.tails(lambda upper, y, alpha, beta: log_inc_gamma(alpha, beta / y, not upper))
inv_gamma.rng(lambda alpha, beta: beta / draw("standard_gamma", alpha))
inv_gamma.moments(
    lambda a, b: (mean := finite_if(a > 1, b / (a - 1)), finite_if(a > 2, mean * mean / (a - 2)))
)
inv_chi_square = inv_gamma.derive("inv_chi_square", lambda nu: (0.5 * nu, 0.5), y=NONNEGATIVE, nu=POSITIVE)
scaled_inv_chi_square = inv_gamma.derive(
    "scaled_inv_chi_square",
    lambda nu, s: (0.5 * nu, 0.5 * nu * s * s),
    y=NONNEGATIVE,
    nu=POSITIVE,
    sigma=POSITIVE,
)


@distribution(y=FINITE_NONNEGATIVE, alpha=POSITIVE, sigma=POSITIVE)
def weibull(y: Expr, alpha: Expr, sigma: Expr) -> Terms:
    hazard = exp(select(y.eq(0), -math.inf, alpha * (log(_nonzero(y)) - log(sigma))))
    return xlogy(alpha - 1, y), -hazard, log(alpha), -alpha * log(sigma)


@weibull.tails
def _weibull_tail(upper: bool, y: Expr, alpha: Expr, sigma: Expr) -> Expr:
    log_hazard = alpha * (log(y) - log(sigma))
    return -exp(log_hazard) if upper else log_inv_cloglog(log_hazard)


weibull.rng(lambda alpha, sigma: sigma * draw("weibull", alpha))
weibull.moments(lambda alpha, sigma: _from_powers(sigma, lambda k: exp(lgamma(1 + k / alpha))))
weibull.quantiles(lambda p: -log1p(-p), lambda z, alpha, sigma: sigma * z ** (1 / alpha))
rayleigh = weibull.derive("rayleigh", lambda s: (2.0, math.sqrt(2) * s), y=FINITE_NONNEGATIVE, sigma=POSITIVE)


@distribution(y=replace(NONNEGATIVE, floor="y_min"), y_min=POSITIVE, alpha=POSITIVE)
def pareto(y: Expr, y_min: Expr, alpha: Expr) -> Terms:
    return -(alpha + 1) * log(_nonzero(y)), log(alpha), alpha * log(y_min), impossible(y < y_min)


pareto.tails(lambda upper, y, y_min, alpha: _from_hazard(upper, alpha * log1p(standardise(y, y_min, y_min))))
pareto.rng(lambda y_min, alpha: y_min * exp(exponential.draw(alpha)))
pareto.moments(lambda y_min, a: _from_powers(y_min, lambda k: finite_if(a > k, a / (a - k))))


@distribution(LocationScale, y=replace(NUMBER, floor="mu"), mu=FINITE, lambda_=POSITIVE, alpha=POSITIVE)
def pareto_type_2(z: Expr, alpha: Expr) -> Terms:
    return -(alpha + 1) * log1p(maximum(z, 0.0)), log(alpha), impossible(z < 0)


pareto_type_2.tails(lambda upper, z, alpha: _from_hazard(upper, alpha * log1p(z)))
pareto_type_2.rng(lambda alpha: expm1(exponential.draw(alpha)))
pareto_type_2.moments(
    lambda a: (mean := finite_if(a > 1, 1 / (a - 1)), finite_if(a > 2, mean * mean * a / (a - 2)))
)

describe("pareto pareto_type_2", ends=("a", None))
