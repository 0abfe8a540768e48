"""What is kept of each draw. Positions become the caller's variables as soon as they are drawn."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bmod.grammar.errors import BmodError
from bmod.plugins import Array

Arrays = Mapping[str, NDArray[Any]]

NO_INTEGER = np.iinfo(np.int64).min  # Stands for NaN.


class Generated(Protocol):
    @property
    def values(self) -> Mapping[str, Array]:
        """Each is (draw, *shape), and NaN where it failed."""

    @property
    def failures(self) -> int: ...

    @property
    def first_failure(self) -> BmodError | None: ...

    @property
    def fatal(self) -> bool:
        """Whether that failure is a fault in the model, and more than a rejection."""


class Outputs(Protocol):
    """Turns positions into variables, on any thread."""

    @property
    def kept(self) -> Mapping[str, tuple[tuple[int, ...], type]]:
        """The shape of each variable, and whether it is of `int` or `float`."""

    @property
    def width(self) -> int:
        """The values that it works out for each draw, whether kept or not."""

    def generate(self, positions: Array, rng: Generator) -> Generated: ...

    def cancel(self) -> None: ...


class _Unchanged(NamedTuple):
    values: Mapping[str, Array]
    failures: int = 0
    first_failure: BmodError | None = None
    fatal: bool = False


class Positions:
    """The outputs of a caller who wants the unconstrained draws themselves."""

    NAME = "positions"

    def __init__(self, dim: int) -> None:
        self.kept, self.width = {self.NAME: ((dim,), float)}, dim

    def generate(self, positions: Array, rng: Generator) -> Generated:
        return _Unchanged({self.NAME: positions})

    def cancel(self) -> None:
        pass


@dataclass
class Tally:
    """What one chain's draws have shown beyond the values that are kept."""

    extremes: Array  # (2, dim): the least and the greatest of each unconstrained coordinate.
    failures: int = 0  # Draws in which the outputs failed.
    first_failure: str = ""  # A fatal one goes before a rejection.
    fatal: bool = False

    @staticmethod
    def empty(dim: int) -> Tally:
        return Tally(np.repeat([[np.inf], [-np.inf]], dim, axis=1))

    def generate(self, outputs: Outputs, positions: Array, rng: Generator) -> dict[str, NDArray[Any]]:
        generated, (least, greatest) = outputs.generate(positions, rng), self.extremes
        np.minimum(least, positions.min(axis=0), out=least)
        np.maximum(greatest, positions.max(axis=0), out=greatest)
        if (first := generated.first_failure) and (not self.failures or generated.fatal > self.fatal):
            brief = f"{first.span}: {first.message}" if first.span else first.message
            self.first_failure, self.fatal = str(first) if generated.fatal else brief, generated.fatal
        self.failures += generated.failures
        return {name: generated.values[name] for name in outputs.kept}


@dataclass
class Record:
    """Room for the draws of all chains, each array (chain, draw, *shape). A chain fills its own rows."""

    chains: int
    values: dict[str, NDArray[Any]]
    stats: dict[str, NDArray[Any]] = field(default_factory=dict)
    room: int = 0

    @staticmethod
    def empty(chains: int, outputs: Outputs) -> Record:
        kept = outputs.kept.items()
        return Record(chains, {name: np.empty((chains, 0, *shape), kind) for name, (shape, kind) in kept})

    def reserve(self, draws: int) -> None:
        """One array at a time, so that there is never a second copy of them all."""
        if draws <= self.room:
            return
        for arrays in (self.values, self.stats):
            for name in arrays:
                larger = np.empty((self.chains, draws, *arrays[name].shape[2:]), arrays[name].dtype)
                larger[:, : self.room] = arrays[name]
                arrays[name] = larger
        self.room = draws

    def put(self, chain: int, first: int, values: Arrays, stats: Arrays) -> None:
        for name, new in stats.items():
            if name not in self.stats:
                self.stats.setdefault(name, np.empty((self.chains, self.room, *new.shape[1:]), new.dtype))
            self.stats[name][chain, first : first + len(new)] = new
        for name, new in values.items():
            array = self.values[name]
            if array.dtype.kind == "i" and new.dtype.kind == "f" and (failed := np.isnan(new)).any():
                new = np.where(failed, NO_INTEGER, new)
            array[chain, first : first + len(new)] = new

    def take_over(self, values: dict[str, NDArray[Any]], stats: dict[str, NDArray[Any]]) -> None:
        """Copies in the first draws of every chain, and lets go of each array as it does."""
        for name in list(values):
            for chain, own in enumerate(values.pop(name)):
                self.put(chain, 0, {name: own}, {})
        for name in list(stats):
            for chain, own in enumerate(stats.pop(name)):
                self.put(chain, 0, {}, {name: own})

    def rows(self, where: Any) -> tuple[dict[str, NDArray[Any]], dict[str, NDArray[Any]]]:
        """Views of the values and of the statistics. Other threads may be adding to both."""
        values, stats = (
            {name: array[where] for name, array in arrays.copy().items()}
            for arrays in (self.values, self.stats)
        )
        return values, stats


def with_nan(values: NDArray[Any]) -> NDArray[Any]:
    """Integers that failed in some draw become reals."""
    if values.dtype.kind != "i" or values.min(initial=0) > NO_INTEGER:
        return values
    return np.where(values == NO_INTEGER, np.nan, values)
