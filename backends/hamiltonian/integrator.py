"""One step of the dynamics, on points of phase space. A point is an array with the five rows below.

With a centre in the metric, the step is split: it follows the standard normal in z exactly, by a rotation,
and takes only the rest of the force in kicks (Shahbaba et al. 2014). Without one, it is the leapfrog.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array
from bmod.plugins.kernels import Model, compiled, copy, dot, evaluate, fill_normal

from .metric import Metric, locate, move, whiten

# The last three are in the metric's coordinates z. The displacement is from the metric's centre, or
# else from the trajectory's start. The force leaves out what the rotation takes care of.
POSITION, GRADIENT, DISPLACEMENT, MOMENTUM, FORCE = range(5)

MOST_ENERGY_ERROR = 1000.0  # Beyond it, a trajectory has diverged.
ROUGH_ENERGY_ERROR = 10.0  # Beyond it, the steps were unstable, and another trajectory may well diverge.


class Stride(NamedTuple):
    """A step, which is negative to go back, and how it turns displacement and momentum."""

    size: float
    keep: float
    drift: float
    pull: float


def new_points(count: int, dim: int) -> Array:
    """The last one is scratch space."""
    return np.empty((count + 1, 5, dim))


@compiled
def stride_of(metric: Metric, size: float) -> Stride:
    if len(metric.centre):
        return Stride(size, math.cos(size), math.sin(size), math.sin(size))
    return Stride(size, 1.0, size, 0.0)


@compiled
def reverse(stride: Stride) -> Stride:
    return Stride(-stride.size, stride.keep, -stride.drift, -stride.pull)


@compiled
def launch(metric: Metric, position: Array, gradient: Array, rng: Generator, points: Array) -> None:
    """Makes `points[0]` the start of a trajectory, with a fresh momentum."""
    out, scratch = points[0], points[-1, 0]
    copy(position, out[POSITION])
    copy(gradient, out[GRADIENT])
    fill_normal(rng, out[MOMENTUM])
    whiten(metric, gradient, scratch, out[FORCE])
    if len(metric.centre):
        locate(metric, position, scratch, out[DISPLACEMENT])
        for i in range(len(position)):
            out[FORCE, i] += out[DISPLACEMENT, i]
    else:
        for i in range(len(position)):
            out[DISPLACEMENT, i] = 0.0


@compiled
def integrate(
    model: Model, metric: Metric, stride: Stride, points: Array, source: int, slot: int, value: Array
) -> int:
    """One step, with its log density in `value[0]`. Unless the model's code is 0, it stops halfway."""
    point, out, scratch = points[source], points[slot], points[-1, 0]
    half, split = stride.size / 2, len(metric.centre) > 0
    for i in range(len(scratch)):
        z, halfway = point[DISPLACEMENT, i], point[MOMENTUM, i] + half * point[FORCE, i]
        scratch[i] = change = (stride.keep - 1) * z + stride.drift * halfway
        out[DISPLACEMENT, i], out[MOMENTUM, i] = z + change, stride.keep * halfway - stride.pull * z
    move(metric, point[POSITION], scratch, out[POSITION])
    code = evaluate(model, out[POSITION], value, out[GRADIENT])
    if code == 0:
        whiten(metric, out[GRADIENT], scratch, out[FORCE])
        for i in range(len(scratch)):
            out[FORCE, i] = force = out[FORCE, i] + split * out[DISPLACEMENT, i]
            out[MOMENTUM, i] += half * force
    return code


@compiled
def kinetic_energy(point: Array) -> float:
    return dot(point[MOMENTUM], point[MOMENTUM]) / 2
