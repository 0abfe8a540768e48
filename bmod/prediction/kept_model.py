"""A model with its data, as a fit keeps them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, partial
from typing import Any

from numpy.typing import NDArray

from bmod.analysis import Analysed, outline_of, restore, stored_columns
from bmod.compiler.checking.typed import Declaration
from bmod.compiler.observations import Evaluation, Observations, Outcome
from bmod.data import Bound, Sources
from bmod.data.stored import Stored
from bmod.data.usage import Usage
from bmod.elements import Axes
from bmod.grammar.errors import BmodError, did_you_mean
from bmod.grammar.source import Source

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class KeptModel:
    """It pickles as its fields alone, so a worker compiles for itself."""

    source: Source
    arrays: Arrays
    axes: Mapping[str, Axes]
    labels: Mapping[str, tuple[str, ...]]
    seed: int  # Of the random functions in the transformed data block.
    summing: bool = True  # Whether the discrete unknowns of the short form are summed out.

    def __reduce__(self) -> tuple[Any, ...]:
        return KeptModel, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def analysed(self) -> Analysed:
        return restore(self.source, self.arrays, self.axes, self.labels, self.summing)

    @cached_property
    def drawable(self) -> KeptModel:
        """With any discrete unknowns as parameters."""
        nodes = self.analysed.program.generated_quantities
        if self.analysed.recipes is None or not any(
            isinstance(n, Declaration) and n.symbol.type.is_int for n in nodes
        ):
            return self
        bound = replace(self, summing=False).analysed.data
        assert isinstance(bound, Bound)
        return KeptModel(self.source, bound.arrays, bound.axes, bound.labels, self.seed, summing=False)

    @cached_property
    def observations(self) -> Observations:
        return Observations(self.analysed.program, self.seed)

    def outcome(self, name: str) -> Outcome:
        if name not in (outcomes := self.observations.outcomes):
            raise BmodError(f"the model has no outcome {name!r}", hint=did_you_mean(name, outcomes))
        return outcomes[name]

    @cached_property
    def prior(self) -> Callable[[bool], Evaluation]:
        """With or without the outcomes."""
        return cache(partial(self.observations.prior, self.arrays))

    @cached_property
    def usage(self) -> Usage:
        return Usage(self.analysed.program)

    @cached_property
    def sources(self) -> Sources:
        """The data as its columns."""
        if self.analysed.recipes is not None:
            return stored_columns(outline_of(self.source), self.arrays, self.labels)
        return Sources(Stored(self.arrays, self.labels, {name: name for name in self.arrays}))
