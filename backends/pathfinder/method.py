"""Zhang, Carpenter, Gelman and Vehtari (JMLR 23, 2022), with draws weighed against the whole mixture."""

import numpy as np
from numpy.random import Generator

from bmod.plugins import Approximated, Target

from ..gaussian.density import Density
from ..gaussian.paths import explore, shares
from ..gaussian.verdict import draw_and_weigh
from . import PathfinderOptions


class Pathfinder:
    def __init__(self, target: Target, options: PathfinderOptions) -> None:
        self._target, self._options = target, options

    @np.errstate(all="ignore")
    def fit(self, draws: int, rng: Generator) -> Approximated:
        target, options, density = self._target, self._options, Density(self._target.native())
        found = explore(target, density, options.paths, rng)
        normals, elbos = zip(*found, strict=True)
        positions, closeness = draw_and_weigh(target, normals, shares(found), draws, options.resample, rng)
        finding = f"Paths: {options.paths}, with ELBOs from {elbos[-1]:.6g} to {elbos[0]:.6g}."
        report = closeness.report(finding, (), {}, density.evaluations)
        return Approximated(positions, report, {"elbo": np.array(elbos)})
