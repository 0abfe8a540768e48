"""The data of each group, by the labels in one column.

A column is read once for all groups, and only if the model asks for it. What is read is plain arrays, so
a split pickles without the table, and without the columns that the model does not use.
"""

import re
import reprlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.grammar.errors import DataError
from bmod.grammar.source import Span

from .column import Coded, Column
from .dataset import DataSet, Values
from .sources import Sources, find
from .values import ValueColumn

Rows = NDArray[np.int64]

_NUMBER = re.compile(r"[-+\d., ]+([eE][-+]?\d+)?")


class Split:
    def __init__(self, sources: Sources, by: str) -> None:
        keys = {each: key for each in sources.sets if (key := find(each, by, None)) and len(key.shape) == 1}
        if not keys:
            sources.column(by)
            raise DataError(f"'{by}' must be a column, with the label of each row's group")
        for key in keys.values():
            key.refuse_missing(
                key.labels().codes == 0, "the groups are made by it, so each row needs a label"
            )
        main = max(keys.values(), key=lambda key: key.shape)
        self.name, self.labels = main.name, main.labels().labels
        if not self.labels:
            raise DataError(f"{main.origin} has no rows")
        self._sets = [_SplitSet(each, _rows_of(keys.get(each, main), self.labels)) for each in sources.sets]
        self.sizes = np.bincount(main.labels().codes)[1:]

    def sources(self, group: int) -> Sources:
        return Sources([_GroupSet(each, group) for each in self._sets])


def _rows_of(key: Column, labels: tuple[str, ...]) -> list[Rows]:
    """The rows of each label, and last those of any others."""
    own, codes = key.labels()
    place = {label: group for group, label in enumerate(labels)}
    groups = np.array([place.get(label, len(labels)) for label in own], np.int64)[codes - 1]
    ends = np.cumsum(np.bincount(groups, minlength=len(labels)))[: len(labels)]
    return np.split(np.argsort(groups, kind="stable"), ends)


def _header_of(source: DataSet) -> DataSet:
    """It matches names as `source` does, and has no cells."""
    if isinstance(source, Values):
        return Values(source.origin, dict.fromkeys(source.names))
    from .tables.table import Table

    return Table(source.origin, source.names, [].__getitem__)


def _row_numbers(column: Column) -> Rows:
    first, count = column.row(0), column.shape[0]
    if all(column.row(position) == first + position for position in range(count - 1, 0, -1 - count // 20)):
        return np.arange(first, first + count)
    return np.fromiter(map(column.row, range(count)), np.int64)


@dataclass
class _Cells:
    """A whole column."""

    shape: tuple[int, ...]
    rows: Rows | None  # The numbers by which the user knows them. None if they are not in a table.
    numbers: NDArray[np.float64]
    absent: NDArray[np.bool_]
    coded: Coded | None  # None for numbers that are unlikely to be labels.
    worded: set[int]  # The groups in which some cell is not a number.
    has_own_order: bool
    key: str


class _SplitSet:
    def __init__(self, source: DataSet, groups: list[Rows]) -> None:
        self.origin, self.groups, self.length = source.origin, groups, sum(map(len, groups))
        self.header = _header_of(source)
        self._source: DataSet | None = source
        self._cells: dict[str, _Cells | Column] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_source": None}

    def cells(self, name: str, span: Span | None) -> _Cells | Column:
        """A variable that does not have a value for each row is the same for all groups."""
        if name not in self._cells and self._source:
            column = self._source.column(name, span)
            is_split = column.in_table or column.shape[:1] == (self.length,)
            self._cells[name] = self._read(self._source, column) if is_split else column
        return self._cells[name]

    def _read(self, source: DataSet, column: Column) -> _Cells:
        count, is_text = column.shape[0], column.is_text
        numbers = np.full(column.shape, np.nan) if is_text else column.numbers()
        with np.errstate(invalid="ignore"):
            coded = column.labels() if is_text or not (numbers % 1 > 0).any() else None
        worded = set(range(len(self.groups)) if is_text else ())
        if is_text and coded and column.in_table and count == self.length:
            # One bad cell makes a whole column text, but must spoil only its own group.
            is_number = np.array([True, *(bool(_NUMBER.fullmatch(label)) for label in coded.labels)])
            for group, rows in enumerate(self.groups):
                if is_number[coded.codes[rows]].all():
                    own = source.gathered(rows, "").column(column.name, column.span)
                    if not own.is_text:
                        numbers[rows] = own.numbers()
                        worded.remove(group)
        rows_known = _row_numbers(column) if column.in_table and count else None
        absent = column.absent(numbers)
        return _Cells(
            column.shape, rows_known, numbers, absent, coded, worded, column.has_own_order, column.key
        )


class _GroupSet(DataSet):
    is_of_a_group = True

    def __init__(self, whole: _SplitSet, group: int) -> None:
        self.origin, self.names, self._whole, self._group = whole.origin, whole.header.names, whole, group

    def matching(self, name: str, taken: Collection[str] = ()) -> list[str]:
        return self._whole.header.matching(name, taken)

    def column(self, name: str, span: Span | None) -> Column:
        if isinstance(cells := self._whole.cells(name, span), Column):
            return cells
        is_split = cells.shape[0] == self._whole.length
        rows = self._whole.groups[self._group] if is_split else np.arange(cells.shape[0])
        return _GroupColumn(name, self.origin, span, cells, rows, self._group in cells.worded)


class _GroupColumn(ValueColumn):
    def __init__(
        self, name: str, origin: str, span: Span | None, cells: _Cells, rows: Rows, worded: bool
    ) -> None:
        super().__init__(name, cells.numbers[rows], origin, span)
        self._whole, self._rows, self.is_text = cells, rows, worded
        self.in_table, self.has_own_order, self.key = cells.rows is not None, cells.has_own_order, cells.key

    def numbers(self) -> NDArray[np.float64]:
        if self.is_text:
            texts, places = self._distinct()
            position = int(np.array([not _NUMBER.fullmatch(text or "0") for text in texts])[places].argmax())
            raise self.fault(position, f"is {reprlib.repr(texts[places[position]])}, not a number")
        return super().numbers()

    def absent(self, numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
        return self._whole.absent[self._rows]

    def where(self, position: int) -> str:
        return f"row {self.row(position)}, column '{self.name}' of {self.origin}"

    def row(self, position: int) -> int:
        row = self._rows[super().row(position) - 1]
        return int(row + 1 if self._whole.rows is None else self._whole.rows[row])

    def _distinct(self) -> tuple[list[str], NDArray[Any]]:
        if not (coded := self._whole.coded):
            return super()._distinct()
        codes, places = np.unique(coded.codes[self._rows].ravel(), return_inverse=True)
        return [coded.labels[code - 1] if code else "" for code in codes.tolist()], places

    def _as_numbers(self, labels: list[str]) -> list[float]:
        texts, places = self._distinct()
        numbers = dict(zip(np.array(texts, object)[places], np.ravel(self._cells), strict=True))
        return [numbers[label] if label in numbers else float(label) for label in labels]
