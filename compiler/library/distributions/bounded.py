"""Distributions of reals in an interval, or on a circle."""

import math
from dataclasses import replace

from ...ir import Expr, apply, choose, detach, draw, exp, floor, lift, log, minimum, select, sin, sqrt
from ..domains import (
    FINITE,
    FINITE_NONNEGATIVE,
    NUMBER,
    OPEN_PROBABILITY,
    POSITIVE,
    PROBABILITY,
    check_argument,
)
from ..special import lbeta, log_inc_beta, log_or_log1m, same_or_complement, xlog1m, xlogy
from ..special.bessel import log_bessel_i
from ..special.methods import integral
from .family import Terms, distribution, impossible


@distribution(y=replace(NUMBER, floor="alpha", ceiling="beta"), alpha=FINITE, beta=FINITE)
def uniform(y: Expr, alpha: Expr, beta: Expr) -> Terms:
    return -log(beta - alpha), impossible((y < alpha) | (y > beta))


@uniform.tails
def _uniform_tail(upper: bool, y: Expr, alpha: Expr, beta: Expr) -> Expr:
    return log_share(*((beta - y, y - alpha) if upper else (y - alpha, beta - y)))


def log_share(part: Expr, rest: Expr) -> Expr:
    """log(part / (part + rest))."""
    return log_or_log1m(part < rest, select(part < rest, part, rest) / (part + rest))


uniform.rng(lambda alpha, beta: alpha + (beta - alpha) * draw("standard_uniform"))


@distribution(theta=PROBABILITY, alpha=POSITIVE, beta=POSITIVE)
def beta(y: Expr, alpha: Expr, beta: Expr) -> Terms:
    return xlogy(alpha - 1, y), xlog1m(beta - 1, y), -lbeta(alpha, beta)


beta.tails(lambda upper, y, a, b: log_inc_beta(a, b, y, 1 - y, upper))
beta.rng(lambda a, b: draw("beta", a, b))
beta_proportion = beta.derive(
    "beta_proportion",
    lambda mu, k: (mu * k, (1 - mu) * k),
    theta=PROBABILITY,
    mu=OPEN_PROBABILITY,
    kappa=POSITIVE,
)


@distribution(y=FINITE, mu=FINITE, kappa=FINITE_NONNEGATIVE)
def von_mises(y: Expr, mu: Expr, kappa: Expr) -> Terms:
    # Both parts are less kappa, which would swamp them.
    kernel = -2 * kappa * sin(0.5 * (y - mu)) ** 2
    return kernel, -log_bessel_i(lift(0.0), kappa, scaled=True), -math.log(math.tau)


@von_mises.tails
def _von_mises_tail(upper: bool, y: Expr, mu: Expr, kappa: Expr) -> Expr:
    """As in Stan, the circle is cut opposite mu, but -pi and pi have none of the mass and all of it."""
    check_argument(0, abs(y) <= math.pi, "y must be between -pi and pi", y)

    def inside() -> Expr:
        offset = y - mu
        offset -= math.tau * floor(offset / math.tau + 0.5)
        left = offset < 0
        start = select(left, -offset, offset)
        end = 2 * apply("asin", sqrt(minimum(sin(0.5 * start) ** 2 + 22 / kappa, 1.0)))
        area = integral(lambda s: exp(-2 * kappa * sin(start + 0.5 * s) * sin(0.5 * s)), detach(end) - start)
        beyond = sum(von_mises.terms(start, lift(0.0), kappa), log(area))
        return same_or_complement(~left if upper else left, lift(beyond))

    return choose(abs(y).eq(math.pi), lambda: impossible(y > 0 if upper else y < 0), inside)


von_mises.rng(lambda mu, kappa: mu - math.tau * floor(mu / math.tau) + draw("vonmises", 0.0, kappa))
