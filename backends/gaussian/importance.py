"""Importance weights, and draws in proportion to them."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bmod.plugins import Array
from bmod.plugins.pareto import SHORTEST_TAIL, smoothed_tails


def smoothed_weights(log_ratios: Array) -> tuple[Array, float]:
    """Weights that sum to 1, and the Pareto shape k-hat of their tail. Some ratio must be finite."""
    logs = log_ratios - log_ratios.max()
    order, length = np.argsort(logs), math.ceil(min(len(logs) / 5, 3 * math.sqrt(len(logs))))
    cutoff = max(logs[order[-length - 1]], math.log(np.finfo(float).tiny))
    tail, weights, k_hat = order[logs[order] > cutoff], np.exp(logs), math.inf
    if len(tail) >= SHORTEST_TAIL:
        (weights[tail],), (k_hat,) = smoothed_tails(weights[np.newaxis, tail], np.exp([cutoff]))
    return weights / weights.sum(), float(k_hat) if math.isfinite(k_hat) else math.inf


def systematic(weights: Array, count: int, rng: Generator) -> NDArray[np.intp]:
    """Indices in proportion to the weights, each as near its due number as can be, in random order."""
    levels = np.cumsum(weights)
    return rng.permutation(
        np.searchsorted(levels, (np.arange(count) + rng.random()) / count * levels[-1], "right")
    )
