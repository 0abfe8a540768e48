"""The time at which a diffusion between two boundaries first meets the upper one.

Early on, its density is a sum over the mirror images of the start; later, a Fourier series. With the change
between them at a fixed point, a few terms of either are exact to rounding.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

from ...ir import (
    Expr,
    Scalar,
    cell,
    choose,
    cos,
    detach,
    exp,
    expm1,
    lift,
    log,
    log1p,
    loop,
    loops,
    maximum,
    minimum,
    real,
    select,
    sin,
    sqrt,
    when,
)  # fmt: skip
from ..arrays import Value
from ..domains import FINITE, FINITE_NONNEGATIVE, OPEN_PROBABILITY, POSITIVE, Domain, check_that
from ..registry import define
from ..special import LOG_PI, LOG_SQRT_TWO_PI, log1m, log_scaled_phi
from ..special.sums import LogSum, log_mean
from .family import Terms, rows
from .traits import describe

_CHANGE = 0.4  # In units of the squared distance between the boundaries.
_PAIRS_OF_IMAGES = 3
_DECAY = 0.5 * math.pi**2  # Of the first Fourier term.
_NEGLIGIBLE = 40.0  # An exponent.

_DOMAINS: dict[str, Domain] = {
    "y": POSITIVE,
    "alpha": POSITIVE,
    "tau": FINITE_NONNEGATIVE,
    "beta": OPEN_PROBABILITY,
    "delta": FINITE,
    **dict.fromkeys(("var_delta", "var_beta", "var_tau"), FINITE_NONNEGATIVE),
}


@dataclass(frozen=True)
class _Diffusion:
    """Between 0 and 1, from `start`. Its drift is normal, with this mean and variance."""

    start: Expr
    drift: Expr
    variance: Expr

    def log_density(self, u: Expr) -> Expr:
        driftless = choose(u < _CHANGE, lambda: self._images(u), lambda: self._waves(u, lambda k: 1.0))
        return driftless + self._tilt(u) - 0.5 * log1p(self.variance * u)

    def add_mass(self, total: LogSum, u: Expr, upper: bool) -> None:
        """The chance to arrive after `u`, or by then."""
        change = lift(_CHANGE)
        if upper:
            self._add_late(total, maximum(u, change), lift(1.0))
            with when(u < _CHANGE):
                self._add_early(total, u, change)
            return
        self._add_early(total, None, minimum(u, change))
        with when(u > _CHANGE):
            for k in loop(2):
                self._add_late(total, select(k.eq(0), change, u), 1.0 - 2 * k)

    def _tilt(self, u: Expr) -> Expr:
        """What the drift adds to the exponent of the density."""
        distance, drift = 1 - self.start, self.drift
        exponent = distance * (self.variance * distance + 2 * drift) - drift * drift * u
        return exponent / (2 + 2 * self.variance * u)

    def _images(self, u: Expr) -> Expr:
        """They are taken in pairs, which would cancel for a start near 0."""
        b, rate = self.start, 1 / u

        def pair(m: int) -> Expr:
            return exp(-0.5 * (m - 1) * (m + 1 - 2 * b) * rate) * (
                -(m + b) * expm1(-2 * m * b * rate) - 2 * b
            )

        return (
            log((pair(1) + pair(3) + pair(5)) * rate * sqrt(rate))
            - 0.5 * (1 - b) ** 2 * rate
            - LOG_SQRT_TWO_PI
        )

    def _waves(self, u: Expr, weight: Callable[[int], Scalar]) -> Expr:
        c, q = -2 * cos(math.pi * self.start), exp(-_DECAY * u)
        ratios = (1.0, c, c * c - 1, c * (c * c - 2))  # Of each sine to the first.
        q3 = q * q * q
        q8 = q3 * q3 * q * q
        decays = (1.0, q3, q8, q8 * q3 * q3 * q)
        series = sum(k * ratios[k - 1] * decays[k - 1] * weight(k) for k in range(1, 5))
        return log(series * sin(math.pi * self.start)) + LOG_PI - _DECAY * u

    def _add_early(self, total: LogSum, first: Expr | None, last: Expr) -> None:
        """Each image gives two normal probabilities. Of each, the smaller tail is added and any 1 apart."""
        distance = 1 - self.start
        for pair, odd, mirrored in loops((_PAIRS_OF_IMAGES, 2, 2)):
            sign, side = 1.0 - 2 * odd, 1.0 - 2 * mirrored
            radius = real(2 * pair) + 1 - sign * self.start
            reach, ones = distance + side * radius, lift(0.0)
            for u, way in [(last, sign), *([] if first is None else [(first, -sign)])]:
                z = (-side * (self.drift + self.variance * reach) * u - radius) / sqrt(
                    u + self.variance * u * u
                )
                tail = self._tilt(u) - 0.5 * radius * radius / u + log_scaled_phi(select(z > 0, -z, z))
                total.add(tail, select(z > 0, -way, way))
                ones = ones + select(z > 0, way, 0.0)
            with when(ones.ne(0)):
                total.add(reach * (self.drift + 0.5 * self.variance * reach), ones)

    def _add_late(self, total: LogSum, u: Expr, sign: Expr) -> None:
        """The chance to arrive after a time that is not early."""

        def in_closed_form() -> Expr:
            return self._tilt(u) + self._waves(u, lambda k: 1 / (0.5 * self.drift**2 + _DECAY * k * k))

        def by_quadrature() -> Expr:
            spread, pull = 1 + self.variance * u, self.drift + self.variance * (1 - self.start)
            rate = 0.5 * (pull / spread) ** 2 - _NEGLIGIBLE * self.variance / spread
            length = detach(_NEGLIGIBLE / maximum(rate, _DECAY))
            return log(length) + log_mean(lambda p: self.log_density(u + p * length), lift(False))

        total.add(choose(self.variance.eq(0), in_closed_form, by_quadrature), sign)


def _wiener(
    upper: bool | None, y: Expr, alpha: Expr, tau: Expr, beta: Expr, delta: Expr, *spreads: Expr
) -> Terms:
    """The log of the mass above y or of the rest, or with `None` of the density."""
    var_delta, var_beta, var_tau = (*spreads, *[lift(0.0)] * 3)[:3]
    check_that(y > tau, "y must be above tau, but they are {} and {}", y, tau)
    if len(spreads) > 1:
        demand = "beta must be more than half of var_beta from 0 and 1, but they are {} and {}"
        check_that(0.5 * var_beta < minimum(beta, 1 - beta), demand, beta, var_beta)
    scale = 1 / (alpha * alpha)
    u, delay = (y - tau) * scale, var_tau * scale

    def from_start(p: Expr) -> Expr:
        diffusion = _Diffusion(beta + (p - 0.5) * var_beta, delta * alpha, (var_delta * alpha) ** 2)

        def over_delays(log_weight: Callable[[Expr], Scalar]) -> Expr:
            """The weight is a function of the share of the longest delay that has not been used."""
            share = choose(delay > u, lambda: u / delay, lambda: 1.0)
            earliest = maximum(u - delay, 0.0)

            def term(q: Expr) -> Expr:
                return diffusion.log_density(earliest + q * share * delay) + log_weight(1 - share + q * share)

            return log(share) + log_mean(term, delay.eq(0))

        if upper is None:
            return over_delays(lambda _: 0.0)
        total, edge = LogSum(), u if upper else u - delay
        with when(edge > 0):
            diffusion.add_mass(total, edge, upper)
        with when(delay > 0):
            total.add(log(delay) + over_delays(log if upper else log1m))
        return total.log()

    return log_mean(from_start, var_beta.eq(0)), log(scale) if upper is None else 0.0


def _summed(upper: bool | None, count: int, *values: Value) -> Expr:
    """A last value beyond `count` asks for a precision, which the result always has."""
    result = cell(0.0, "sum")
    for _, row in rows(dict([*_DOMAINS.items()][:count]), values[:count]):
        result.add(sum(_wiener(upper, *row)))
    return result[()]


describe("wiener", support=(0, math.inf))
define("wiener_lpdf", "reals, reals, reals, reals, reals -> real", partial(_summed, None, 5))

for _suffix, _upper, _counts in (
    ("lpdf", None, (6, 8)),
    ("lcdf_unnorm", False, (5, 8)),
    ("lccdf_unnorm", True, (5, 8)),
):
    for _count, _type, _precision in product(_counts, ("real", "vector"), ("", ", data real")):
        _signature = f"{', '.join([_type] * _count)}{_precision} -> real"
        define(f"wiener_{_suffix}", _signature, partial(_summed, _upper, _count))
