"""From samples to the curves that show them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.plugins import Array
from bmod.plugins.diagnostics import HDI_PROBABILITY

TAILS = (1 - HDI_PROBABILITY) / 2, (1 + HDI_PROBABILITY) / 2

_BINS = 160
_MOST_BARS = 30
_LARGEST = 1e150  # Squares of more than this overflow, in NumPy and in matplotlib.


def drawable(values: NDArray[Any]) -> NDArray[Any]:
    """As a vector, without those that have no place on an axis."""
    kept: NDArray[Any] = values[np.abs(values) < _LARGEST]
    return kept


def evenly(count: int, most: int) -> NDArray[np.intp]:
    """At most `most` positions among `count`, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def few_integers(values: NDArray[Any]) -> bool:
    return bool(np.ptp(values) < _MOST_BARS and (values == values.round()).all())


def window(values: NDArray[Any], margin: float) -> tuple[float, float]:
    """Where nearly all of the values are, and `margin` times as much on each side."""
    least, lower, upper, most = np.quantile(values, [0.001, 0.1, 0.9, 0.999])
    reach = 2.5 * (upper - lower) or most - least  # A heavy tail must not squeeze the bulk into a spike.
    low, high = max(least, lower - reach), min(most, upper + reach)
    pad = margin * (high - low) or max(abs(low), 1) / 2
    return low - pad, high + pad


def density(values: NDArray[Any], low: float, high: float) -> tuple[Array, Array]:
    """A Gaussian kernel estimate that covers `low` to `high`. It is reflected where the values end."""
    nothing = np.empty(0), np.empty(0)
    if not values.size:
        return nothing
    sd = values.std()
    bandwidth = 0.9 * min(sd, spread(values) or sd) * values.size**-0.2  # Silverman's rule.
    low, high = max(low - 3 * bandwidth, values.min()), min(high + 3 * bandwidth, values.max())
    if (step := (high - low) / _BINS) <= 4 * np.spacing(abs(low) + abs(high)):
        return nothing
    counts, edges = np.histogram(values, _BINS, (low, high))
    reach = math.ceil(min(4 * bandwidth / step, _BINS))
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) * step / bandwidth) ** 2)
    smooth = np.convolve(np.pad(counts, reach, "symmetric"), kernel / kernel.sum(), "valid")
    return edges[:-1] + step / 2, smooth / (values.size * step)


def spread(values: NDArray[Any]) -> float:
    """From the quartiles, scaled to be the sd of a normal distribution."""
    return float(np.ptp(np.quantile(values, [0.25, 0.75]))) / 1.349
