"""New rows, read as the fit's own data was."""

import math
import warnings
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache, reduce
from itertools import chain
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod import BmodWarning
from bmod.compiler.elaboration.recipes import Recipe
from bmod.data import Column, Sources, joined
from bmod.data.arrays import whole
from bmod.data.binding import find_column
from bmod.data.column import listed
from bmod.data.sources import merged
from bmod.grammar.errors import DataError

from .layout import Layout
from .levels import as_number, as_numbers

Array = NDArray[Any]

_FILL_IN = "fill it in or remove the row"


@dataclass
class Rows:
    """The values of some rows, which are always the first axis. A new label has a code past the old ones."""

    count: int
    values: dict[str, Array] = field(default_factory=dict)
    gaps: dict[str, Array] = field(default_factory=dict)  # There a value only stands in, to pass the checks.
    by_label: dict[str, Array] = field(default_factory=dict)  # Of the new labels only.

    def __getitem__(self, rows: slice | Array) -> Rows:
        count = len(range(self.count)[rows]) if isinstance(rows, slice) else len(rows)
        values, gaps = ({name: each[rows] for name, each in own.items()} for own in (self.values, self.gaps))
        return Rows(count, values, gaps, self.by_label)

    def lacking(self, names: Collection[str]) -> Array:
        return reduce(
            or_, (each for name, each in self.gaps.items() if name in names), np.zeros(self.count, bool)
        )


class Reader:
    def __init__(self, layout: Layout, sources: Sources) -> None:
        self._layout, self._arrays = layout, layout.model.arrays
        recipes = [key for recipe in layout.recipes.values() for key in (recipe, *recipe.by) if key.column]
        self._headers = {each.column for each in recipes}
        self.sources = joined(
            sources, {each.column for each in recipes if each.kind == "codes"}, self._headers
        )
        self.column, self.codes = cache(self._column), cache(self._codes)
        # For each count of labels, the new ones with their codes.
        self.new_labels: dict[str, dict[str, int]] = defaultdict(dict)

    def has(self, name: str) -> bool:
        recipe = self._layout.recipes.get(name)
        return bool(recipe and recipe.column and self.column(recipe.column))

    def find_new_labels(self) -> None:
        layout = self._layout
        for name, recipe in layout.recipes.items():
            is_predictor = layout.symbols[name] is not layout.outcome.subject
            is_by_row = recipe.by or layout.row_axis(name) is not None
            if recipe.count and is_predictor and is_by_row and self.has(name):
                self.codes(recipe)

    def read(self, names: Collection[str], may_lack: Collection[str]) -> Rows:
        """A gap is a fault, unless it is in one of the `may_lack` variables."""
        layout = self._layout
        by_row = [name for name in names if layout.row_axis(name) is not None]
        if missing := [name for name in by_row if not self.has(name)]:
            headers = [layout.recipes[name].column for name in missing]
            error = self.sources.missing(headers, layout.symbols[missing[0]].span, self._headers)
            if layout.recipes[missing[0]].count:
                hint = f"{error.hint}; for any new {headers[0]}, give a label that the fit has not seen"
                error = type(error)(error.message, error.span, hint)
            raise error
        if not (rows := Rows(self._count(by_row))).count:
            raise DataError(f"{' and '.join(each.origin for each in self.sources.sets)} has no rows")
        for name in names:
            if name in by_row:
                rows.values[name], rows.gaps[name] = self._by_row(name, rows.count, name not in may_lack)
            elif layout.recipes[name].by:
                rows.by_label[name] = self._by_label(name, rows.count)
        return rows

    def where(self, row: int, names: Collection[str]) -> str:
        """What the user calls a row of those variables."""
        for column in (self._required(self._layout.recipes[name]) for name in names):
            if column.shape:
                return f"row {column.row(row * math.prod(column.shape[1:]))} of {column.origin}"
        return "the new data"

    def warn_of_ignored(self) -> None:
        """For what is given anew, but does not go by row."""
        layout = self._layout
        sizes = {size for own in layout.sizes.values() for size in own} | {*layout.counts}
        likelihood = layout.model.observations.likelihood
        sites = chain(layout.outcome.all_sites, *likelihood.priors.values())
        used = likelihood.behind(site.term for site in sites)  # The rest may have rows of another outcome.
        for name, recipe in layout.recipes.items():
            is_fixed = layout.row_axis(name) is None and not recipe.by and recipe.kind == "numbers"
            if is_fixed and name not in sizes and layout.symbols[name] in used and self.has(name):
                given, old = self._required(recipe).numbers(), self._arrays[name]
                if not (np.all(given == old) if not old.ndim else np.array_equal(given, old)):
                    message = (
                        f"'{recipe.column}' does not go by row, so it keeps the value that it had in the fit."
                    )
                    warnings.warn(message, BmodWarning, stacklevel=2)

    def _column(self, header: str) -> Column | None:
        symbol = self._layout.symbols.get(header)
        if symbol and (found := find_column(self.sources, symbol, self._headers)):
            return merged([*found.values()])
        is_there = any(each.matching(header, self._headers) for each in self.sources.sets)
        return self.sources.column(header, None, self._headers) if is_there else None

    def _required(self, recipe: Recipe) -> Column:
        if not (column := self.column(recipe.column)):
            raise self.sources.missing([recipe.column], None, self._headers)
        return column

    def _count(self, names: list[str]) -> int:
        """Where the model needs no column, any tells the number of rows."""
        for name in names:
            if shape := self._required(self._layout.recipes[name]).shape:
                return shape[min(self._layout.row_axis(name) or 0, len(shape) - 1)]
        shapes = (source.column(name, None).shape for source in self.sources.sets for name in source.names)
        return next((shape[0] for shape in shapes if shape), 1)

    def _by_row(self, name: str, count: int, is_needed: bool) -> tuple[Array, Array]:
        recipe, axis = self._layout.recipes[name], self._layout.row_axis(name) or 0
        column, old = self._required(recipe), np.moveaxis(self._arrays[name], axis, 0)
        values = _in_order(self._cells(recipe), column, self._layout.model.labels.get(f"{name}.headers", ()))
        absent = np.isnan(values)
        if is_needed:
            column.refuse_missing(absent, _FILL_IN)
        values = np.where(absent, np.nanmin(old) if absent.any() else 0, values)
        values = whole(column, values) if old.dtype.kind == "i" else values
        wanted = (*old.shape[1:][:axis], count, *old.shape[1:][axis:])
        if values.shape != wanted and (values.ndim or old.ndim > 1):
            raise DataError(
                f"'{column.name}' in {column.origin} has the sizes {list(values.shape)}, not {list(wanted)}",
                column.span,
                f"there are {count:,} new rows, and each must be like a row of the fit",
            )
        values, absent = (np.moveaxis(np.broadcast_to(each, wanted), axis, 0) for each in (values, absent))
        return values, np.asarray(absent.any(axis=tuple(range(1, absent.ndim))))

    def _cells(self, recipe: Recipe) -> Array:
        """As reals, with NaN for a gap."""
        column = self._required(recipe)
        if recipe.kind == "codes":
            return self.codes(recipe)
        if recipe.kind == "days":
            return column.days()
        if recipe.labels and column.is_text:
            return np.array([np.nan, 0, 1])[column.labels(recipe.labels).codes]
        if recipe.labels and (others := ~np.isin(np.nan_to_num(column.numbers()), (0, 1))).any():
            hint = f"write {recipe.labels[0]} or {recipe.labels[1]}, for which 0 and 1 may stand"
            raise column.fault(int(others.argmax()), "is not a level", hint)
        return column.numbers()

    def _codes(self, recipe: Recipe) -> Array:
        column, new = self._required(recipe), self.new_labels[recipe.count]
        if recipe.labels:
            labels, codes = column.labels(None if recipe.count else recipe.labels)
            known: dict[object, int] = {key: code for code, key in enumerate(as_numbers(recipe.labels), 1)}
            known |= {label: code for code, label in enumerate(recipe.labels, 1)}
            old = len(recipe.labels)
            own: list[float | None] = [known.get(label) or known.get(as_number(label)) for label in labels]
        else:  # The numbers themselves are the codes.
            distinct, places = np.unique(column.numbers(), return_inverse=True)
            labels, codes = tuple(f"{each:.15g}" for each in distinct), places.reshape(column.shape) + 1
            old = int(self._arrays[recipe.count])
            own = [None if each > old and each.is_integer() else each for each in distinct.tolist()]
        used = np.bincount(codes.ravel(), minlength=len(own) + 1)[1:]
        for place, label in enumerate(labels):
            if own[place] is None and used[place]:
                own[place] = new.setdefault(label, old + len(new) + 1)
        return np.asarray(np.array([None, *own], float)[codes])

    def _by_label(self, name: str, count: int) -> Array:
        """A value for each new label, from the rows that have it."""
        recipe, old = self._layout.recipes[name], self._arrays[name]
        key, *others = recipe.by
        new = self.new_labels[key.count]
        if others or self._layout.sizes[name][0] not in self._layout.counts[key.count]:
            message = f"new labels cannot be predicted: '{recipe.column}' has a value for each pair"
            raise DataError(message, self._layout.symbols[name].span)
        column, values = self._required(recipe), self._cells(recipe)
        if not column.in_table and not key.labels and values.shape[:1] != (count,):
            codes = np.arange(1.0, len(values) + 1)  # As in Stan, a value for each number.
            codes[len(old) :] = [new.get(str(k), np.nan) for k in range(len(old) + 1, len(values) + 1)]
        else:
            codes = np.broadcast_to(self.codes(key), count)
            values = values if values.ndim else np.broadcast_to(values, count)
        if values.shape != (len(codes), *old.shape[1:]) or not np.isin([*new.values()], codes).all():
            message = (
                f"'{column.name}' in {column.origin} must have a value for each row, or each {key.column}"
            )
            raise DataError(message, column.span)
        rows = np.flatnonzero(codes > len(old))
        result, places = np.empty((len(new), *old.shape[1:])), codes[rows].astype(int) - len(old) - 1
        result[places] = values[rows]
        is_new = np.expand_dims(codes > len(old), tuple(range(1, values.ndim)))
        column.refuse_missing(np.isnan(values) & is_new, f"a new {key.column} needs one")
        if len(differ := np.flatnonzero(result[places] != values[rows])):
            width = values.size // len(values)
            hint = f"'{column.name}' must be constant within each {key.column}"
            raise column.fault(
                int(rows[differ[0] // width]) * width, f"differs from a later row of its {key.column}", hint
            )
        return result


def _in_order(values: Array, column: Column, headers: tuple[str, ...]) -> Array:
    """A matrix whose columns have names, and had `headers` in the fit."""
    if not (headers and column.headers) or column.headers == headers:
        return values
    if sorted(column.headers) != sorted(set(headers)):
        raise DataError(
            f"'{column.name}' in {column.origin} has the columns {listed(column.headers)}, "
            f"but in the fit it had {listed(headers)}",
            column.span,
            "give it the same columns; or, to take them as they stand, give an array",
        )
    return values[:, [*map(column.headers.index, headers)]]
