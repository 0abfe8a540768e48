"""The columns that a model read, kept among a fit's arrays so that the model can read them again."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.grammar.source import Span

from .column import Coded, Column
from .dataset import DataSet

Arrays = Mapping[str, NDArray[Any]]
Labels = Mapping[str, tuple[str, ...]]


def store(columns: Mapping[str, Column], labelled: Collection[str], arrays: Arrays) -> tuple[Arrays, Labels]:
    """What must be added to a program's `arrays`, and its labels. No variable's name has these endings."""
    added, labels = store_headers(columns)
    for name, column in columns.items():
        if column.is_text or name in labelled:
            key = f"{name}.text" if column.is_text else f"{name}.codes"
            labels[key], added[key] = column.labels()
        if column.key:
            labels[f"{name}.key"], added[f"{name}.key"] = (column.key,), np.array(1)
        if not column.is_text:
            numbers = column.numbers()
            if name not in arrays or not np.array_equal(numbers, arrays[name], equal_nan=True):
                added[f"{name}.numbers"] = numbers
    return added, labels


def store_headers(
    columns: Mapping[str, Column],
) -> tuple[dict[str, NDArray[Any]], dict[str, tuple[str, ...]]]:
    """So that the columns of a matrix of new rows can be matched by their names."""
    labels = {f"{name}.headers": column.headers for name, column in columns.items() if column.headers}
    return dict.fromkeys(labels, np.array(1)), labels


class Stored(DataSet):
    """The inverse of `store`."""

    origin = "the fit's data"

    def __init__(self, arrays: Arrays, labels: Labels, names: Mapping[str, str]) -> None:
        """`names` has the model's name for each header."""
        self._arrays, self._labels = arrays, labels
        self._own = {
            header: name
            for header, name in names.items()
            if not arrays.keys().isdisjoint((name, f"{name}.numbers", f"{name}.text"))
        }
        self.names = list(self._own)

    def column(self, name: str, span: Span | None) -> Column:
        own, arrays = self._own[name], self._arrays
        keys = (key for key in (f"{own}.text", f"{own}.codes", own) if key in self._labels)
        coded = next((Coded(self._labels[key], arrays[key]) for key in keys), None)
        is_text = f"{own}.text" in arrays or own in self._labels
        numbers = None if is_text else arrays.get(f"{own}.numbers", arrays.get(own))
        column = _StoredColumn(name, span, numbers, coded)
        (column.key,) = self._labels.get(f"{own}.key", ("",))
        column.headers = self._labels.get(f"{own}.headers", ())
        return column


class _StoredColumn(Column):
    origin, has_own_order = Stored.origin, True

    def __init__(
        self, name: str, span: Span | None, numbers: NDArray[Any] | None, coded: Coded | None
    ) -> None:
        self.name, self.span, self._numbers, self._coded = name, span, numbers, coded

    @property
    def shape(self) -> tuple[int, ...]:
        return self._coded.codes.shape if self._coded else self.numbers().shape

    @property
    def is_text(self) -> bool:
        return self._numbers is None

    def numbers(self) -> NDArray[np.float64]:
        if self._numbers is None:
            raise self.fault(0, "is text, not a number")
        return np.asarray(self._numbers, np.float64)

    def where(self, position: int) -> str:
        return f"row {self.row(position)}, column '{self.name}' of {self.origin}"

    def row(self, position: int) -> int:
        return position // int(np.prod(self.shape[1:])) + 1

    def _distinct(self) -> tuple[list[str], NDArray[Any]]:
        if not self._coded:
            raise self.fault(0, "has no labels")
        return ["", *self._coded.labels], self._coded.codes.ravel()

    def _as_numbers(self, labels: list[str]) -> list[float]:
        return list(map(float, labels))
