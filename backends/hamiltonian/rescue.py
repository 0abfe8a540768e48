"""Warm-up in stages, between which a chain in a region of negligible mass rejoins the others."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bmod.plugins import Chains

from .chain import Chain
from .metric import log_volume

_CHECKS = (0.075, 0.15, 0.25, 0.4, 0.6)  # Shares of warm-up.
_LEAST_DRAWS = 10
_NEGLIGIBLE = 10.0  # In log mass.


class _Standing(NamedTuple):
    """How a chain did over the latter half of a stage."""

    level: float  # Its typical log density.
    spread: float
    gain: float  # Over the half before.
    log_mass: float  # That of its region, up to a constant, were the region normal.


def warm_up(chains: Chains[Chain], advance: Callable[[Chain, int, Generator], object], n: int) -> None:
    chains.states[:] = [chain._replace(history=np.empty(n)) for chain in chains.states]
    done = 0
    for share in _CHECKS:
        if (stop := int(share * n)) - done >= _LEAST_DRAWS:
            chains.run(advance, stop - done)
            _rescue(chains.states, slice(done, stop), patient=share < _CHECKS[-2])
            done = stop
    chains.run(advance, n - done)


def _rescue(chains: list[Chain], stage: slice, patient: bool) -> None:
    standings = [_standing(chain, stage) for chain in chains]
    lost = [any(_is_lost(one, other, patient) for other in standings) for one in standings]
    sound = [chain for chain, is_lost in zip(chains, lost, strict=True) if not is_lost]
    for turn, index in enumerate(np.flatnonzero(lost)):
        chains[index] = _rejoined(chains[index], sound[turn % len(sound)])


def _standing(chain: Chain, stage: slice) -> _Standing:
    before, recent = np.array_split(chain.history[stage], 2)
    level = recent.mean()
    return _Standing(level, recent.std(), level - before.mean(), level + log_volume(chain.metric))


def _is_lost(one: _Standing, other: _Standing, patient: bool) -> bool:
    # Both must fall short: a wide mode is low but has mass, and a volume from few draws is rough.
    shortfall = min(other.level - one.level, other.log_mass - one.log_mass)
    if patient:
        shortfall -= max(one.gain, 0)  # A chain that still climbs may be on its way to a real mode.
    return shortfall > _NEGLIGIBLE + 3 * other.spread


def _rejoined(lost: Chain, guide: Chain) -> Chain:
    """A copy of `guide`. It keeps its own random numbers, so the two soon part."""
    chain = copy.deepcopy(guide)
    chain.tally["evaluations"] = lost.tally["evaluations"]
    chain.tally["rescues"] = lost.tally["rescues"] + 1
    return chain
