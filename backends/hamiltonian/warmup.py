"""Warm-up in stages, between which a chain in a region of negligible mass rejoins the others."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bmod.plugins import Chains

from .chain import Chain
from .moments import log_volume

# Shares of warm-up. The opening is the way in from the start, and is repeated until that is over.
OPENING = 0.15
_CHECKS = (OPENING, 0.25, 0.4, 0.6)
_PATIENCE = 0.3  # Until then, a chain that still climbs may be on its way to a real mode.
_MOST_REPEATS = 12
_LEAST_DRAWS = 12
_NEGLIGIBLE = 10.0  # In log mass.


class _Standing(NamedTuple):
    """How a chain did over the latter half of a stage."""

    level: float  # Its typical log density.
    spread: float
    climb: float  # The rise in log density, beyond what noise explains.
    log_mass: float  # That of its region, up to a constant, were the region normal.


def warm_up(chains: Chains[Chain], advance: Callable[[Chain, int, Generator], object], n: int) -> None:
    chains.states[:] = [chain._replace(history=np.empty(n)) for chain in chains.states]

    def run_stage(start: int, stop: int) -> bool:
        """Returns whether a chain is still on its way in."""
        chains.run(advance, stop - start)
        standings = [_standing(chain, start, stop) for chain in chains.states]
        kept = _rescue(chains.states, standings, patient=stop < _PATIENCE * n)
        return any(standings[index].climb > _NEGLIGIBLE for index in kept)

    done = 0
    for share in _CHECKS:
        if (stop := int(share * n)) - done >= _LEAST_DRAWS:
            repeats = 0
            while run_stage(done, stop) and share == OPENING and repeats < _MOST_REPEATS:
                repeats += 1
                for chain in chains.states:
                    chain.tally["iteration"] = 0
                    chain.tally["extra_iterations"] += stop
            done = stop
    chains.run(advance, n - done)


def _standing(chain: Chain, start: int, stop: int) -> _Standing:
    recent = chain.history[(start + stop) // 2 : stop]
    with np.errstate(all="ignore"):  # A lost chain's figures may overflow.
        earlier, later = np.array_split(recent, 2)
        level, climb = recent.mean(), later.mean() - earlier.mean() - 2 * np.diff(later).std()
        volume = log_volume(chain.older, chain.tally[0]["older_count"])
        return _Standing(float(level), float(recent.std()), float(climb), float(level + volume))


def _rescue(chains: list[Chain], standings: list[_Standing], patient: bool) -> list[int]:
    """Replaces the lost chains, and returns the indices of the rest."""
    lost = [i for i, one in enumerate(standings) if any(_trails(one, other, patient) for other in standings)]
    kept = [i for i in range(len(chains)) if i not in lost]
    for turn, index in enumerate(lost):
        chains[index] = _rejoined(chains[index], chains[kept[turn % len(kept)]])
    return kept


def _trails(one: _Standing, other: _Standing, patient: bool) -> bool:
    # Both must fall short: a wide mode is low but has mass, and a volume from few draws is rough.
    shortfall = min(other.level - one.level, other.log_mass - one.log_mass)
    if patient and one.climb > 0:
        shortfall -= 4 * one.climb  # Where one more stage at this pace would take it.
    return shortfall > _NEGLIGIBLE + 3 * other.spread


def _rejoined(lost: Chain, guide: Chain) -> Chain:
    """A copy of `guide`. It keeps its own random numbers, so the two soon part."""
    chain = copy.deepcopy(guide)
    chain.tally["evaluations"] = lost.tally["evaluations"]
    chain.tally["rescues"] = lost.tally["rescues"] + 1
    return chain
