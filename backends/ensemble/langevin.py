"""The ensemble of a model with no network, whose members would all climb to one optimum.

Each step up the gradient is perturbed by Langevin's noise, and Metropolis's rule corrects for its length.
The members then settle into the posterior. They start from Pathfinder's normal, and step in its coordinates.
"""

import math

import numpy as np
from numpy.random import Generator

from bmod.plugins import Approximated, Array, Doubt, Report, Target
from bmod.plugins.starts import starting_point

from ..gaussian.density import Density
from ..gaussian.normal import Normal
from ..gaussian.paths import explore, missed_regions
from ..neural import require_room
from . import EnsembleOptions

_PATHS = 4
_LEAST_MEMBERS = 100  # Fewer could not tell whether they have settled.
_ROUNDS = 8, 16, 32, 64, 128, 256
_ACCEPTANCE = 0.6
_MEMORY, _WORST_MEMORY = 0.2, 0.5  # The correlation of a member's places before and after a round.
_DRIFT = 0.1  # Of a mean or an sd over a round, in standard deviations.
_ERRORS = 3  # What chance may add to each, in standard errors.


class Langevin:
    def __init__(self, target: Target, options: EnsembleOptions) -> None:
        self._target, self._members = target, options.members

    @np.errstate(all="ignore")
    def fit(self, draws: int, rng: Generator) -> Approximated:
        count, density = self._members or draws, Density(self._target.native())
        require_room(count, self._target.dim)
        found = explore(self._target, density, _PATHS, rng)
        swarm = _Swarm(self._target, density, found[0].normal, max(count, _LEAST_MEMBERS), rng)
        chance, steps = _ERRORS / math.sqrt(len(swarm.z)), 0
        for length in _ROUNDS:
            before = swarm.traits()
            for _ in range(length):
                swarm.step(rng)
            steps, (memory, drift) = steps + length, _changes(before, swarm.traits())
            is_settled = memory < max(_MEMORY, 1.5 * chance) and drift < _DRIFT + chance
            if is_settled and steps > length:  # The first round is too short to show a slow drift.
                break

        doubts = [*missed_regions(found)]
        figures = (
            f"their last {length} steps left a correlation of {memory:.2f} and drifted by {drift:.2f} sd"
        )
        if not is_settled:
            message = f"The members have not settled into the posterior: {figures}. Use --backend nuts."
            doubts.append(Doubt(message, not (memory < _WORST_MEMORY and drift < 2 * _DRIFT + chance)))
        finding = f"Members: {'settled' if is_settled else 'not settled'} after {steps} steps; {figures}."
        choices = {"steps": steps, "settled": is_settled}
        report = Report(tuple(doubts), choices, density.evaluations, (finding,))
        return Approximated(found[0].normal.colour(swarm.z[:count]), report)


class _Swarm:
    def __init__(self, target: Target, density: Density, normal: Normal, count: int, rng: Generator) -> None:
        self._density, self._normal, self._length = density, normal, 1.3 * normal.dim ** (-1 / 6)
        self.z = rng.standard_normal((count, normal.dim))
        usable = np.isfinite(density.values(normal.colour(self.z)))
        if not usable.all():
            spare = self.z[usable] if usable.any() else normal.whiten(starting_point(target, rng)[None])
            self.z[~usable] = rng.choice(spare, count - usable.sum())
        self._values, self._slopes = self._at(self.z)

    def traits(self) -> Array:
        return np.column_stack([self._normal.colour(self.z), self._values])

    def step(self, rng: Generator) -> None:
        # A member in a narrow place needs a short step now and then.
        lengths = self._length * np.minimum(2 * rng.random((len(self.z), 1)), 1)
        noise = rng.standard_normal(self.z.shape)
        halfway = noise + lengths / 2 * self._slopes
        values, slopes = self._at(z := self.z + lengths * halfway)
        back = halfway + lengths / 2 * slopes
        gains = values - self._values + (noise**2 - back**2).sum(axis=1) / 2
        moved = gains > -rng.standard_exponential(len(z))
        self.z[moved], self._values[moved], self._slopes[moved] = z[moved], values[moved], slopes[moved]
        self._length *= math.exp(moved.mean() - _ACCEPTANCE)

    def _at(self, z: Array) -> tuple[Array, Array]:
        values, gradients = self._density.at_each(self._normal.colour(z))
        return values, self._normal.pull(gradients)


def _changes(before: Array, after: Array) -> tuple[float, float]:
    """The greatest correlation of any column, and the greatest change in its mean or sd."""
    varies = after.std(axis=0) != 0  # The log density of a uniform distribution does not.
    before, after = before[:, varies], after[:, varies]
    sd, earlier = after.std(axis=0), before - before.mean(axis=0)
    memory = (earlier * (after - after.mean(axis=0))).mean(axis=0) / (sd * before.std(axis=0))
    drift = np.abs([after.mean(axis=0) - before.mean(axis=0), sd - before.std(axis=0)]) / sd
    return (float(memory.max()), float(drift.max())) if varies.any() else (1.0, 0.0)
