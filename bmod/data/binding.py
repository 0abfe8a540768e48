"""Finding a value for every declaration among the data sources."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.compiler.checking.typed import Declaration, Symbol
from bmod.elements import element_name
from bmod.grammar.errors import DataError, did_you_mean

from .arrays import to_array
from .sources import Data, DataSet, read


class NoDataError(DataError):
    """The model needs data, and was given none at all."""


def bind(
    declarations: Sequence[Declaration], data: Data, nickname: str = "the data"
) -> dict[str, NDArray[Any]]:
    """An array for each declaration. Whatever else the sources hold is left unread."""
    symbols = [declaration.symbol for declaration in declarations]
    sets = read(data, nickname)
    if missing := [symbol for symbol in symbols if not any(symbol.name in each.values for each in sets)]:
        raise _missing(missing, symbols, sets)
    return {symbol.name: _merged(symbol, sets) for symbol in symbols}


def _merged(symbol: Symbol, sets: Sequence[DataSet]) -> NDArray[Any]:
    first, *others = (each for each in sets if symbol.name in each.values)
    array = to_array(first.values[symbol.name], symbol, first.origin)
    for other in others:
        rival = to_array(other.values[symbol.name], symbol, other.origin)
        if np.array_equal(array, rival, equal_nan=True):
            continue
        if array.shape != rival.shape:
            ours, theirs = f"{symbol.name} has the sizes {list(array.shape)}", list(rival.shape)
        else:
            position = int(np.argmin(np.isclose(array, rival, rtol=0, atol=0, equal_nan=True)))
            ours = f"{element_name(symbol.name, array.shape, position)} is {array.flat[position]}"
            theirs = rival.flat[position]
        raise DataError(
            f"{ours} in {first.origin}, but {theirs} in {other.origin}",
            symbol.span,
            hint="give each variable in one source only",
        )
    return array


def _missing(missing: Sequence[Symbol], declared: Sequence[Symbol], sets: Sequence[DataSet]) -> DataError:
    first, names = missing[0], ", ".join(f"'{symbol.name}'" for symbol in missing)
    if not sets:
        return NoDataError(
            f"the model needs data for {names}, but none was given",
            first.span,
            hint="give a JSON file with --data (data= in Python), or put one named like the model beside it",
        )
    taken = {symbol.name for symbol in declared}
    spare = [str(name) for each in sets for name in each.values if name not in taken]
    unused = f"the model does not use {', '.join(map(repr, spare[:8]))}" if spare else None
    return DataError(
        f"{names} {'is' if len(missing) == 1 else 'are'} missing from {' and '.join(s.origin for s in sets)}",
        first.span,
        hint=did_you_mean(first.name, spare)
        or unused
        or f'add "{first.name}" with a value of type {first.type}',
    )
