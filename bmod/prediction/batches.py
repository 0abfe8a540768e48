"""One outcome, measured on new rows a batch at a time."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from bmod.compiler.observations import LEVELS, Measure, OnNewRows, Outcome, Pooling
from bmod.grammar.errors import CompileError, DataError, EvaluationError

from .kept_model import Arrays, KeptModel
from .layout import Layout
from .reading import Array, Reader, Rows

Window = Callable[[slice], Array]

_IN_THE_BATCH = re.compile(r"element \[1\] of |(?<=\w)\[1\](?=')|, where \w+ is 1$")


class RowError(EvaluationError):
    """The model fails on one row, which is the last of the arguments."""

    def __init__(self, error: EvaluationError, row: int) -> None:
        super().__init__(_IN_THE_BATCH.sub("", error.message), error.span, error.hint)
        self.args, self.row = (error, row), row


@dataclass(frozen=True, eq=False)
class Measurer:
    """It pickles as its fields alone, so a worker compiles for itself."""

    model: KeptModel
    outcome: str
    measures: tuple[Measure, ...]
    draws: Arrays
    chosen: Array  # The positions of those to use, which may repeat.
    room: Mapping[str, int] = field(default_factory=dict)  # For a batch's new labels, by their count.
    levels: Array = field(default_factory=lambda: np.empty((0, 1)))  # Of each draw's "spread".
    pooling: Pooling | None = None
    others: tuple[str, ...] = ()  # Outcomes of the same rows that are drawn with it.

    def __reduce__(self) -> tuple[Any, ...]:
        return Measurer, tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.model, self.model.observations.outcomes[self.outcome])

    @cached_property
    def needs(self) -> list[str]:
        return [symbol.name for symbol in self._compiled.needs]

    @property
    def only_for_the_score(self) -> set[str]:
        """Those of its `needs` that nothing but the log density depends on."""
        return self._compiled.only_for_the_score

    def __call__(self, rows: Rows, rng: np.random.Generator, in_all: int) -> dict[str, Array]:
        """It raises a `RowError` for the first row on which the model fails.

        `in_all` is about how many rows it will be called for, in this batch and the others.
        """
        try:
            return self._run(rows, rng, in_all)
        except EvaluationError as error:
            if rows.count == 1:
                raise RowError(error, 0) from None
            half = rows.count // 2
            for start, part in ((0, rows[:half]), (half, rows[half:])):
                try:
                    self(part, rng, in_all)
                except RowError as inner:
                    raise RowError(inner.args[0], start + inner.row) from None
            raise

    def _run(self, rows: Rows, rng: np.random.Generator, in_all: int) -> dict[str, Array]:
        layout, compiled = self.layout, self._compiled
        batch = {name: np.moveaxis(each, 0, layout.row_axis(name) or 0) for name, each in rows.values.items()}
        batch |= {name: self._grown[name].copy() for name in self.needs if name not in batch}
        for count in self.room:
            old = int(self.model.arrays[count])
            coded = [name for name in batch if layout.recipes[name].count == count]
            codes = [batch[name].ravel() for name in coded if name in rows.values]
            codes += [each.ravel() for name, each in rows.by_label.items() if name in coded]
            new = np.unique(np.concatenate([[], *(each[each > old] for each in codes)])).astype(int)
            for name, values in rows.by_label.items():
                if layout.recipes[name].by[0].count == count:
                    batch[name][old : old + len(new)] = values[new - old - 1]
            for name in coded:
                batch[name] = np.where(
                    batch[name] > old, old + 1 + np.searchsorted(new, batch[name]), batch[name]
                )
        inputs = compiled.inputs(rows.count, batch)
        draws = len(self.chosen)
        return compiled.evaluation.run(
            draws, self._given, rng, inputs, in_all=draws * in_all / max(rows.count, 1)
        )

    @cached_property
    def _grown(self) -> Arrays:
        """The fit's data with room for new labels, which start as copies of the last old one."""
        layout, arrays = self.layout, dict(self.model.arrays)
        more = {size: room for count, room in self.room.items() for size in layout.counts[count]}
        for name, sizes in layout.sizes.items():
            if name in more:
                arrays[name] = arrays[name] + more[name]
            elif not more.keys().isdisjoint(sizes):
                arrays[name] = np.pad(arrays[name], [(0, more.get(size, 0)) for size in sizes], "edge")
                if layout.recipes[name].kind == "positions":
                    arrays[name] = np.arange(1, len(arrays[name]) + 1)
        return arrays

    @cached_property
    def _compiled(self) -> OnNewRows:
        observations = self.model.observations
        growth = self.layout.growth({count: int(self.model.arrays[count]) for count in self.room})
        outcome, *others = (observations.outcomes[name] for name in (self.outcome, *self.others))
        return observations.on_new_rows(
            outcome, self.measures, self._grown, growth, self.levels.shape[1], self.pooling, others
        )

    @cached_property
    def _given(self) -> Arrays:
        evaluation = self._compiled.evaluation
        given = {name: each[self.chosen] for name, each in self.draws.items() if name in evaluation.given}
        return evaluation.bind({**given, LEVELS: self.levels})


def window(model: KeptModel, outcome: Outcome, draws: Arrays, count: int) -> Window | None:
    """The log density of some rows of the fit, taken as new rows. None if that would not be the same."""
    measurer = Measurer(model, outcome.name, ("log_density",), draws, np.arange(count))
    try:
        if measurer.layout.is_latent or outcome.subject.type.rank > 1:
            return None
        rows = Reader(measurer.layout, model.sources).read(measurer.needs, measurer.layout.made_from)
    except CompileError, DataError:
        return None

    def measure(some: slice) -> Array:
        values = measurer(rows[some], np.random.default_rng(0), rows.count)["log_density"]
        values[:, rows[some].lacking(measurer.needs)] = np.nan
        return values

    return measure
