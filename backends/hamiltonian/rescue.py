"""How the chains stand, and the return of those that are lost in a region of negligible mass."""

import copy
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bmod.plugins import BmodError, Target
from bmod.plugins.starts import starting_point

from .chain import Chain, new_chain

NEGLIGIBLE = 10.0  # In log mass.


class Standing(NamedTuple):
    """How a chain did over its latest draws."""

    level: float  # Its typical log density.
    spread: float
    climb: float  # The rise in log density, beyond what noise explains.
    log_mass: float  # That of its region, up to a constant, were the region normal.


def standings_of(chains: list[Chain], count: int) -> list[Standing]:
    recent = np.array([chain.history[-count:] for chain in chains])
    earlier, later = recent[:, : count // 2], recent[:, count // 2 :]
    level = recent.mean(axis=1)
    climb = later.mean(axis=1) - earlier.mean(axis=1) - 2 * np.diff(later).std(axis=1)
    # The room that the draws fill, from each coordinate's spread with the others held still.
    variances = np.maximum([[each[-count:].var(axis=0) for each in chain.trace] for chain in chains], 1e-300)
    volume = np.log(np.fmin(variances[:, 0], 1 / variances[:, 1])).sum(axis=1) / 2
    figures = np.array([level, recent.std(axis=1), climb, level + volume])
    return [Standing(*own) for own in figures.T.tolist()]


def lost_chains(standings: list[Standing], patient: bool) -> list[int]:
    """If `patient`, a chain that climbs may yet be on its way to a real mode."""
    return [i for i, one in enumerate(standings) if any(_trails(one, other, patient) for other in standings)]


def rescue(chains: list[Chain], standings: list[Standing], lost: list[int]) -> None:
    """Replaces the lost chains, and their standings."""
    kept = [i for i in range(len(chains)) if i not in lost]
    for turn, index in enumerate(lost):
        guide = kept[turn % len(kept)]
        chains[index], standings[index] = _rejoined(chains[index], chains[guide]), standings[guide]


def new_scout(target: Target, chain: Chain, rng: Generator) -> Chain:
    """A chain from a fresh start, or from where `chain` is if none turns up."""
    try:
        start = starting_point(target, rng)
    except BmodError:
        start = chain.position
    scout = new_chain(target, start, chain.step["target"][0])
    scout.tally["scouting"] = True
    return scout._replace(own=chain.own.copy(), centring=chain.centring)


def companies(standings: list[Standing]) -> list[list[int]]:
    """The chains that are on one level, and so may learn from each other."""
    groups: list[list[int]] = []
    for index in sorted(range(len(standings)), key=lambda index: -standings[index].level):
        above = standings[groups[-1][-1]] if groups else None
        if above and above.level - standings[index].level < NEGLIGIBLE + 3 * above.spread:
            groups[-1].append(index)
        else:
            groups.append([index])
    return groups


def _trails(one: Standing, other: Standing, patient: bool) -> bool:
    # Both must fall short: a wide mode is low but has mass, and a volume from few draws is rough.
    shortfall = min(other.level - one.level, other.log_mass - one.log_mass)
    if patient and one.climb > 0:
        shortfall -= 8 * one.climb  # Where a few more stages at this pace would take it.
    return shortfall > NEGLIGIBLE + 3 * other.spread


def _rejoined(lost: Chain, guide: Chain) -> Chain:
    """A copy of `guide`. It keeps its own random numbers, so the two soon part."""
    chain = copy.deepcopy(guide)
    for name in ("evaluations", "warmup", "scouting"):
        chain.tally[name] = lost.tally[name]
    chain.tally["rescues"] = lost.tally["rescues"] + 1
    return chain
