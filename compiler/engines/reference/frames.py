"""The values and buffers that a block sees, for all the iterations that run at once."""

from typing import Any, Self

import numpy as np
from autograd.tracer import getval

from ...ir.values import Buffer, Const, Index
from .memory import Memory


class Frame:
    """The values of a set of lanes. Each is a scalar, the same in all, or a vector with one for each."""

    def __init__(self, parent: Self | None = None, rows: Any = None, lanes: int | None = None) -> None:
        self.parent, self.rows, self.lanes = parent, rows, lanes  # `rows`: each lane's own in the parent.
        self.values: dict[object, Any] = {}

    def __getitem__(self, key: object) -> Any:
        if isinstance(key, Const):
            return key.value
        if key not in self.values:
            # Only the start of a buffer may be missing: there is none unless each lane has its own buffer.
            self.values[key] = self.inherited(self.parent[key]) if self.parent else 0
        return self.values[key]

    def inherited(self, value: Any) -> Any:
        return value[self.rows] if self.rows is not None and np.ndim(getval(value)) else value

    def child(self, rows: Any = None) -> Self:
        """Its lanes are these of this frame, or else all."""
        return type(self)(self, rows, self.lanes if rows is None else len(rows))

    def where(self, holds: Any) -> Self | None:
        """The lanes in which a condition holds, if there are any."""
        if np.all(holds):
            return self if self.lanes is None else self.child()
        rows = np.flatnonzero(holds)
        return self.child(rows) if len(rows) else None

    def bind(self, buffer: Buffer, elements: Any) -> None:
        self.values[buffer] = Memory(elements)

    def locate(self, buffer: Buffer, index: Index) -> Any:
        position = self[index[0]] if index else 0
        for size, i in zip(buffer.shape[1:], index[1:], strict=True):
            position = position * self[size] + self[i]
        return position + self[buffer, "start"]

    def load(self, buffer: Buffer, positions: Any) -> Any:
        return self[buffer].load(positions)

    def store(self, buffer: Buffer, positions: Any, value: Any) -> None:
        self[buffer].store(positions, value)

    def add(self, buffer: Buffer, positions: Any, value: Any) -> None:
        self[buffer].add(positions, value, self.lanes)
