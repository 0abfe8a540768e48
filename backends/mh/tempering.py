"""Non-reversible parallel tempering (Syed et al. 2022), on the path target^power reference^(1 - power)."""

import math

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array
from bmod.plugins.kernels import compiled, dot, uniform

from .chain import Chain

# The reference is a wide Student's t about the origin: proper, but it rules out no distance.
_REFERENCE_SCALE, _REFERENCE_FREEDOM = 100.0, 2.0
_LEAST_FIRST_POWER = 1e-5
_FROM_COLD, _FROM_HOT = 1, 2


def first_ladder(levels: int) -> Array:
    return np.append(np.geomspace(1, _LEAST_FIRST_POWER, levels - 1), 0) if levels > 1 else np.ones(1)


def respaced(ladder: Array, refusal_rates: Array) -> Array:
    """The ladder on which every swap would be refused equally often."""
    barrier = np.append(0, np.cumsum(refusal_rates + 1e-3))
    # Between the rungs, powers go geometrically; zero stands in as far below the last of them.
    logs = np.log(np.append(ladder[:-1], ladder[-2] / 1000))
    return np.append(np.exp(np.interp(np.linspace(0, barrier[-1], len(ladder)), barrier, logs))[:-1], 0)


@compiled
def log_reference(x: Array) -> float:
    spread = dot(x, x) / (_REFERENCE_FREEDOM * _REFERENCE_SCALE**2)
    return -(_REFERENCE_FREEDOM + len(x)) / 2 * math.log1p(spread)


@compiled
def swap(chain: Chain, rng: Generator) -> None:
    """Offers a swap to the even pairs of levels, or on every other iteration to the odd ones."""
    tally = chain.tally[0]
    for level in range(tally["iteration"] % 2, len(chain.ladder) - 1, 2):
        cold, hot = chain.replicas[level], chain.replicas[level + 1]
        gain = hot["log_density"] - hot["log_reference"] - (cold["log_density"] - cold["log_reference"])
        chance = math.exp(min((chain.ladder[level] - chain.ladder[level + 1]) * gain, 0.0))
        chain.refusals[level] += 1 - chance
        if uniform(rng) < chance:
            cold["log_density"], hot["log_density"] = hot["log_density"], cold["log_density"]
            cold["log_reference"], hot["log_reference"] = hot["log_reference"], cold["log_reference"]
            cold["heading"], hot["heading"] = hot["heading"], cold["heading"]
            here, there = chain.positions[level], chain.positions[level + 1]
            for i in range(len(here)):
                here[i], there[i] = there[i], here[i]
    coldest, hottest = chain.replicas[0], chain.replicas[len(chain.ladder) - 1]
    tally["round_trips"] += coldest["heading"] == _FROM_HOT
    coldest["heading"] = _FROM_COLD
    if hottest["heading"] == _FROM_COLD:
        hottest["heading"] = _FROM_HOT
