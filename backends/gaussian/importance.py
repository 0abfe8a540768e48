"""Pareto-smoothed importance weights: Vehtari, Simpson, Gelman, Yao and Gabry (JMLR 25, 2024)."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bmod.plugins import Array

_SHORTEST_TAIL = 5


def smoothed_weights(log_ratios: Array) -> tuple[Array, float]:
    """Weights that sum to 1, and the Pareto shape k-hat of their tail. Some ratio must be finite."""
    logs = log_ratios - log_ratios.max()
    order, length = np.argsort(logs), math.ceil(min(len(logs) / 5, 3 * math.sqrt(len(logs))))
    cutoff = max(logs[order[-length - 1]], math.log(np.finfo(float).tiny))
    tail, weights, k_hat = order[logs[order] > cutoff], np.exp(logs), math.inf
    if len(tail) >= _SHORTEST_TAIL:
        k_hat, scale = _fit_pareto(weights[tail] - math.exp(cutoff))
        if math.isfinite(k_hat):
            survival = 1 - (np.arange(len(tail)) + 0.5) / len(tail)
            quantiles = scale * np.expm1(-k_hat * np.log(survival)) / k_hat
            weights[tail] = np.minimum(math.exp(cutoff) + quantiles, 1)
    return weights / weights.sum(), k_hat if math.isfinite(k_hat) else math.inf


def _fit_pareto(excesses: Array) -> tuple[float, float]:
    """Shape and scale from sorted values, by Zhang and Stephens (2009), with a weak prior on the shape."""
    n, points = len(excesses), 30 + math.isqrt(len(excesses))
    quartile = excesses[int(n / 4 + 0.5) - 1]
    rates = 1 / excesses[-1] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-rates[:, None] * excesses).mean(axis=1)
    profile = n * (np.log(-rates / shapes) - shapes - 1)
    posterior = np.exp(profile - profile.max())
    rate = rates @ posterior / posterior.sum()
    shape = np.log1p(-rate * excesses).mean()
    return float((n * shape + 5) / (n + 10)), float(-shape / rate)


def systematic(weights: Array, count: int, rng: Generator) -> NDArray[np.intp]:
    """Indices in proportion to the weights, each as near its due number as can be, in random order."""
    levels = np.cumsum(weights)
    return rng.permutation(
        np.searchsorted(levels, (np.arange(count) + rng.random()) / count * levels[-1], "right")
    )
