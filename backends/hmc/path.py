"""The length of a path in time, which suits the widest direction that the metric has left.

Paths go furthest along that direction, so power iteration on their displacements finds it and its width.
"""

import math

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array
from bmod.plugins.kernels import compiled, dot, uniform

# In half periods of the widest direction. The range is wide, so that no narrower one can resonate.
_SHORTEST, _LONGEST = 0.2, 0.9
_RATE = 0.04


def new_path(dim: int) -> Array:
    """A unit vector along the widest direction, and then the variance along it."""
    return np.append(np.full(dim, dim**-0.5), 1.0)


@compiled
def path_length(path: Array, share: float) -> float:
    """`share` goes from 0 for the shortest path to 1 for the longest."""
    return math.pi * math.sqrt(path[-1]) * (_SHORTEST + (_LONGEST - _SHORTEST) * share)


@compiled
def jittered_length(path: Array, rng: Generator) -> float:
    return path_length(path, uniform(rng))


@compiled
def tune_path(path: Array, displacement: Array) -> None:
    along = dot(displacement, path)
    # Independent ends are twice the variance apart. Paths that are too short lengthen, until they are.
    path[-1] += _RATE * (min(along * along / 2, 25 * path[-1]) - path[-1])
    # The second term keeps the noise of many other directions from swinging it round.
    pull, square = along / (2 * path[-1] / _RATE + 8 * dot(displacement, displacement)), 0.0
    for i in range(len(displacement)):
        path[i] += pull * displacement[i]
        square += path[i] * path[i]
    for i in range(len(displacement)):
        path[i] /= math.sqrt(square)
