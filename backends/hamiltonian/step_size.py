"""The step size, tuned by Nesterov's dual averaging as in Hoffman and Gelman (2014)."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bmod.plugins.kernels import compiled, uniform

_FIRST_STEP = 0.25
_LARGEST_STEP = math.pi  # Half a period of a standard normal.
_SHRINKAGE, _DELAY, _FORGETTING = 0.05, 10, 0.75  # The paper's gamma, t0 and kappa.
_JITTER = 0.1

_FIELDS = np.dtype(
    [(name, float) for name in ("size", "target", "count", "centre", "shortfall", "mean_log_size")]
)


def new_step(target_accept: float) -> NDArray[np.void]:
    step = np.zeros(1, _FIELDS)
    step["size"], step["target"] = _FIRST_STEP, target_accept
    restart_step(step[0])
    return step


@compiled
def restart_step(step: Any) -> None:
    step["centre"] = math.log(10 * step["size"])
    step["mean_log_size"] = math.log(step["size"])
    step["count"] = step["shortfall"] = 0.0


@compiled
def tune_step(step: Any, acceptance: float) -> None:
    step["count"] += 1
    count = step["count"]
    step["shortfall"] += (step["target"] - acceptance - step["shortfall"]) / (count + _DELAY)
    log_size = step["centre"] - step["shortfall"] * math.sqrt(count) / _SHRINKAGE
    log_size = min(log_size, math.log(_LARGEST_STEP))
    step["mean_log_size"] += (log_size - step["mean_log_size"]) * count**-_FORGETTING
    step["size"] = math.exp(log_size)


@compiled
def settle_step(step: Any) -> None:
    step["size"] = math.exp(step["mean_log_size"])


@compiled
def jittered_step(step: Any, rng: Generator) -> float:
    """A fixed step could resonate with the target's period."""
    size: float = step["size"]
    return size * (1 + _JITTER * (2 * uniform(rng) - 1))
