"""Pareto smoothing of importance weights: Vehtari, Simpson, Gelman, Yao and Gabry (JMLR 25, 2024)."""

import math

import numpy as np

from .target import Array

SHORTEST_TAIL = 5

_FACTORS = 8  # Under one logarithm.


@np.errstate(all="ignore")
def smoothed_tails(tails: Array, cutoffs: Array) -> tuple[Array, Array]:
    """Each row of `tails` has the weights above its cutoff, in order. Gives them smoothed, and each k-hat.

    A tail that no Pareto distribution fits stays as it is, and its k-hat is NaN.
    """
    count, cutoffs = tails.shape[1], cutoffs[:, np.newaxis]
    shape, scale = _fit(tails - cutoffs)
    survival = 1 - (np.arange(count) + 0.5) / count
    smoothed = np.minimum(cutoffs + scale * np.expm1(-shape * np.log(survival)) / shape, tails[:, -1:])
    return np.where(np.isnan(shape), tails, smoothed), shape[:, 0]


def _fit(excesses: Array) -> tuple[Array, Array]:
    """Columns of shapes and scales, by Zhang and Stephens (2009), with a weak prior on the shape."""
    n = excesses.shape[1]
    points, quartile = 30 + math.isqrt(n), excesses[:, [int(n / 4 + 0.5) - 1]]
    quartile = np.where(quartile > excesses[:, :1], quartile, np.nan)
    rates = 1 / excesses[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = _mean_log1m(rates, excesses)
    profile = n * (np.log(-rates / shapes) - shapes - 1)
    profile[np.isnan(profile)] = -np.inf  # At a rate so near 0 that the shape is rounded to it.
    posterior = np.exp(profile - profile.max(axis=1, keepdims=True))
    rate = (rates * posterior).sum(axis=1, keepdims=True) / posterior.sum(axis=1, keepdims=True)
    shape = np.log1p(-rate * excesses).mean(axis=1, keepdims=True)
    return (n * shape + 5) / (n + 10), -shape / rate


def _mean_log1m(rates: Array, excesses: Array) -> Array:
    """For each rate in a row, the mean of log(1 - rate * excess). Nearly all the time goes here."""
    total = np.zeros_like(rates)
    for first in range(0, excesses.shape[1], _FACTORS):
        product = np.ones_like(rates)
        for excess in excesses.T[first : first + _FACTORS, :, np.newaxis]:
            product *= 1 - rates * excess
        total += np.log(product)
    total /= excesses.shape[1]
    return total
