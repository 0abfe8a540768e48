"""The metric: a linear map A, with x = A z, under which the target looks like a standard normal in z.

The rest of the sampler works in z, and knows A only through `move` and `whiten`.
"""

import math
from typing import NamedTuple

import numpy as np

from bmod.plugins import Array
from bmod.plugins.kernels import compiled

from .moments import GRADIENT_SQUARES, POSITION_SQUARES

_SMALLEST_SCALE, _LARGEST_SCALE = 1e-30, 1e30


class Metric(NamedTuple):
    scale: Array  # The diagonal of A.


def first_metric(gradient: Array) -> Metric:
    """A guess under which a unit step moves each coordinate by about one, however steep the start."""
    return Metric(np.maximum(np.maximum(np.abs(gradient), 1) ** -0.5, _SMALLEST_SCALE))


@compiled
def move(metric: Metric, position: Array, step: float, momentum: Array, out: Array) -> None:
    """out = position + step A momentum."""
    for i in range(len(out)):
        out[i] = position[i] + step * metric.scale[i] * momentum[i]


@compiled
def whiten(metric: Metric, gradient: Array, out: Array) -> None:
    """out = A' gradient, the gradient with respect to z."""
    for i in range(len(out)):
        out[i] = metric.scale[i] * gradient[i]


@compiled
def fit_metric(metric: Metric, moments: Array, count: int) -> None:
    """The diagonal that minimises the Fisher divergence: scale^4 = Var(position) / Var(gradient).

    For a normal target this is exact after a few draws, even if they have not converged.
    """
    # At equilibrium scale <= sd(position), unless the support has edges, which gradients do not feel.
    most_excess = 2 + 100 / count
    for i in range(len(metric.scale)):
        position_squares = moments[POSITION_SQUARES, i]
        fisher = math.sqrt(math.sqrt(position_squares / moments[GRADIENT_SQUARES, i]))
        scale = min(fisher, most_excess * math.sqrt(position_squares / count))
        if _SMALLEST_SCALE < scale < _LARGEST_SCALE:
            metric.scale[i] = scale
