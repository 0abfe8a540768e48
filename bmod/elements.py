"""How one element of a variable is named, in messages and in summaries."""

from itertools import zip_longest
from typing import NamedTuple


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
    return f"{variable}[{','.join(reversed(indices))}]" if shape else variable
