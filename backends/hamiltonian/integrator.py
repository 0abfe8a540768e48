"""The leapfrog integrator, on points of phase space. A point is an array with the five rows below."""

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array
from bmod.plugins.kernels import Model, compiled, copy, dot, evaluate, fill_normal

from .metric import Metric, move, whiten

# The last three are in the metric's coordinates z. The displacement is from the trajectory's start.
POSITION, GRADIENT, DISPLACEMENT, MOMENTUM, FORCE = range(5)

MOST_ENERGY_ERROR = 1000.0  # Beyond it, a trajectory has diverged.


def new_points(count: int, dim: int) -> Array:
    return np.empty((count, 5, dim))


@compiled
def launch(metric: Metric, position: Array, gradient: Array, rng: Generator, out: Array) -> None:
    """The first point of a trajectory, with a fresh momentum."""
    copy(position, out[POSITION])
    copy(gradient, out[GRADIENT])
    whiten(metric, gradient, out[FORCE])
    fill_normal(rng, out[MOMENTUM])
    for i in range(len(position)):
        out[DISPLACEMENT, i] = 0.0


@compiled
def leapfrog(model: Model, metric: Metric, step: float, point: Array, out: Array, value: Array) -> int:
    """One step, with its log density in `value[0]`. Unless the model's code is 0, it stops halfway."""
    momentum = out[MOMENTUM]
    for i in range(len(momentum)):
        momentum[i] = halfway = point[MOMENTUM, i] + step / 2 * point[FORCE, i]
        out[DISPLACEMENT, i] = point[DISPLACEMENT, i] + step * halfway
    move(metric, point[POSITION], step, momentum, out[POSITION])
    code = evaluate(model, out[POSITION], value, out[GRADIENT])
    if code == 0:
        whiten(metric, out[GRADIENT], out[FORCE])
        for i in range(len(momentum)):
            momentum[i] += step / 2 * out[FORCE, i]
    return code


@compiled
def kinetic_energy(point: Array) -> float:
    return dot(point[MOMENTUM], point[MOMENTUM]) / 2
