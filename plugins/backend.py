"""The two kinds of backend, and what they hand back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

from numpy.random import Generator
from numpy.typing import NDArray

from .target import Array, Target


class Doubt(NamedTuple):
    """Something wrong with a fit, in plain words. A severe doubt means that it is not to be trusted."""

    message: str
    severe: bool = False


@dataclass(frozen=True)
class Report:
    """A backend's own account of a run."""

    doubts: tuple[Doubt, ...] = ()
    choices: Mapping[str, Any] = field(default_factory=dict)  # What it chose by itself, as JSON values.
    native_evaluations: int = 0  # Gradients taken through a `Native`; bmod counts all the others.
    findings: tuple[str, ...] = ()  # What its own checks measured, a line each. They are always shown.


@dataclass(frozen=True)
class Batch:
    """Consecutive draws of one chain."""

    positions: Array  # (draw, dim), unconstrained.
    stats: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # One value a draw, by ArviZ's names.


@runtime_checkable
class Sampler[State](Protocol):
    """A chain backend. One instance serves every chain, on several threads at once.

    All that changes lives in the `State`, which is made only of arrays. A sampler may also have
    `warm_up(chains: Chains, n: int)`, without which warm-up is `advance` with its draws dropped,
    and `report(states: list[State]) -> Report`.
    """

    def init(self, start: Array, rng: Generator) -> State:
        """The state of a chain at `start`, where the value is finite, and any gradient that it needs."""

    def advance(self, state: State, n: int, rng: Generator) -> Batch:
        """Make `n` draws, changing `state` in place. How a run is cut into calls must not matter."""


class Chains[State](Protocol):
    """All the chains of a run, as `warm_up` sees them."""

    states: list[State]

    def run(self, step: Callable[[State, int, Generator], object], n: int) -> object:
        """Take each chain `n` iterations on, in parallel, by calls of `step` that look like `advance`."""


@dataclass(frozen=True)
class Approximated:
    """Independent draws from a fitted approximation."""

    positions: Array  # (draw, dim), unconstrained.
    report: Report = field(default_factory=Report)
    extras: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # Such as an ELBO trace.


@runtime_checkable
class Approximation(Protocol):
    """A backend that fits a distribution to the target, draws from it, and judges the result itself."""

    def fit(self, draws: int, rng: Generator) -> Approximated: ...


@dataclass(frozen=True)
class Backend:
    """A light description of an algorithm. Nothing heavy is imported until `load` is called."""

    name: str
    summary: str
    options: type[Any]  # A dataclass in which every field has a default.
    load: Callable[[Target, Any], Sampler[Any] | Approximation]
    draws: int = 1000  # The defaults of a run, for each chain.
    warmup: int = 1000
    gradient: bool = True  # Without it, no gradient is compiled, and chains may start where there is none.
