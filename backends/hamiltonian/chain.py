"""The state of a Hamiltonian chain: nothing but arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bmod.plugins import Array, Target

from .metric import Metric, first_metric
from .moments import new_moments
from .step_size import new_step

_TALLY = np.dtype(
    [("log_density", float)]
    + [(name, np.int64) for name in ("iteration", "evaluations", "older_count", "younger_count")]
    + [(name, np.int64) for name in ("extra_iterations", "rescues", "rejected_draws", "cut_short_draws")]
)


class Chain(NamedTuple):
    position: Array
    gradient: Array
    metric: Metric
    step: NDArray[np.void]  # One record; see `step_size`.
    tally: NDArray[np.void]  # One record of the scalars in `_TALLY`.
    older: Array  # The moments of two overlapping windows of warm-up. The older one sets the metric.
    younger: Array
    history: Array  # The log density at each iteration of warm-up, whose length it has.
    failure: Array  # The latest position at which the model returned a code.
    own: Array  # Whatever else the sampler learns, so that a rescued chain takes it over too.


def new_chain(target: Target, start: Array, target_accept: float) -> Chain:
    tally = np.zeros(1, _TALLY)
    tally["log_density"], gradient = target.value_and_grad(start)
    return Chain(
        position=np.array(start, float),
        gradient=np.array(gradient, float),
        metric=first_metric(gradient),
        step=new_step(target_accept),
        tally=tally,
        older=new_moments(target.dim),
        younger=new_moments(target.dim),
        history=np.empty(0),
        failure=np.zeros(target.dim),
        own=np.empty(0),
    )
