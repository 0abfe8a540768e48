"""Maximises the ELBO on all the data: L-BFGS on fixed draws, which double until the answer stays put."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..gaussian.density import Density
from ..gaussian.lbfgs import ascend
from ..gaussian.normal import balanced_draws
from .families import Family

TOLERANCE = 0.05  # Between two rounds, in standard deviations.

_MOST_ROUNDS = 8
_MOST_NUMBERS = 2**23  # In the draws of one round.
_MOST_STEPS = 300


class Optimised(NamedTuple):
    family: Family
    trace: list[float]  # The ELBO at each step.
    change: float  # In the last round, in standard deviations.

    @property
    def converged(self) -> bool:
        return self.change < TOLERANCE


def maximise(density: Density, family: Family, rng: Generator) -> Optimised:
    trace: list[float] = []
    change, count = np.inf, family.least_draws
    for round in range(_MOST_ROUNDS):
        z = balanced_draws(rng, count << round, family.dim)
        start = type(family)(family.normal.inside(density, z), family.guide)
        for top in ascend(partial(start.elbo, density, z), np.zeros(start.size), 1e-4, _MOST_STEPS):
            trace.append(top.value)
        if not (np.isfinite(top.value) and (moved := start.moved(top.x)).normal.is_proper):
            return Optimised(family, trace, np.inf)
        # A search that has stalled on a slope, at the edge of the support, is still but has not converged.
        change = max(moved.distance(family), np.abs(top.gradient).max() / 4) if round else np.inf
        family = moved
        if change < TOLERANCE or (round and z.size > _MOST_NUMBERS / 2):
            break
    return Optimised(family, trace, float(change))
