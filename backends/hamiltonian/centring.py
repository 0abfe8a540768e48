"""How each element of a hierarchy is best centred, judged from draws of warm-up and their gradients."""

from typing import NamedTuple

import numpy as np

from bmod.plugins import Array
from bmod.plugins.target import Hierarchies

# The least gains that are worth a new start, and a map at every step.
_LOCAL_GAIN, _JOINT_GAIN = 0.3, 0.15
_MOST_EXCESS = 4.0


def centred(count: int) -> Array:
    return np.repeat([[0.0], [1.0], [0.0]], count, axis=1)


class Sample(NamedTuple):
    """The hierarchies' elements, a column for each, at some draws."""

    x: Array
    precision: Array
    pull: Array
    prior_slope: Array

    @staticmethod
    def at(hierarchies: Hierarchies, x: Array) -> "Sample":
        return Sample(x[:, hierarchies.places], *hierarchies.priors(x))

    def standardising(self, weights: Array) -> tuple[Array, Array]:
        """The factor and the origin with which y = factor (x - origin) at each draw."""
        a, b, h = weights
        total = a * self.precision + b
        return np.sqrt(total), (a * self.pull + h) / total

    def noncentred(self) -> Array:
        return self._where_hierarchical(np.array([[1.0], [0.0], [0.0]]))

    def fitted(self, weights: Array, gradients: Array) -> Array:
        """Weights for a normal stand-in for each likelihood, from gradients taken under `weights`.

        What is left of a gradient without the prior's share is the likelihood's. Both measures of its
        curvature fall short of the truth, and the first is exact for independent normals.
        """
        slope = gradients * self.standardising(weights)[0] - self.prior_slope
        curvature = np.fmax(slope.std(0) / self.x.std(0), slope.var(0))
        tilt = slope.mean(0) + curvature * self.x.mean(0)
        return self._where_hierarchical(np.stack([np.ones_like(tilt), curvature, tilt]))

    def gains(self, old: Array, new: Array) -> tuple[float, float]:
        """How far from linear the step between two centrings is: for the worst element, and for all.

        The first is the bend that one element's funnel puts in a trajectory. The second is the variance
        that the funnels add to the energy, which momenta must then cross in a slow random walk.
        """
        (old_factor, old_origin), (factor, origin) = self.standardising(old), self.standardising(new)
        typical = (old_factor * (self.x - old_origin)).mean(0) / old_factor + old_origin
        shift, stretch = factor * (typical - origin), np.log(factor / old_factor)
        return float(np.max(shift.var(0) + 2 * stretch.var(0))), float(stretch.sum(1).var())

    def is_better(self, old: Array, new: Array, dim: int) -> bool:
        local, joint = self.gains(old, new)
        return local > _LOCAL_GAIN or joint > _JOINT_GAIN * dim

    def has_arrived(self, old: Array, new: Array, values: Array, dim: int) -> bool:
        """Whether log densities under `old`, with the funnels taken out, vary about as a normal's would."""
        stretch = np.log(self.standardising(new)[0] / self.standardising(old)[0]).sum(1)
        return bool(min(values.var(), (values - stretch).var()) < _MOST_EXCESS * (dim / 2 + 1))

    def shares(self, weights: Array) -> Array:
        """The likelihood's typical share of each element's precision: 1 is centred, and 0 is non-centred."""
        a, b, _ = weights
        return np.asarray(np.median(b / (a * self.precision + b), axis=0))

    def _where_hierarchical(self, weights: Array) -> Array:
        is_sound = np.isfinite(weights).all(0) & (self.precision > 0).all(0)
        return np.where(is_sound, weights, centred(self.x.shape[1]))
