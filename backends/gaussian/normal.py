"""Multivariate normal distributions: diagonal, dense, or diagonal with a few stretched axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array

from .density import Density

LARGEST_DENSE = 500  # Dimensions up to which a whole covariance matrix is fitted as a matter of course.

_RESOLUTION = 1e-14  # A spread that is smaller, relative to the mean, is lost in rounding.
_LOG_SQRT_TWO_PI = math.log(2 * math.pi) / 2


@dataclass(frozen=True)
class Normal:
    """The law of `mean + A z`, where A stretches the standard normal `z` along `axes`, and then scales it.

    Methods take one vector, or a matrix with a vector in each row.
    """

    mean: Array
    scale: Array
    axes: Array  # (dim, rank), with orthonormal columns.
    stretch: Array  # (rank,)

    @staticmethod
    def diagonal(mean: Array, scale: Array) -> Normal:
        return Normal(mean, scale, np.zeros((len(mean), 0)), np.zeros(0))

    @staticmethod
    def dense(mean: Array, rows: Array) -> Normal:
        """The law of `mean + z @ rows`."""
        scale = np.linalg.norm(rows, axis=0)
        _, stretch, axes = np.linalg.svd(np.nan_to_num(rows / scale))
        return Normal(mean, scale, axes.T, stretch)

    @property
    def dim(self) -> int:
        return len(self.mean)

    @property
    def is_dense(self) -> bool:
        return len(self.stretch) == self.dim

    @property
    def is_proper(self) -> bool:
        """False if fitting it has overflowed or collapsed, as it does on an improper target."""
        is_finite = np.isfinite(self.entropy + self.sd @ self.sd + self.mean @ self.mean)
        return bool(is_finite and (self.sd > _RESOLUTION * np.abs(self.mean)).all())

    @cached_property
    def entropy(self) -> float:
        return float(
            np.log(self.scale).sum() + np.log(self.stretch).sum() + self.dim * (_LOG_SQRT_TWO_PI + 0.5)
        )

    @cached_property
    def sd(self) -> Array:
        return self.scale * self._norms(self.stretch)

    @property
    def conditional_sd(self) -> Array:
        """That of each coordinate when all the others are held fixed."""
        return self.scale / self._norms(1 / self.stretch)

    def offset(self, z: Array) -> Array:
        return self.scale * self._stretched(z, self.stretch)

    def colour(self, z: Array) -> Array:
        return self.mean + self.offset(z)

    def whiten(self, x: Array) -> Array:
        return self._stretched((x - self.mean) / self.scale, 1 / self.stretch)

    def pull(self, gradient: Array) -> Array:
        """A gradient with respect to `x`, as one with respect to `z`."""
        return self._stretched(gradient * self.scale, self.stretch)

    def log_density(self, x: Array) -> Array:
        z = self.whiten(x)
        result: Array = (self.dim - np.einsum("...i,...i", z, z)) / 2 - self.entropy
        return result

    def reshaped(self, shift: Array, axes: Array, stretch: Array) -> Normal:
        """What this becomes if `z` is stretched and shifted first. Keeps a diagonal one's low rank."""
        inner = Normal(shift, np.ones(self.dim), axes, stretch)
        if not len(self.stretch) and not inner.is_dense:
            return replace(inner, mean=self.colour(shift), scale=self.scale)
        return Normal.dense(self.colour(shift), self.offset(inner.offset(np.eye(self.dim))))

    def elbo(self, z: Array, values: Array) -> float:
        """From the log density at `colour(z)`. It is that of the part which the model does not reject."""
        accepted = np.isfinite(values)
        if not accepted.any():
            return -np.inf
        ratios = values + (np.einsum("ij,ij->i", z, z) - self.dim) / 2 + self.entropy
        return float(ratios[accepted].mean() + math.log(accepted.mean()))

    def inside(self, density: Density, z: Array) -> Normal:
        """This, narrowed if need be until the model accepts every `colour(z)`."""
        narrowed = self
        for _ in range(60):
            if np.isfinite(density.at_each(narrowed.colour(z))[0]).all():
                return narrowed
            narrowed = replace(narrowed, scale=narrowed.scale / 2)
        return self

    def _stretched(self, z: Array, stretch: Array) -> Array:
        return z + (z @ self.axes * (stretch - 1)) @ self.axes.T if len(stretch) else z

    def _norms(self, stretch: Array) -> Array:
        shares = self.axes**2
        rest = 0 if self.is_dense else np.maximum(1 - shares.sum(axis=1), 0)
        norms: Array = np.sqrt(rest + shares @ stretch**2)
        return norms


def balanced_draws(rng: Generator, count: int, dim: int) -> Array:
    """Standard normal draws in opposite pairs, with exact variances, and if there are enough no correlation.

    An average over them has no error where the log density is quadratic.
    """
    half = rng.standard_normal((count // 2, dim))
    if len(half) >= 2 * dim:
        half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    else:
        half /= np.sqrt(np.mean(half**2, axis=0))
    return np.concatenate([half, -half])


def mixture_log_density(normals: Sequence[Normal], shares: Array, points: Array) -> Array:
    logs = (np.log(share) + each.log_density(points) for each, share in zip(normals, shares, strict=True))
    return np.asarray(reduce(np.logaddexp, logs))
