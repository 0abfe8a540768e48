"""A test that ranks are uniform, by bands around their ECDF: Säilynoja, Bürkner and Vehtari (2022)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from bmod.plugins import Array

Counts = NDArray[np.int64]

LEVELS = np.linspace(0, 1, 41)  # Where the ECDF is looked at.

_BISECTIONS = 14


class Band(NamedTuple):
    """The least and the most ranks that may lie below each of the `LEVELS`."""

    low: Counts
    high: Counts


def counts_below(ranks: Array) -> Counts:
    """For each quantity, how many of its ranks (simulation, quantity) are below each level."""
    return np.array([np.count_nonzero(ranks < level, axis=0) for level in LEVELS]).T


def band(count: int, false_alarms: float) -> Band:
    """The narrowest that `count` uniform ranks leave, at any level, with at most that probability."""
    safe, unsafe = false_alarms / len(LEVELS), false_alarms
    for _ in range(_BISECTIONS):
        middle = math.sqrt(safe * unsafe)
        is_safe = _chance_to_stay(_pointwise(count, middle), count) >= 1 - false_alarms
        safe, unsafe = (middle, unsafe) if is_safe else (safe, middle)
    return _pointwise(count, safe)


def _pointwise(count: int, false_alarms: float) -> Band:
    low = stats.binom.ppf(false_alarms / 2, count, LEVELS).astype(np.int64)
    return Band(low, count - low[::-1])


def _chance_to_stay(band: Band, count: int) -> float:
    """Uniform ranks are a Poisson process, given its total. So each step is one convolution."""
    step = stats.poisson.pmf(np.arange(count + 1), count / (len(LEVELS) - 1))
    chances, least = np.ones(1), 0
    for low, high in zip(band.low[1:], band.high[1:], strict=True):
        chances, least = np.convolve(chances, step[: high - least + 1])[low - least : high - least + 1], low
    return float(chances[-1] / stats.poisson.pmf(count, count))
