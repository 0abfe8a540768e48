"""Reading and writing elements of a flat array, by slices wherever the positions are regular.

A position may be out of range in a lane that is masked off, or after a check has failed.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from .functions import JAX, is_traced


def take(array: Any, positions: Any) -> Any:
    if not len(array):
        return np.zeros(np.shape(positions), array.dtype)[()]
    if not (is_traced(array) or is_traced(positions)):
        return array.take(positions, mode="clip")
    if not np.ndim(positions):
        index = lax.dynamic_index_in_dim if is_traced(positions) else lax.index_in_dim
        return index(array, _clipped(positions, array), keepdims=False)
    if grid := _Grid.of(positions, len(array)):
        return grid.take(array).ravel()
    return jnp.take(array, positions, mode="clip")


def put(array: Any, positions: Any, values: Any, mask: Any = True) -> Any:
    """The array with these elements replaced, in the lanes of the mask."""
    if not len(array):
        return array
    if not any(map(is_traced, (array, positions, values, mask))) and _in_range(positions, len(array)):
        array = array.copy()
        array[positions] = values
        return array
    values = jnp.broadcast_to(jnp.asarray(values, array.dtype), np.shape(positions))
    grid = _Grid.of(positions, len(array)) if np.ndim(positions) else None
    if np.ndim(positions) and not (grid and all(grid.strides)):
        places = jnp.asarray(array).at[JAX.select(mask, positions, len(array))]
        # Unless JAX is told that they differ, its reverse keeps a mask of the whole array for each write.
        return places.set(values, mode="drop", unique_indices=True)
    values = values if mask is True else jnp.where(mask, values, take(array, positions))
    if grid:
        return grid.put(array, values)
    if len(array) == 1:
        return values.reshape(1)
    return lax.dynamic_update_index_in_dim(array, values, _clipped(positions, array), 0)


def add(array: Any, positions: Any, values: Any) -> Any:
    """The array with each lane's value added. `values` has the shape of `positions`."""
    if not np.ndim(positions):
        return put(array, positions, take(array, positions) + values)
    if not any(map(is_traced, (array, positions, values))) and _in_range(positions, len(array)):
        array = array.copy()
        np.add.at(array, positions, values)
        return array
    if grid := _Grid.of(positions, len(array)):
        repeated = tuple(axis for axis, stride in enumerate(grid.strides) if not stride)
        sums = values.reshape(grid.shape).sum(repeated).ravel()
        distinct = positions.reshape(grid.shape).min(repeated).ravel()
        return put(array, distinct, take(array, distinct) + sums)
    return jnp.asarray(array).at[positions].add(values, mode="drop")


def _clipped(position: Any, array: Any) -> Any:
    return (
        position.clip(0, len(array) - 1) if is_traced(position) else int(np.clip(position, 0, len(array) - 1))
    )


def _in_range(positions: Any, size: int) -> bool:
    return bool(np.size(positions) and np.min(positions) >= 0 and np.max(positions) < size)


class _Grid(NamedTuple):
    """The positions of a loop, or of a loop within a loop: `start`, plus each index times its stride."""

    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @staticmethod
    def of(positions: Any, size: int) -> _Grid | None:
        if is_traced(positions) or not _in_range(positions, size):
            return None
        start, steps = int(positions[0]), np.diff(positions)
        step = int(steps[0]) if len(steps) else 1
        if np.all(steps == step):
            return _Grid(start, (len(positions),), (step,)) if step >= 0 else None
        run = int(np.argmax(steps != step)) + 1
        grid = _Grid(start, (len(positions) // run, run), (int(positions[run]) - start, step))
        (_, wide), (columns, narrow) = grid._axes()
        expected = start + np.tensordot(grid.strides, np.indices(grid.shape), 1).ravel()
        return grid if 0 <= narrow * (columns - 1) < wide and np.array_equal(positions, expected) else None

    def _axes(self) -> list[tuple[int, int]]:
        """The count and stride of each axis, the wider stride first."""
        return sorted(zip(self.shape, self.strides, strict=True), key=lambda axis: -axis[1])

    def _by_width(self, table: Any) -> Any:
        """From the loops' order of axes to that one, or back."""
        return table.T if self.strides[0] < self.strides[-1] else table

    def take(self, array: Any) -> Any:
        *outer, (columns, narrow) = self._axes()
        start = self.start
        for rows, wide in outer:
            array = _pad(array, (-start, start + rows * wide - len(array), 0)).reshape(rows, wide)
            start = 0
        table = lax.slice_in_dim(array, start, start + narrow * (columns - 1) + 1, narrow or 1, axis=-1)
        return jnp.broadcast_to(self._by_width(table), self.shape)

    def put(self, array: Any, values: Any) -> Any:
        def stretch(elements: Any) -> Any:
            """From the first position to the last, with zeros in the gaps."""
            *outer, (columns, narrow) = self._axes()
            table, length = self._by_width(elements.reshape(self.shape)), narrow * (columns - 1) + 1
            for _, wide in outer:
                return _pad(
                    _pad(table, (0, 0, 0), (0, wide - length, narrow - 1)).ravel(), (0, length - wide, 0)
                )
            return _pad(table, (0, 0, narrow - 1))

        new = stretch(values)
        if len(new) > len(values):
            new = jnp.where(stretch(jnp.ones(len(values), bool)), new, array[self.start :][: len(new)])
        return new if len(new) == len(array) else lax.dynamic_update_slice(array, new, (self.start,))


def _pad(array: Any, *widths: tuple[int, int, int]) -> Any:
    """For each axis, the zeros before, after and between its elements. A negative number cuts."""
    return lax.pad(array, np.zeros((), array.dtype), widths) if np.any(widths) else array
