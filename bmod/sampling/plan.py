"""What a run is asked for, and what it gives."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from bmod.plugins import Array, Backend, Doubt, OptionError

from .recording import Arrays, Positions, Tally

STARTS, MOVES, OUTPUTS = range(3)  # The families of random streams.

_LARGEST = 10**15  # Of any count.


@dataclass(frozen=True)
class Plan:
    chains: int
    draws: int  # Those that are kept.
    warmup: int
    thin: int
    seed: int

    @staticmethod
    def of(
        backend: Backend,
        chains: int = 4,
        draws: int | None = None,
        warmup: int | None = None,
        thin: int = 1,
        seed: int | None = None,
    ) -> Plan:
        """From the user's settings, in which `draws` counts before thinning. None is the default."""
        thin = whole_number("thin", thin, least=1)
        return Plan(
            chains=whole_number("chains", chains, least=1),
            draws=-(-whole_number("draws", backend.draws if draws is None else draws, least=1) // thin),
            warmup=whole_number("warmup", backend.warmup if warmup is None else warmup, least=0),
            thin=thin,
            seed=whole_number("seed", secrets.randbits(31) if seed is None else seed, least=0, most=None),
        )

    def rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))


def whole_number(name: str, value: object, least: int, most: int | None = _LARGEST) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise OptionError(f"{name} must be a whole number of at least {least}, but is {value!r}")
    if most is not None and int(value) > most:
        raise OptionError(f"{name} is too large: it must be at most {most:,}")
    return int(value)


@dataclass(frozen=True)
class Draws:
    """The result of a run, or what it has so far. An approximation's draws are one chain."""

    values: Arrays  # Each (chain, draw, *shape).
    stats: Arrays  # Each (chain, draw), under ArviZ's names.
    count: int  # For each chain.
    tallies: Sequence[Tally]
    gradient_evaluations: int  # Initialisation, warm-up and sampling.
    seed: int
    warmup: int
    markov: bool  # Whether these are Markov chains, to which R-hat and ESS apply.
    doubts: tuple[Doubt, ...] = ()  # The backend's own; R-hat, ESS and divergences are the caller's to judge.
    choices: Mapping[str, Any] = field(default_factory=dict)  # What the backend chose, as JSON values.
    findings: tuple[str, ...] = ()
    extras: Arrays = field(default_factory=dict)
    checkpoint: bytes | None = None

    @property
    def positions(self) -> Array:
        """(chain, draw, dim), unconstrained, for a run that was given no other outputs."""
        return self.values[Positions.NAME]
