"""A model with its data, as a fit keeps them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from bmod.analysis import Analysed, outline_of, restore, stored_columns
from bmod.compiler.observations import Observations
from bmod.data import Sources
from bmod.data.stored import Stored
from bmod.elements import Axes
from bmod.grammar.source import Source

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Subject:
    """It pickles as its fields alone, so a worker compiles for itself."""

    source: Source
    arrays: Arrays
    axes: Mapping[str, Axes]
    labels: Mapping[str, tuple[str, ...]]
    seed: int  # Of the random functions in the transformed data block.

    def __reduce__(self) -> tuple[Any, ...]:
        return Subject, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def analysed(self) -> Analysed:
        return restore(self.source, self.arrays, self.axes, self.labels)

    @cached_property
    def observations(self) -> Observations:
        return Observations(self.analysed.program, self.seed)

    @cached_property
    def sources(self) -> Sources:
        """The data as its columns."""
        if self.analysed.recipes is not None:
            return stored_columns(outline_of(self.source), self.arrays, self.labels)
        return Sources(Stored(self.arrays, self.labels, {name: name for name in self.arrays}))
