"""How one element of a variable is named, and how the leaves of a compound variable make a whole."""

from collections.abc import Mapping
from itertools import groupby, zip_longest
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .grammar.leaves import COMPLEX_PARTS, steps, subscripted, variable_of


class Axis(NamedTuple):
    """The labels along one axis of a variable. Variables that share an axis share its name."""

    name: str  # Usually that of the column that the labels come from.
    labels: tuple[str, ...]


Axes = tuple[Axis | None, ...]  # From the first axis on. Any that is None, or left off, counts from 1.


def fitting(axes: Axes, shape: tuple[int, ...]) -> Axes:
    """An entry for each axis of `shape`, with labels only where there is one for every element."""
    return tuple(
        axis if axis and len(axis.labels) == size else None for size, axis in zip_longest(shape, axes)
    )


def element_name(variable: str, shape: tuple[int, ...], position: int, axes: Axes = ()) -> str:
    """The element at a flat, row-major position, as the model would write it: `m[1,2]`, `alpha[north]`."""
    indices = []
    for size, axis in reversed(list(zip_longest(shape, axes))):
        position, index = divmod(position, size)
        label = axis.labels[index] if axis else str(index + 1)
        # Without quotes, m[a,b,c] could name two elements.
        indices.append(f'"{label}"' if len(shape) > 1 and "," in label else label)
    return subscripted(variable, indices[::-1])


def wholes(arrays: Mapping[str, NDArray[Any]], leading: int = 0) -> dict[str, NDArray[Any]]:
    """The variables as they are declared: complex arrays, and for tuples records with fields "1", "2"...

    The arrays have `leading` axes before their own, and the leaves of a variable are in order.
    """
    return {
        name: _whole([(steps(leaf), arrays[leaf]) for leaf in own], leading)
        for name, own in groupby(arrays, variable_of)
    }


def _whole(leaves: list[tuple[list[tuple[int, str]], NDArray[Any]]], axes: int) -> NDArray[Any]:
    path, first = leaves[0]
    if not path:
        return first
    if path[0][1] in COMPLEX_PARTS:
        return np.stack([part for _, part in leaves], -1, dtype=float).view(complex)[..., 0]
    axes += path[0][0]
    members = {
        slot: _whole([(rest, array) for (_, *rest), array in own], axes)
        for slot, own in groupby(leaves, lambda leaf: leaf[0][0][1])
    }
    records = np.empty(
        first.shape[:axes], [(slot, each.dtype, each.shape[axes:]) for slot, each in members.items()]
    )
    for slot, member in members.items():
        records[slot] = member
    return records
