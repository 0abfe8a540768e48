"""Turning a column of numbers into an array of a declared type."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.compiler.checking.typed import Symbol
from bmod.grammar.errors import DataError

from .column import Column

_INT_LIMIT = 2**53  # Every whole number below this is exact as a float.

FILL_IN = "fill it in or remove the row; only a model in short form can impute a missing value"


def to_array(column: Column, symbol: Symbol) -> NDArray[Any]:
    """A fresh int64 or float64 array with the symbol's rank. Its sizes are for the compiler to check."""
    reals = column.numbers()
    if not symbol.type.rank and column.in_table and reals.size:
        reals = _constant(column, reals, symbol)
    check_rank(column, reals.shape, symbol)
    column.refuse_missing(column.absent(reals), FILL_IN)
    return whole(column, reals) if symbol.type.is_int else reals


def check_rank(column: Column, shape: tuple[int, ...], symbol: Symbol) -> None:
    rank = symbol.type.rank
    if len(shape) == rank or (len(shape) < rank and 0 in shape):  # JSON's [] cannot show inner sizes.
        return
    sizes = " x ".join(map(str, shape))
    given = "a single number" if not shape else f"{'a list' if len(shape) == 1 else 'an array'} of {sizes}"
    example = "1"
    for _ in range(rank):
        example = f"[{example}, ...]"
    hint = f"write it in the form {example}" if rank else "write one number, without brackets"
    if column.in_table:
        given = f"a column of {sizes} rows"
        hint = f"a matrix is made of the columns {symbol.name}1, {symbol.name}2, ..." if rank == 2 else hint
    raise DataError(
        f"{column.name} in {column.origin} is {given}, but is declared as {symbol.type}", symbol.span, hint
    )


def _constant(column: Column, reals: NDArray[np.float64], symbol: Symbol) -> NDArray[np.float64]:
    """A table gives a single number in its first row, and may repeat it below."""
    if (differ := (reals != reals[0]) & ~np.isnan(reals) & ~np.isnan(reals[0])).any():
        position = int(differ.argmax())
        raise column.fault(
            position,
            f"is {reals[position]}, but row {column.row(0)} is {reals[0]}",
            f"'{symbol.name}' is declared as one {symbol.type}; declare an array, or rename the column",
        )
    return np.array(reals[0])


def whole(column: Column, reals: NDArray[np.float64]) -> NDArray[np.int64]:
    if (wrong := ~(np.abs(reals) < _INT_LIMIT) | (reals != np.trunc(reals))).any():
        position = int(wrong.argmax())
        value = float(reals.flat[position])
        why = "too large for an int" if value.is_integer() else "not a whole number"
        raise column.fault(
            position, f"is {value}, which is {why}", "correct the value, or declare it as real"
        )
    return reals.astype(np.int64)
