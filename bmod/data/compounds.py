"""Tuples and complex numbers in the data, taken apart into the leaves that the program declares."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Complex
from typing import Any

import numpy as np

from bmod.compiler.checking import compounds
from bmod.compiler.checking.typed import Symbol
from bmod.grammar.errors import DataError
from bmod.grammar.leaves import subscripted

from .dataset import DataSet, Values
from .sources import Sources
from .values import describe

Parts = Sequence[Any]


def with_leaves(sources: Sources, symbols: Sequence[Symbol]) -> Sources:
    """The same data, in which each compound variable of the symbols is given leaf by leaf."""
    wholes = {symbol.variable.name: symbol.variable for symbol in symbols if symbol.whole}

    def opened(source: DataSet) -> DataSet:
        if not isinstance(source, Values) or not (
            found := [name for name in wholes if name in source.values]
        ):
            return source
        values = {name: source.values[name] for name in source.names if name not in wholes}
        for name in found:
            values.update(_leaves(wholes[name], source.values[name], source.origin))
        return Values(source.origin, values)

    result = Sources(None)
    result.sets = list(map(opened, sources.sets))
    return result


def as_declared(symbols: Sequence[Symbol]) -> list[str]:
    return [symbol.name for symbol in compounds.as_declared(symbols)]


def _leaves(symbol: Symbol, value: Any, origin: str) -> Iterator[tuple[str, Any]]:
    if not symbol.parts:
        yield symbol.name, value
        return
    for part, own in zip(symbol.parts, _parts(symbol, value, origin, ()), strict=True):
        yield from _leaves(part, own, origin)


def _parts(symbol: Symbol, value: Any, origin: str, index: tuple[int, ...]) -> Parts:
    """What is at an index of the variable, as one value of the same sizes for each part."""
    type, depth = symbol.type, symbol.type.rank - len(index)
    if isinstance(value, np.ma.MaskedArray):
        value = value.tolist()
    parts = _complex_parts(value, depth) if type.is_complex else _members(value, depth)
    if parts is not None and len(parts) == len(symbol.parts):
        return parts
    if hasattr(value, "__array__"):
        value = np.asarray(value)
        value = list(value) if value.ndim else value.item()
    if depth and isinstance(value, list | tuple):
        inner = [_parts(symbol, each, origin, (*index, i)) for i, each in enumerate(value, 1)]
        return [list(each) for each in zip(*inner, strict=True)] or [[]] * len(symbol.parts)
    raise _misfit(symbol, value, origin, index)


def _members(value: Any, depth: int) -> Parts | None:
    if isinstance(value, np.ndarray | np.void) and value.dtype.names and value.ndim == depth:
        return [value[name] for name in value.dtype.names]
    if depth:
        return None
    if not isinstance(value, Mapping):
        return list(value) if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0 else None
    slots, given = [str(k + 1) for k in range(len(value))], {str(key): each for key, each in value.items()}
    return [given[slot] for slot in slots] if given.keys() == set(slots) else None


def _complex_parts(value: Any, depth: int) -> Parts | None:
    """Complex numbers, or reals, or pairs along one more axis."""
    with suppress(ValueError, TypeError):  # Uneven lists are gone through one by one.
        if (array := np.asarray(value)).dtype.kind in "biufc" and array.ndim == depth:
            return array.real, array.imag
        if array.dtype.kind in "iuf" and array.shape[depth:] == (2,):
            return array[..., 0], array[..., 1]
    if depth:
        return None
    return (
        (value.real, value.imag)
        if isinstance(value, Complex)
        else value
        if type(value) in (list, tuple)
        else None
    )


def _misfit(symbol: Symbol, value: Any, origin: str, index: tuple[int, ...]) -> DataError:
    slots = ", ".join(f'"{k + 1}": ...' for k in range(len(symbol.parts)))
    if len(index) < symbol.type.rank:
        wanted, hint = "a list", f"it is declared as {symbol.type}"
    elif symbol.type.is_complex:
        wanted, hint = "a complex number", "write its real and imaginary parts as a pair: [1.5, -2]"
    else:
        wanted, hint = f"a tuple of {len(symbol.parts)}", f"write it as {{{slots}}}, or in Python as a tuple"
    found = f"an object with the names {', '.join(map(repr, value))}" if isinstance(value, Mapping) else None
    place = subscripted(symbol.name, list(map(str, index)))
    return DataError(f"{place} in {origin} is {found or describe(value)}, not {wanted}", symbol.span, hint)
