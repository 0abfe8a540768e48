"""Distributions of reals in an interval, or on a circle."""

import math
from dataclasses import replace

from ...ir import (
    Expr,
    apply,
    cell,
    choose,
    detach,
    draw,
    exp,
    floor,
    lift,
    log,
    loop,
    minimum,
    select,
    sin,
    sqrt,
    when,
)
from ..domains import (
    FINITE,
    FINITE_NONNEGATIVE,
    NUMBER,
    OPEN_PROBABILITY,
    POSITIVE,
    PROBABILITY,
    check_argument,
)
from ..special import lbeta, log_inc_beta, log_or_log1m, xlog1m, xlogy
from ..special.bessel import log_bessel_i
from ..special.methods import integral
from .family import Terms, distribution, impossible
from .traits import describe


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
uniform.moments(lambda alpha, beta: (0.5 * (alpha + beta), (beta - alpha) ** 2 / 12))


@distribution(theta=PROBABILITY, alpha=POSITIVE, beta=POSITIVE)
def beta(y: Expr, alpha: Expr, beta: Expr) -> Terms:
    return xlogy(alpha - 1, y), xlog1m(beta - 1, y), -lbeta(alpha, beta)


beta.tails(lambda upper, y, a, b: log_inc_beta(a, b, y, 1 - y, upper))
beta.rng(lambda a, b: draw("beta", a, b))
beta.moments(lambda a, b: (mean := a / (a + b), mean * b / (a + b) / (a + b + 1)))
beta_proportion = beta.derive(
    "beta_proportion",
    lambda mu, k: (mu * k, (1 - mu) * k),
    theta=PROBABILITY,
    mu=OPEN_PROBABILITY,
    kappa=POSITIVE,
)


def _log_normaliser(kappa: Expr) -> Expr:
    """Like the kernel it is less kappa, which would swamp both."""
    return log_bessel_i(lift(0.0), kappa, scaled=True) + math.log(math.tau)


@distribution(y=FINITE, mu=FINITE, kappa=FINITE_NONNEGATIVE)
def von_mises(y: Expr, mu: Expr, kappa: Expr) -> Terms:
    return -2 * kappa * sin(0.5 * (y - mu)) ** 2, -_log_normaliser(kappa)


def _log_arc(start: Expr, end: Expr, kappa: Expr) -> Expr:
    """The log of the mass between two angles from the mode, summed over the half turns that they span."""

    def depth(angle: Expr) -> Expr:
        return sin(0.5 * angle) ** 2

    has_mode = floor(start / math.tau) < floor(end / math.tau)
    least, area = detach(select(has_mode, 0.0, minimum(depth(start), depth(end)))), cell(0.0)
    for k in loop(3):
        half = floor(start / math.pi) + k
        low, high = select(k.eq(0), start, math.pi * half), minimum(math.pi * (half + 1), end)
        with when(low <= end):
            falls = half.eq(2 * floor(0.5 * half))
            top, way = select(falls, low, high), select(falls, 1.0, -1.0)
            near, far = (
                detach(depth(top)),
                detach(depth(top)) + 22 / detach(kappa),
            )
            reach = select(far < 1, 2 * (apply("asin", sqrt(far)) - apply("asin", sqrt(near))), math.inf)

            def height(s: Expr, top: Expr = top, way: Expr = way) -> Expr:
                return exp(2 * kappa * (least - depth(top + way * s)))

            area.add(integral(height, minimum(high - low, reach)))
    return minimum(log(area[()]) - 2 * kappa * least - _log_normaliser(kappa), 0.0)


@von_mises.tails
def _von_mises_tail(upper: bool, y: Expr, mu: Expr, kappa: Expr) -> Expr:
    """Whatever mu is, the mass is counted from -pi."""
    check_argument(0, abs(y) <= math.pi, "y must be between -pi and pi", y)
    start, end = (y - mu, math.pi - mu) if upper else (-math.pi - mu, y - mu)
    at_an_end = impossible(y > 0 if upper else y < 0)
    return choose(abs(y).eq(math.pi), lambda: at_an_end, lambda: _log_arc(start, end, kappa))


von_mises.rng(lambda mu, kappa: mu - math.tau * floor(mu / math.tau) + draw("vonmises", 0.0, kappa))

describe("uniform", ends=("a", "b"))
describe("von_mises", ends=("a - pi()", "a + pi()"))
