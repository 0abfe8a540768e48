"""Coordinate-wise slice sampling, with stepping out and shrinkage (Neal 2003)."""

import math
from dataclasses import dataclass

import numpy as np

from bmod import hookimpl
from bmod.plugins import Backend, Batch, option


@dataclass(frozen=True)
class SliceOptions:
    width: float = option(1.0, "Width of the first interval around a coordinate.")
    max_steps: int = option(100, "Most widths to which an interval is stepped out.")

    def __post_init__(self):
        if not 0 < self.width < math.inf or self.max_steps < 1:
            raise ValueError("width and max_steps must be positive and finite")


class Slice:
    def __init__(self, target, options):
        self.target, self.options = target, options

    def init(self, start, rng):
        return {"x": start.copy(), "lp": np.array(self.target.value(start))}

    def advance(self, state, n, rng):
        positions, lp = np.empty((n, self.target.dim)), np.empty(n)
        for draw in range(n):
            for i in range(self.target.dim):
                state["lp"][()] = self.update(state["x"], i, state["lp"] - rng.exponential(), rng)
            positions[draw], lp[draw] = state["x"], state["lp"]
        return Batch(positions, {"lp": lp})

    def update(self, x, i, level, rng):
        """Moves `x[i]` to where the log density is at least `level`, and returns that density."""

        def at(coordinate):
            x[i] = coordinate
            return self.target.value(x)

        old, width = x[i], self.options.width
        left = old - width * rng.random()
        right = left + width
        # The limit is split at random, which keeps the update reversible.
        leftward = rng.integers(self.options.max_steps)
        rightward = self.options.max_steps - 1 - leftward
        while leftward and at(left) >= level:
            left, leftward = left - width, leftward - 1
        while rightward and at(right) >= level:
            right, rightward = right + width, rightward - 1
        while (value := at(rng.uniform(left, right))) < level:
            left, right = (x[i], right) if x[i] < old else (left, x[i])
        return value


@hookimpl
def bmod_backends():
    return [Backend("slice", "Coordinate-wise slice sampling", SliceOptions, Slice, gradient=False)]
