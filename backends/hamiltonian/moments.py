"""Running means and sums of squared deviations of positions and gradients, by Welford's method."""

import numpy as np

from bmod.plugins import Array
from bmod.plugins.kernels import compiled

POSITION_MEAN, POSITION_SQUARES, GRADIENT_MEAN, GRADIENT_SQUARES = range(4)


def new_moments(dim: int) -> Array:
    return np.zeros((4, dim))


@compiled
def add_draw(moments: Array, count: int, position: Array, gradient: Array) -> None:
    """`count` includes this draw."""
    _add(moments[POSITION_MEAN], moments[POSITION_SQUARES], count, position)
    _add(moments[GRADIENT_MEAN], moments[GRADIENT_SQUARES], count, gradient)


@compiled
def hand_over(source: Array, out: Array) -> None:
    """Moves the moments in `source` to `out`, and leaves it empty."""
    for row in range(len(source)):
        for i in range(source.shape[1]):
            out[row, i], source[row, i] = source[row, i], 0.0


@compiled
def _add(mean: Array, squares: Array, count: int, values: Array) -> None:
    weight = 1 / count
    for i in range(len(values)):
        deviation = values[i] - mean[i]
        mean[i] += weight * deviation
        squares[i] += deviation * (values[i] - mean[i])
