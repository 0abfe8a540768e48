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
    if grid := _Grid.of(positions, len(array)):
        return grid.take(array).reshape(np.shape(positions))
    return jnp.take(array, positions, mode="clip")


def put(array: Any, positions: Any, values: Any, mask: Any) -> Any:
    """The array with these elements replaced, in the lanes of the mask."""
    if not any(map(is_traced, (array, positions, values, mask))) and _in_range(positions, len(array)):
        array = array.copy()
        array[positions] = values
        return array
    is_regular = (grid := _Grid.of(positions, len(array))) and grid.is_one_to_one
    if len(array) and (is_regular or not np.ndim(positions)):
        values = values if mask is True else JAX.select(mask, values, take(array, positions))
        values = jnp.broadcast_to(jnp.asarray(values, array.dtype), np.shape(positions))
        if grid:
            return grid.put(array, values)
        return lax.dynamic_update_index_in_dim(array, values, positions, 0)
    values = jnp.asarray(values, array.dtype)
    return jnp.asarray(array).at[JAX.select(mask, positions, len(array))].set(values, mode="drop")


def add(array: Any, positions: Any, values: Any) -> Any:
    """The array with each lane's value added. `values` has the shape of `positions`."""
    if not any(map(is_traced, (array, positions, values))) and _in_range(positions, len(array)):
        array = array.copy()
        np.add.at(array, positions, values)
        return array
    if grid := _Grid.of(positions, len(array)):
        repeated = tuple(axis for axis, stride in enumerate(grid.strides) if stride == 0)
        sums = jnp.reshape(values, grid.shape).sum(repeated, keepdims=True)
        grid = grid._replace(shape=sums.shape)
        return grid.put(array, grid.take(array) + sums)
    return jnp.asarray(array).at[positions].add(values, mode="drop")


def _in_range(positions: Any, size: int) -> bool:
    return bool(np.min(positions) >= 0 and np.max(positions) < size) if np.size(positions) else False


class _Grid(NamedTuple):
    """The positions `start + i * strides[0] + j * strides[1]`, such as those of a loop within a loop."""

    start: int
    shape: tuple[int, ...]
    strides: tuple[int, int]

    @staticmethod
    def of(positions: Any, size: int) -> "_Grid | None":
        if is_traced(positions) or not _in_range(positions, size):
            return None
        flat = np.ravel(positions)
        steps = np.diff(flat, append=flat[-1] + 1)
        run = int(np.argmax(steps != steps[0])) + 1 if np.any(steps[:-1] != steps[0]) else len(flat)
        outer = int(flat[run] - flat[0]) if run < len(flat) else 0
        grid = _Grid(int(flat[0]), (len(flat) // run, run), (outer, int(steps[0])))
        rows, columns = (
            stride * np.arange(count) for count, stride in zip(grid.shape, grid.strides, strict=True)
        )
        is_regular = np.array_equal(flat, (grid.start + rows[:, None] + columns).ravel())
        (_, wide), (count, narrow) = grid._axes()
        return grid if is_regular and narrow >= 0 and (narrow * (count - 1) < wide or not wide) else None

    @property
    def is_one_to_one(self) -> bool:
        return all(stride or count == 1 for count, stride in zip(self.shape, self.strides, strict=True))

    def _axes(self) -> list[tuple[int, int]]:
        """The count and stride of each, the wider stride first."""
        return list(zip(self.shape, self.strides, strict=True))[:: self._order]

    @property
    def _order(self) -> int:
        return 1 if self.strides[0] >= self.strides[1] else -1

    def _padding(self, size: int) -> tuple[list[tuple[int, int, int]], list[tuple[int, int, int]]]:
        """What `lax.pad` needs to make a table of the elements into whole rows, and those into the array."""
        (rows, wide), (columns, narrow) = (
            (count if stride else 1, stride or 1) for count, stride in self._axes()
        )
        to_rows = [(0, 0, 0), (0, wide - narrow * (columns - 1) - 1, narrow - 1)]
        return to_rows, [(self.start, size - self.start - rows * wide, 0)]

    def take(self, array: Any) -> Any:
        (_, wide), (columns, narrow) = self._axes()
        ((before, after, _),) = self._padding(len(array))[1]
        rows = _pad(array, [(-before, -after, 0)]).reshape(-1, wide or 1)
        table = lax.slice_in_dim(rows, 0, narrow * (columns - 1) + 1, narrow or 1, axis=1)
        return jnp.broadcast_to(table if self._order == 1 else table.T, self.shape)

    def put(self, array: Any, values: Any) -> Any:
        to_rows, to_array = self._padding(len(array))

        def placed(elements: Any) -> Any:
            table = jnp.reshape(elements, self.shape)
            return _pad(_pad(table if self._order == 1 else table.T, to_rows).ravel(), to_array)

        if values.size == len(array):
            return placed(values)
        if to_rows[1] == (0, 0, 0):
            whole = jnp.reshape(values, self.shape)
            return lax.dynamic_update_slice(
                array, (whole if self._order == 1 else whole.T).ravel(), (self.start,)
            )
        return jnp.where(placed(jnp.ones(self.shape, bool)), placed(values), array)


def _pad(array: Any, widths: list[tuple[int, int, int]]) -> Any:
    """A negative width cuts."""
    return lax.pad(array, np.zeros((), array.dtype), widths) if np.any(widths) else jnp.asarray(array)
