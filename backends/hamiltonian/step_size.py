"""The step size, tuned by stochastic approximation whose gain falls only when the error changes sign.

That is Kesten's rule: a step that is far off is soon put right, and one that is near settles.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bmod.plugins.kernels import compiled, uniform

LARGEST_STEP = math.pi  # Half a period of a standard normal.

_FIRST_STEP = 0.25
_GAIN, _DELAY = 3.0, 1.5
_JITTER = 0.1

_FIELDS = np.dtype([(name, float) for name in ("size", "largest", "target", "turns", "error")])


def new_step(target_accept: float) -> NDArray[np.void]:
    return np.array([(_FIRST_STEP, LARGEST_STEP, target_accept, 0, 0)], _FIELDS)


@compiled
def tune_step(step: Any, acceptance: float) -> None:
    error = acceptance - step["target"]
    step["turns"] += error * step["error"] < 0
    step["error"] = error
    # Acceptance flattens as it nears 1, so there the same error calls for a larger change.
    change = _GAIN / (step["turns"] + _DELAY) * error * 0.2 / (1 - step["target"])
    step["size"] = min(step["size"] * math.exp(max(change, -2.0)), step["largest"])


@compiled
def jittered_step(step: Any, rng: Generator) -> float:
    """A fixed step could resonate with the target's period."""
    size: float = step["size"]
    return size * (1 + _JITTER * (2 * uniform(rng) - 1))
