"""The two families of normals, each in coordinates in which the ELBO has about unit curvature.

The coordinates are centred on the current fit. They are the shift of the mean, then the log of each scale
times the square root of 2, then for full rank the rest of a triangular factor.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from bmod.plugins import Array

from ..gaussian.density import Density
from ..gaussian.normal import Normal

_ROOT_HALF = math.sqrt(0.5)


class Family(ABC):
    name: str
    size: int  # The number of coordinates.
    least_draws: int  # With fewer fixed draws, the ELBO has no maximum or a poor one.

    def __init__(self, normal: Normal, guide: Normal) -> None:
        """`guide` is the best guess at the posterior's covariance, which whitens the mean."""
        self.normal, self.guide, self.dim = normal, guide, normal.dim

    @abstractmethod
    def moved(self, theta: Array) -> Family:
        """The family, centred on its member at `theta`."""

    @abstractmethod
    def draws(self, theta: Array, z: Array) -> Array: ...

    @abstractmethod
    def slope(self, theta: Array, z: Array, gradients: Array, landing: bool = False) -> Array:
        """The ELBO's gradient, by the reparameterisation trick, from the target's at `draws(theta, z)`.

        With `landing`, the entropy's part is estimated from the same draws, so that the noise vanishes as
        the fit becomes exact: Roeder, Wu and Duvenaud (2017).
        """

    def log_scales(self, theta: Array) -> Array:
        return _ROOT_HALF * theta[self.dim : 2 * self.dim]

    def entropy(self, theta: Array) -> float:
        return self.normal.entropy + float(self.log_scales(theta).sum())

    def elbo(self, density: Density, z: Array, theta: Array) -> tuple[float, Array]:
        """With its gradient, on fixed draws."""
        values, gradients = density.at_each(self.draws(theta, z))
        slope = self.slope(theta, z, gradients)
        return float(values.mean()) + self.entropy(theta) if np.isfinite(slope).all() else -np.inf, slope

    def distance(self, other: Family) -> float:
        """How far the means and the standard deviations differ, in standard deviations.

        The largest of many noisy differences grows with their number, so it is discounted by that.
        """
        a, b = self.normal, other.normal
        gaps = np.abs([(a.mean - b.mean) / np.maximum(a.sd, self.guide.sd), np.log(a.sd / b.sd)])
        return float(gaps.max()) / max(1, math.sqrt(math.log(self.dim) / 2))


class MeanField(Family):
    name, least_draws = "meanfield", 32

    def __init__(self, normal: Normal, guide: Normal) -> None:
        super().__init__(Normal.diagonal(normal.mean, normal.conditional_sd), guide)
        self.size = 2 * self.dim

    def moved(self, theta: Array) -> MeanField:
        return MeanField(self._member(theta), self.guide)

    def draws(self, theta: Array, z: Array) -> Array:
        return self._member(theta).colour(z)

    def slope(self, theta: Array, z: Array, gradients: Array, landing: bool = False) -> Array:
        scales = self.normal.scale * np.exp(self.log_scales(theta))
        of_scales = np.mean((gradients * scales + z * landing) * z, axis=0) + (not landing)
        return np.concatenate([self.guide.pull(gradients.mean(axis=0)), _ROOT_HALF * of_scales])

    def _member(self, theta: Array) -> Normal:
        mean = self.normal.mean + self.guide.offset(theta[: self.dim])
        return replace(self.normal, mean=mean, scale=self.normal.scale * np.exp(self.log_scales(theta)))


class FullRank(Family):
    name = "fullrank"

    def __init__(self, normal: Normal, guide: Normal) -> None:
        super().__init__(normal, normal)
        self._rows, self._upper = normal.offset(np.eye(self.dim)), np.triu_indices(self.dim, 1)
        self.size, self.least_draws = 2 * self.dim + len(self._upper[0]), max(32, 4 * self.dim)

    def moved(self, theta: Array) -> FullRank:
        normal = Normal.dense(self.normal.colour(theta[: self.dim]), self._factor(theta) @ self._rows)
        return FullRank(normal, normal)

    def draws(self, theta: Array, z: Array) -> Array:
        return self.normal.colour(theta[: self.dim]) + z @ (self._factor(theta) @ self._rows)

    def slope(self, theta: Array, z: Array, gradients: Array, landing: bool = False) -> Array:
        factor, pulled = self._factor(theta), gradients @ self._rows.T
        if landing:
            pulled += np.linalg.solve(factor, z.T).T
        of_factor = z.T @ pulled / len(z)
        of_scales = of_factor.diagonal() * factor.diagonal() + (not landing)
        return np.concatenate([pulled.mean(axis=0), _ROOT_HALF * of_scales, of_factor[self._upper]])

    def _factor(self, theta: Array) -> Array:
        factor = np.diag(np.exp(self.log_scales(theta)))
        factor[self._upper] = theta[2 * self.dim :]
        return factor
