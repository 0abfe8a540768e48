"""The state of a Hamiltonian chain: nothing but arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bmod.plugins import Array, Target

from .metric import Metric, first_metric
from .moments import new_moments
from .step_size import new_step

# What a chain learns by itself: its scales and its step, its step alone, or nothing but what it records.
OPENING, WINDOW, TRIAL, SAMPLING = range(4)
ANY_DEPTH = 62
AS_WRITTEN = np.empty((3, 0))

_TALLY = np.dtype(
    [("log_density", float)]
    + [(name, np.int64) for name in ("phase", "recorded", "older_count", "younger_count", "rough")]
    + [("depth", np.int64)]  # Warm-up allows a trajectory fewer than 2^depth steps.
    + [("substeps", np.int64)]  # The steps from one point of a tree to the next.
    + [(name, np.int64) for name in ("warmup", "draws", "evaluations", "rescues", "shrinks", "scouting")]
    + [(name, np.int64) for name in ("halved_draws", "rejected_draws", "cut_short_draws")]
)


class Chain(NamedTuple):
    position: Array
    gradient: Array
    metric: Metric
    step: NDArray[np.void]  # One record; see `step_size`.
    tally: NDArray[np.void]  # One record of the scalars in `_TALLY`.
    older: Array  # The moments of two overlapping runs of the opening. The older one sets the scales.
    younger: Array
    trace: Array  # (2, draw, dim): the positions and the gradients of the latest draws of warm-up.
    history: Array  # Their log densities.
    failure: Array  # The latest position at which the model returned a code.
    own: Array  # Whatever else the sampler learns, so that a rescued chain takes it over too.
    centring: Array  # The weights of the `Hierarchies` in whose coordinates it moves, if any.


def new_chain(target: Target, start: Array, target_accept: float) -> Chain:
    tally = np.zeros(1, _TALLY)
    tally["log_density"], gradient = target.value_and_grad(start)
    tally["phase"], tally["depth"], tally["substeps"] = SAMPLING, ANY_DEPTH, 1
    return Chain(
        position=np.array(start, float),
        gradient=np.array(gradient, float),
        metric=first_metric(gradient),
        step=new_step(target_accept),
        tally=tally,
        older=new_moments(target.dim),
        younger=new_moments(target.dim),
        trace=np.empty((2, 0, target.dim)),
        history=np.empty(0),
        failure=np.zeros(target.dim),
        own=np.empty(0),
        centring=AS_WRITTEN,
    )
