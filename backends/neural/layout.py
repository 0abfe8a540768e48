"""What each coordinate of a position is, in a model with networks."""

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array, Target

_SHARPNESS = 1.5, 3.5  # The range of a member's first layer, which sets how fine its first features are.
_LAST = 0.1  # A member starts out nearly constant.
_USUAL_FAN_IN = 50  # At which a weight's step is the learning rate.


class Layout:
    def __init__(self, target: Target) -> None:
        self.networks, self.dim = [*target.networks().values()], target.dim
        self.weights = sum(w.size + b.size for layers in self.networks for w, b in layers)
        self.units, self.unit_count = np.zeros(self.dim, np.int64), 0  # As in `adam.Scratch`.
        self.scales = np.ones(self.dim)
        for layers in self.networks:
            for depth, (weights, biases) in enumerate(layers):
                fan_in = max(len(weights), 2)
                self.scales[weights] = np.sqrt(_USUAL_FAN_IN / fan_in)
                if depth:
                    self.units[weights] = self.unit_count + 1 + np.arange(len(weights))[:, None]
                    self.unit_count += len(weights)
                else:
                    self.scales[biases] = np.sqrt(_USUAL_FAN_IN / fan_in)

    def spreads(self, rng: Generator) -> Array:
        """The standard deviations of one member's first values."""
        result, sharpness = np.zeros(self.dim), rng.uniform(*_SHARPNESS)
        for *hidden, last in self.networks:
            for depth, (weights, biases) in enumerate(hidden):
                gain = 1 if depth else sharpness
                result[weights], result[biases] = gain / np.sqrt(max(len(weights), 1)), gain / 2
            result[last.weights] = _LAST / np.sqrt(max(len(last.weights), 1))
        return result

    def masked(self, x: Array, rate: float, count: int, rng: Generator) -> Array:
        """Copies of a position, each with its own hidden units dropped."""
        kept = (rng.random((count, self.unit_count + 1)) >= rate) / (1 - rate)
        kept[:, 0] = 1
        result: Array = x * kept[:, self.units]
        return result
