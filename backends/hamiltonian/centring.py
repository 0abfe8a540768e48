"""How each element of a hierarchy is best centred, judged from draws of warm-up and their gradients."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bmod.plugins import Array
from bmod.plugins.target import Hierarchies

# The least gains that are worth a new start, and a map at every step.
_LOCAL_GAIN, _JOINT_GAIN = 0.1, 0.15
_MOST_EXCESS, _MOST_VARIANCE, _MOST_BEND = 4.0, 1.5, 0.5
_COLUMNS_AT_ONCE = 512


def centred(count: int) -> Array:
    return np.repeat([[0.0], [1.0], [0.0]], count, axis=1)


class Sample(NamedTuple):
    """The hierarchies' elements, a column for each, at some draws."""

    x: Array
    precision: Array
    pull: Array
    prior_slope: Array

    @staticmethod
    def at(hierarchies: Hierarchies, x: Array) -> Sample:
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
        return np.hstack([part._fitted(weights[at], gradients[at]) for at, part in self._parts()])

    def _fitted(self, weights: Array, gradients: Array) -> Array:
        slope = gradients * self.standardising(weights)[0] - self.prior_slope
        curvature = np.fmax(slope.std(0) / self.x.std(0), slope.var(0))

        def stand_in(curvature: Array) -> Array:
            tilt = slope.mean(0) + curvature * self.x.mean(0)
            return self._where_hierarchical(np.stack([np.ones_like(tilt), curvature, tilt]))

        return stand_in(curvature * self._ridges(stand_in(curvature)) ** 3)

    def bends_a_ridge(self, weights: Array) -> bool:
        variances, _ = self._log_stretch(centred(self.x.shape[1]), weights)
        ridges = np.hstack([part._ridges(weights[at]) for at, part in self._parts()])
        return bool(np.max(variances * (ridges - 1)) > _MOST_BEND)

    def is_better(self, old: Array, new: Array, dim: int) -> bool:
        """Whether the funnels that `new` takes out are worth it. Shifts alone are the metric's work.

        One element's funnel bends trajectories. All together add variance to the energy, which momenta must
        then cross in a slow random walk.
        """
        variances, totals = self._log_stretch(old, new)
        return bool(variances.max() > _LOCAL_GAIN or totals.var() > _JOINT_GAIN * dim)

    def has_arrived(self, old: Array, new: Array, values: Array, dim: int) -> bool:
        """Whether log densities under `old`, with the funnels taken out, vary about as a normal's would."""
        recentred = values - self._log_stretch(old, new)[1]
        return bool(min(values.var(), recentred.var()) < _MOST_EXCESS * (dim / 2 + 1))

    def shares(self, weights: Array) -> Array:
        """The likelihood's typical share of each element's precision: 1 is centred, and 0 is non-centred."""
        a, b, _ = weights
        return np.asarray(np.median(b / (a * self.precision + b), axis=0))

    def _ridges(self, weights: Array) -> Array:
        """By what factor each y is too wide, or 1. A wide one lies along a ridge with other parameters.

        The map bends that ridge, which a metric can undo only while it is straight.
        """
        factor, origin = self.standardising(weights)
        low, high = np.quantile(factor * (self.x - origin), [0.16, 0.84], axis=0)
        return np.asarray(np.fmax(1, ((high - low) / 2) ** 2 / _MOST_VARIANCE))

    def _log_stretch(self, old: Array, new: Array) -> tuple[Array, Array]:
        """Its variance for each element, and its sum for each draw."""
        variances, totals = [], np.zeros(len(self.x))
        for at, part in self._parts():
            stretch = np.log(part.standardising(new[at])[0] / part.standardising(old[at])[0])
            variances.append(stretch.var(0))
            totals += stretch.sum(1)
        return np.hstack(variances), totals

    def _parts(self) -> Iterator[tuple[Any, Sample]]:
        """A few columns at a time, since the temporaries for all would take more memory than a whole fit."""
        for first in range(0, self.x.shape[1], _COLUMNS_AT_ONCE):
            at = np.s_[:, first : first + _COLUMNS_AT_ONCE]
            yield at, Sample(*(each[at] for each in self))

    def _where_hierarchical(self, weights: Array) -> Array:
        is_sound = np.isfinite(weights).all(0) & (self.precision > 0).all(0)
        return np.where(is_sound, weights, centred(self.x.shape[1]))
