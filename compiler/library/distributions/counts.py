"""Draws and quantiles of the Poisson and the binomial, in forms that can run in SIMD.

Counts are reals as long as they can be, since most processors convert one lane at a time.
"""

from collections.abc import Callable

from ...ir import Expr, cell, choose, draw, exp, floor, integer, log1p, minimum, repeat, select, sqrt
from ..domains import check_that
from ..special.gaussian import phi

_LARGEST_DRAW = 1e12  # Past this, rounding would distort NumPy's rejection samplers.
_LARGEST_SUMMED = 24  # Up to this mean, adding up masses is faster than those.


def check_drawable(size: Expr, what: str) -> None:
    check_that(size < _LARGEST_DRAW, f"{what} must be below {_LARGEST_DRAW:g}, but it is {{}}", size)


def poisson_draw(rate: Expr) -> Expr:
    return integer(_poisson(draw("standard_uniform"), rate, lambda: draw("poisson", rate, kind=int)))


def poisson_quantile(z: Expr, rate: Expr) -> Expr:
    """At the level where the standard normal's is `z`."""
    return _poisson(phi(z), rate, lambda: _nearly_normal(z, rate, rate, 1.0))


def binomial_draw(trials: Expr, theta: Expr) -> Expr:
    level = draw("standard_uniform")
    return integer(_binomial(level, trials, theta, lambda: draw("binomial", theta, trials, kind=int)))


def binomial_quantile(z: Expr, trials: Expr, theta: Expr) -> Expr:
    mean = trials * theta
    return _binomial(
        phi(z), trials, theta, lambda: _nearly_normal(z, mean, mean * (1 - theta), 1 - 2 * theta)
    )


def _poisson(level: Expr, rate: Expr, if_large: Callable[[], Expr]) -> Expr:
    check_drawable(rate, "the rate of a draw")
    return choose(rate < _LARGEST_SUMMED, lambda: _summed(level, exp(-rate), lambda k: rate / k), if_large)


def _binomial(level: Expr, trials: Expr, theta: Expr, if_large: Callable[[], Expr]) -> Expr:
    def if_small() -> Expr:
        odds, is_flipped = rarer / (1 - rarer), theta > 0.5
        none = exp(trials * log1p(-rarer))
        summed = _summed(select(is_flipped, 1 - level, level), none, lambda k: odds * (trials + 1.0 - k) / k)
        count = minimum(summed, trials)
        return select(is_flipped, trials - count, count)

    rarer = minimum(theta, 1 - theta)
    return choose(trials * rarer < _LARGEST_SUMMED, if_small, if_large)


def _summed(level: Expr, first: Expr, ratio: Callable[[Expr], Expr]) -> Expr:
    """The quantile, from the mass at 0 and the ratio of the mass at k to that before it."""
    count, mass, rest = cell(0.0), cell(first), cell(level)
    with repeat() as going:
        rest[()], k = rest[()] - mass[()], count[()] + 1
        # Rounding may leave a little of the level that no mass would use up.
        going[()] = more = (rest[()] >= 0) & (mass[()] > 1e-18)
        count[()], mass[()] = select(more, k, count[()]), mass[()] * ratio(k)
    return count[()]


def _nearly_normal(z: Expr, mean: Expr, variance: Expr, lean: Expr | float) -> Expr:
    """By Cornish and Fisher, where `lean` is the third moment over the second.

    It is the quantile at a level that is off by under 0.002.
    """
    return floor(mean + sqrt(variance) * z + lean * (z * z - 1) * (1 / 6) + 0.5)
