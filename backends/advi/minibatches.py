"""Maximises the ELBO by Adam on minibatches, in rounds whose iterates are averaged.

Each round takes one gradient on all the data, at an anchor. A minibatch then has only to estimate how
the gradient differs from the anchor's, so its noise does not grow with the number of rows.
"""

import math

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array, Minibatch

from ..gaussian.density import Density
from .families import Family
from .fixed_draws import TOLERANCE, Optimised

_FIRST_RATE, _FIRST_STEPS, _MOST_STEPS, _MOST_ROUNDS = 0.1, 200, 6400, 12
_MOMENTUM, _MEMORY = 0.9, 0.99
_TRAVELLING = 0.5  # A round that moves further, in standard deviations, keeps its rate for the next.


class Rows(Density):
    """The log density as a random choice of the rows estimates it."""

    def __init__(self, batch: Minibatch) -> None:
        super().__init__(batch.native)
        self._batch = batch
        batch.weights[:] = batch.total / len(batch.rows)

    def choose(self, rng: Generator) -> None:
        self._batch.rows[:] = rng.choice(
            self._batch.total, len(self._batch.rows), replace=False, shuffle=False
        )


def maximise_on_batches(whole: Density, rows: Rows, family: Family, rng: Generator) -> Optimised:
    trace: list[float] = []
    rate, steps, change = _FIRST_RATE, _FIRST_STEPS, math.inf
    for round in range(_MOST_ROUNDS):
        average = _round(whole, rows, family, rate, steps, trace, rng)
        if average is None or not (moved := family.moved(average)).normal.is_proper:
            return Optimised(family, trace, math.inf)
        change, family = moved.distance(family) if round else math.inf, moved
        if change < TOLERANCE:
            break
        if change < _TRAVELLING or round >= _MOST_ROUNDS // 3:
            rate, steps = rate / 2, min(2 * steps, _MOST_STEPS)
    return Optimised(family, trace, change)


def _round(
    whole: Density, rows: Rows, family: Family, rate: float, steps: int, trace: list[float], rng: Generator
) -> Array | None:
    """The mean of the later iterates. None if the model rejects too many of the draws."""
    dim, anchor = family.dim, family.normal.mean
    value, gradient = whole.at(anchor)
    rates = np.full(family.size, rate)
    rates[:dim] *= np.clip(np.abs(family.guide.pull(gradient)) / 5, 1, 20)  # A subsample starts it far off.
    rates[2 * dim :] /= math.sqrt(dim)  # So many elements would otherwise add up to a large change.
    theta, total, mean, square = np.zeros((4, family.size))
    taken = 0
    for _ in range(2 * steps if np.isfinite(value) else 0):
        rows.choose(rng)
        z = rng.standard_normal(dim) * np.array([[1], [-1]])
        values, gradients = rows.at_each(np.vstack([family.draws(theta, z), anchor]))
        if not np.isfinite(values).all():
            continue
        taken, error = taken + 1, gradients[2] - gradient
        drift = error @ family.guide.offset(theta[:dim])
        entropy = family.entropy(theta) + (z[0] @ z[0] - dim) / 2
        trace.append(value + values[:2].mean() - values[2] - drift + entropy)
        slope = family.slope(theta, z, gradients[:2] - error, landing=True)
        # Scaled by the earlier steps alone: a step that shrank itself would bias a skewed gradient.
        size = np.sqrt(square / (1 - _MEMORY ** (taken - 1))) if taken > 1 else np.abs(slope)
        mean += (1 - _MOMENTUM) * (np.clip(slope / (size + 0.1), -10, 10) - mean)
        square += (1 - _MEMORY) * (slope**2 - square)
        theta += rates * mean
        total += theta * (taken > steps // 4)
        if taken == steps:
            return total / (steps - steps // 4)
    return None
