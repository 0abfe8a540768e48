"""The metric: a map x = centre + A z, under which the target looks like a standard normal in z.

A stretches z along some orthonormal directions, and then scales each coordinate. With no directions it
is diagonal. With as many as coordinates it is dense, and z counts along them, which halves the work.
"""

import math
from typing import NamedTuple

import numpy as np

from bmod.plugins import Array
from bmod.plugins.kernels import compiled, dot

from .moments import GRADIENT_SQUARES, POSITION_SQUARES

SMALLEST_SCALE, LARGEST_SCALE = 1e-30, 1e30


class Metric(NamedTuple):
    scale: Array
    directions: Array  # One in each row.
    stretch: Array  # Along each direction.
    centre: Array  # Only the split integrator needs one. Without it, this is empty.


def diagonal_metric(scale: Array) -> Metric:
    return Metric(scale, np.empty((0, len(scale))), np.empty(0), np.empty(0))


def first_metric(gradient: Array) -> Metric:
    """A guess under which a unit step moves each coordinate by about one, however steep the start."""
    return diagonal_metric(np.maximum(np.maximum(np.abs(gradient), 1) ** -0.5, SMALLEST_SCALE))


def metric_name(metric: Metric) -> str:
    rank, dim = metric.directions.shape
    return "diagonal" if rank == 0 else "dense" if rank == dim else "low-rank"


@compiled
def move(metric: Metric, position: Array, change: Array, out: Array) -> None:
    """out = position + A change."""
    if len(metric.stretch) == 0:
        for i in range(len(out)):
            out[i] = position[i] + metric.scale[i] * change[i]
        return
    dense = len(metric.stretch) == len(out)
    for i in range(len(out)):
        out[i] = 0.0 if dense else change[i]
    for j in range(len(metric.stretch)):
        direction, stretch = metric.directions[j], metric.stretch[j]
        _add(stretch * change[j] if dense else (stretch - 1) * dot(direction, change), direction, out)
    for i in range(len(out)):
        out[i] = position[i] + metric.scale[i] * out[i]


@compiled
def whiten(metric: Metric, gradient: Array, scratch: Array, out: Array) -> None:
    """out = A' gradient, the gradient with respect to z."""
    scaled = scratch if len(metric.stretch) == len(out) else out
    for i in range(len(out)):
        scaled[i] = metric.scale[i] * gradient[i]
    _stretch(metric, False, scaled, out)


@compiled
def locate(metric: Metric, position: Array, scratch: Array, out: Array) -> None:
    """out = the z of `position`."""
    scaled = scratch if len(metric.stretch) == len(out) else out
    for i in range(len(out)):
        scaled[i] = (position[i] - metric.centre[i]) / metric.scale[i]
    _stretch(metric, True, scaled, out)


@compiled
def _stretch(metric: Metric, inverse: bool, scaled: Array, out: Array) -> None:
    """Unless the metric is dense, `scaled` is `out` itself."""
    for j in range(len(metric.stretch)):
        stretch = 1 / metric.stretch[j] if inverse else metric.stretch[j]
        along = dot(metric.directions[j], scaled)
        if len(metric.stretch) == len(out):
            out[j] = stretch * along
        else:
            _add((stretch - 1) * along, metric.directions[j], out)


@compiled
def _add(factor: float, vector: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] += factor * vector[i]


@compiled
def fit_scale(scale: Array, moments: Array, count: int) -> None:
    """The diagonal that minimises the Fisher divergence: scale^4 = Var(position) / Var(gradient).

    For a normal target this is exact after a few draws, even if they have not converged.
    """
    # At equilibrium scale <= sd(position), unless the support has edges, which gradients do not feel.
    most_excess = 2 + 100 / count
    for i in range(len(scale)):
        position_squares = moments[POSITION_SQUARES, i]
        fisher = math.sqrt(math.sqrt(position_squares / moments[GRADIENT_SQUARES, i]))
        fitted = min(fisher, most_excess * math.sqrt(position_squares / count))
        if SMALLEST_SCALE < fitted < LARGEST_SCALE:
            scale[i] = fitted
