"""Climbs to the mode, and measures the curvature there, in ever better whitened coordinates."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from bmod.plugins import Approximated, Array, Doubt, Report, Target

from ..gaussian.curvature import curvatures
from ..gaussian.density import Density
from ..gaussian.lbfgs import ascend
from ..gaussian.normal import Normal
from ..gaussian.paths import explore, missed_regions
from ..gaussian.verdict import draw_and_weigh
from . import LaplaceOptions

_PATHS = 4
_MOST_ROUNDS = 6
_STEP = 1e-3  # Of the differences, in standard deviations.
_SETTLED = 1e-3  # The length of the last Newton step, in standard deviations.

_NO_MODE = Doubt(
    "No smooth mode was found, so the draws are from a normal distribution on the way to one. The density "
    "may be flat, have a corner, or rise to a bound or to infinity, as it does where the scale of a "
    "hierarchy reaches zero. Use --backend nuts.",
    severe=True,
)


class Laplace:
    def __init__(self, target: Target, options: LaplaceOptions) -> None:
        self._target, self._options = target, options

    @np.errstate(all="ignore")
    def fit(self, draws: int, rng: Generator) -> Approximated:
        target, options = self._target, self._options
        density = Density(target.native() if options.jacobian else target.without_jacobian())
        found = explore(target, density, _PATHS, rng)
        at_mode = _at_mode(density, found[0].normal)
        normal, doubts = at_mode or found[0].normal, (*[_NO_MODE] * (not at_mode), *missed_regions(found))
        value = density.at(normal.mean)[0]
        finding = f"Mode: found, with the log density {value:.8g}." if at_mode else "Mode: not found."
        choices, extras = {"converged": bool(at_mode)}, {"mode": normal.mean} if at_mode else {}
        if options.mode_only:
            doubts += (Doubt("The only draw is the mode, which says nothing of the uncertainty."),)
            return Approximated(
                normal.mean[None], Report(doubts, choices, density.evaluations, (finding,)), extras
            )
        positions, closeness = draw_and_weigh(target, [normal], np.ones(1), draws, options.resample, rng)
        return Approximated(
            positions, closeness.report(finding, doubts, choices, density.evaluations), extras
        )


def _at_mode(density: Density, normal: Normal) -> Normal | None:
    """Done when a round finds the gradient zero, and the curvature what the round before had measured."""
    for _ in range(_MOST_ROUNDS):
        for top in ascend(partial(_whitened, density, normal), np.zeros(normal.dim), 1e-10, 1000):  # noqa: B007
            pass
        normal = replace(normal, mean=normal.colour(top.x))
        values, axes = curvatures(partial(_gradients, density, normal), normal.dim, _STEP)
        sizes = np.clip(np.abs(values), 1e-8, None)
        newton = top.gradient @ axes / sizes
        is_settled = np.abs(newton).max() < _SETTLED and 0.5 < values.min() <= values.max() < 2
        normal = normal.reshaped(axes @ newton * is_settled, axes, sizes**-0.5)
        if not (normal.is_proper and np.isfinite(top.value)):
            break
        if is_settled:
            return normal
    return None


def _whitened(density: Density, normal: Normal, z: Array) -> tuple[float, Array]:
    value, gradient = density.at(normal.colour(z))
    return value, normal.pull(gradient)


def _gradients(density: Density, normal: Normal, z: Array) -> Array:
    return normal.pull(density.at_each(normal.colour(z))[1])
