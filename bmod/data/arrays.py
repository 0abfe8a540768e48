"""Turning one value, as a user gives it, into an array of a declared type."""

import math
import reprlib
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.compiler.checking.typed import Symbol
from bmod.elements import element_name
from bmod.grammar.errors import DataError

_INT_LIMIT = 2**53  # Every whole number below this is exact as a float.
_NOT_FINITE = {sign + word for sign in ("", "+", "-") for word in ("nan", "inf", "infinity")}
_LISTS = {list, tuple, range}
_PLAIN_NUMBERS = {float, int, bool}

Shape = tuple[int, ...]


def to_array(value: object, symbol: Symbol, origin: str) -> NDArray[Any]:
    """A fresh int64 or float64 array with the symbol's rank. Its sizes are for the compiler to check."""
    return _Conversion(symbol, origin).convert(value)


class _Conversion:
    def __init__(self, symbol: Symbol, origin: str) -> None:
        self.symbol, self.origin = symbol, origin

    def convert(self, value: object) -> NDArray[Any]:
        if hasattr(value, "__array__") and not np.ma.is_masked(value):
            array = np.asarray(value)
            if array.dtype.kind in "biuf":
                self.check_rank(array.shape)
                return self.typed(np.array(array, np.float64, order="C"))
        items, shape = self.flatten(value)
        reals = self.reals(items, shape)
        self.check_rank(shape)
        return self.typed(reals.reshape(shape))

    def flatten(self, value: object) -> tuple[list[Any], Shape]:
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
            if len(shape) > self.symbol.type.rank + 8:  # Also ends a list that holds itself.
                raise self.fault((), 0, "is nested too deeply")
            if kinds - _LISTS or len(set(map(len, items))) > 1:
                raise self.uneven(items, shape)
            shape += (len(items[0]),)
            items = list(chain.from_iterable(items))

    def uneven(self, items: list[Any], shape: Shape) -> DataError:
        lengths = [len(item) if type(item) in _LISTS else None for item in items]
        usual = lengths.index(Counter(lengths).most_common(1)[0][0])
        odd = next(position for position, length in enumerate(lengths) if length != lengths[usual])
        return self.fault(
            shape,
            odd,
            f"is {_describe(items[odd])}, but {element_name(self.symbol.name, shape, usual)} "
            f"is {_describe(items[usual])}",
            hint="all rows of one variable must have the same length",
        )

    def reals(self, items: list[Any], shape: Shape) -> NDArray[np.float64]:
        if set(map(type, items)) - _PLAIN_NUMBERS:
            items = [
                item if type(item) in _PLAIN_NUMBERS else self.real(item, shape, position)
                for position, item in enumerate(items)
            ]
        try:
            return np.array(items, np.float64)
        except OverflowError:
            position = next(position for position, item in enumerate(items) if 2**1023 < abs(item) < math.inf)
            raise self.fault(shape, position, "is too large for a real number") from None

    def real(self, item: Any, shape: Shape, position: int) -> float:
        if isinstance(item, Real | Decimal) or (isinstance(item, str) and item.lower() in _NOT_FINITE):
            return float(item)
        if item is None:
            hint = "missing values are not supported yet; leave them out, or mark them in another variable"
        elif isinstance(item, str):
            hint = 'write numbers without quotes, and labels as 1, 2, ...; only "NaN" and "Inf" may be text'
        else:
            hint = "give a number, or nested lists of numbers"
        raise self.fault(shape, position, f"is {_describe(item)}, not a number", hint)

    def check_rank(self, shape: Shape) -> None:
        rank = self.symbol.type.rank
        if len(shape) == rank or (len(shape) < rank and 0 in shape):  # JSON's [] cannot show inner sizes.
            return
        sizes = " x ".join(map(str, shape))
        given = (
            "a single number" if not shape else f"{'a list' if len(shape) == 1 else 'an array'} of {sizes}"
        )
        example = "1"
        for _ in range(rank):
            example = f"[{example}, ...]"
        hint = f"write it in the form {example}" if rank else "write one number, without brackets"
        raise self.fault((), 0, f"is {given}, but is declared as {self.symbol.type}", hint)

    def typed(self, reals: NDArray[np.float64]) -> NDArray[Any]:
        if not self.symbol.type.is_int:
            return reals
        wrong = ~(np.abs(reals) < _INT_LIMIT) | (reals != np.trunc(reals))
        if wrong.any():
            position = int(wrong.argmax())
            value = float(reals.flat[position])
            why = "too large for an int" if value.is_integer() else "not a whole number"
            raise self.fault(
                reals.shape,
                position,
                f"is {value}, which is {why}",
                "correct the value, or declare it as real",
            )
        return reals.astype(np.int64)

    def fault(self, shape: Shape, position: int, problem: str, hint: str | None = None) -> DataError:
        element = element_name(self.symbol.name, shape, position)
        return DataError(f"{element} in {self.origin} {problem}", self.symbol.span, hint)


def _as_python(item: Any) -> Any:
    if not hasattr(item, "__array__"):
        return item
    array = np.asanyarray(item)
    # Dates would pass for whole numbers.
    return (array.astype(str) if array.dtype.kind in "mM" else array).tolist()


def _describe(item: Any) -> str:
    if type(item) in _LISTS:
        return f"a list of {len(item)}"
    if item is None:
        return "null"
    if isinstance(item, Mapping):
        return "an object with names"
    return f"the text {reprlib.repr(item)}" if isinstance(item, str) else reprlib.repr(item)
