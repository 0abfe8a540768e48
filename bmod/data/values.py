"""A value from JSON or a mapping as a column: a number, nested lists, or an array."""

import math
import reprlib
from collections import Counter
from collections.abc import Hashable, Mapping
from decimal import Decimal
from functools import cached_property
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.compiler.dates import AS_A_NUMBER, days_of
from bmod.elements import element_name
from bmod.grammar.errors import DataError
from bmod.grammar.source import Span

from .column import Column

_DEEPEST = 32
_NOT_FINITE = {sign + word for sign in ("", "+", "-") for word in ("nan", "inf", "infinity")}
_LISTS = {list, tuple, range}
_PLAIN_NUMBERS = {float, int, bool}

Shape = tuple[int, ...]


class ValueColumn(Column):
    def __init__(self, name: str, value: object, origin: str, span: Span | None) -> None:
        self.name, self.origin, self.span = name, origin, span
        self._cells: list[Any] | NDArray[Any]
        if hasattr(value, "__array__") and not np.ma.is_masked(value):
            array = np.asarray(value)
            if array.dtype.kind in "biuf":
                self._cells, self._shape = array.ravel(), array.shape
                return
        self._cells, self._shape = self._flatten(value)

    @property
    def shape(self) -> Shape:
        return self._shape

    @cached_property
    def is_text(self) -> bool:
        return isinstance(self._cells, list) and any(
            cell is not None and not _is_number(cell)
            for cell in (self._cells if set(map(type, self._cells)) - _PLAIN_NUMBERS else ())
        )

    def numbers(self) -> NDArray[np.float64]:
        cells = self._cells
        if isinstance(cells, list) and set(map(type, cells)) - _PLAIN_NUMBERS:
            cells = [
                cell if type(cell) in _PLAIN_NUMBERS else self._real(cell, position)
                for position, cell in enumerate(cells)
            ]
        try:
            return np.array(cells, np.float64).reshape(self.shape)
        except OverflowError:
            position = next(position for position, cell in enumerate(cells) if 2**1023 < abs(cell) < math.inf)
            raise self.fault(position, "is too large for a real number") from None

    def where(self, position: int) -> str:
        return f"{element_name(self.name, self.shape, position)} in {self.origin}"

    def row(self, position: int) -> int:
        return position // math.prod(self.shape[1:]) + 1

    def absent(self, numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Only null is: as in Stan, NaN is a value."""
        absent = np.isnan(numbers)
        if isinstance(self._cells, list) and absent.any():
            return np.reshape([cell is None for cell in self._cells], self.shape)
        return np.zeros_like(absent)

    def _distinct(self) -> tuple[list[str], NDArray[Any]]:
        if isinstance(self._cells, np.ndarray):
            distinct, places = np.unique(self._cells, return_inverse=True)
            return list(map(_spelled, distinct.tolist())), places
        if odd := {kind for kind in set(map(type, self._cells)) if not issubclass(kind, Hashable)}:
            position = next(position for position, cell in enumerate(self._cells) if type(cell) in odd)
            raise self.fault(position, f"is {describe(self._cells[position])}, not a label")
        place_of = {cell: place for place, cell in enumerate(dict.fromkeys(self._cells))}
        places = np.fromiter(map(place_of.__getitem__, self._cells), np.intp, len(self._cells))
        return list(map(_spelled, place_of)), places

    def _as_numbers(self, labels: list[str]) -> list[float]:
        return [float({"FALSE": "0", "TRUE": "1"}.get(label, label)) for label in labels]

    def _flatten(self, value: object) -> tuple[list[Any], Shape]:
        """Open nested lists a level at a time, so that the loops over elements stay in C."""
        items: list[Any] = [value]
        shape: Shape = ()
        while True:
            kinds = set(map(type, items))
            if any(hasattr(kind, "__array__") for kind in kinds):
                items = list(map(_as_python, items))
                kinds = set(map(type, items))
            if not kinds & _LISTS:
                return items, shape
            if len(shape) > _DEEPEST:  # Also ends a list that holds itself.
                raise DataError(f"{self.name} in {self.origin} is nested too deeply", self.span)
            if kinds - _LISTS or len(set(map(len, items))) > 1:
                raise self._uneven(items, shape)
            shape += (len(items[0]),)
            items = list(chain.from_iterable(items))

    def _uneven(self, items: list[Any], shape: Shape) -> DataError:
        lengths = [len(item) if type(item) in _LISTS else None for item in items]
        usual = lengths.index(Counter(lengths).most_common(1)[0][0])
        odd = next(position for position, length in enumerate(lengths) if length != lengths[usual])
        return DataError(
            f"{element_name(self.name, shape, odd)} in {self.origin} is {describe(items[odd])}, "
            f"but {element_name(self.name, shape, usual)} is {describe(items[usual])}",
            self.span,
            hint="all rows of one variable must have the same length",
        )

    def _real(self, cell: Any, position: int) -> float:
        if cell is None:
            return math.nan
        if _is_number(cell):
            return float(cell)
        if isinstance(cell, str) and not cell.isdigit() and days_of(cell) is not None:
            hint = AS_A_NUMBER
        elif isinstance(cell, str):
            hint = 'write numbers without quotes; only "NaN" and "Inf" may be text'
        else:
            hint = "give a number, or nested lists of numbers"
        raise self.fault(position, f"is {describe(cell)}, not a number", hint)


def _is_number(cell: Any) -> bool:
    return isinstance(cell, Real | Decimal) or (isinstance(cell, str) and cell.lower() in _NOT_FINITE)


def _spelled(cell: Any) -> str:
    if cell is None or cell != cell:
        return ""
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _as_python(item: Any) -> Any:
    if not hasattr(item, "__array__"):
        return item
    array = np.asanyarray(item)
    # Dates would pass for whole numbers.
    return (array.astype(str) if array.dtype.kind in "mM" else array).tolist()


def describe(item: Any) -> str:
    if type(item) in _LISTS:
        return f"a list of {len(item)}"
    if item is None:
        return "null"
    if isinstance(item, Mapping):
        return "an object with names"
    return f"the text {reprlib.repr(item)}" if isinstance(item, str) else reprlib.repr(item)
