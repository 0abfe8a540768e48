"""Frames in which a branch on the parameters runs in every lane, under a mask."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...ir.values import Buffer
from ..reference.frames import Frame
from . import elements
from .functions import JAX, is_traced


@dataclass(eq=False)
class Memory:
    """A buffer's elements so far. A write replaces the array."""

    array: Any


class MaskedFrame(Frame):
    """A lane that is masked off computes nonsense, but writes nothing and passes no slope back."""

    def __init__(self, parent: Self | None = None, rows: Any = None, lanes: int | None = None) -> None:
        super().__init__(parent, rows, lanes)
        self.mask: Any = self._of_rows(parent.mask) if parent else True
        # Frames share this unless JAX decides at run time whether or how often one of them runs.
        self.region: object = parent.region if parent else object()
        self._is_gate = False

    def _of_rows(self, value: Any) -> Any:
        return elements.take(value, self.rows) if self.rows is not None and np.ndim(value) else value

    def inherited(self, value: Any) -> Any:
        return JAX.harmless(self.mask, value) if self._is_gate else self._of_rows(value)

    def new_region(self) -> Self:
        child = self.child()
        child.region = object()
        return child

    def where(self, holds: Any) -> Self | None:
        if not is_traced(holds):
            return super().where(holds)
        child = self.new_region()
        child.mask, child._is_gate = holds if self.mask is True else self.mask & holds, True
        return child

    def bind(self, buffer: Buffer, elements: Any) -> None:
        self.values[buffer] = Memory(elements)

    def load(self, buffer: Buffer, positions: Any) -> Any:
        return JAX.harmless(self.mask, elements.take(self[buffer].array, positions))

    def store(self, buffer: Buffer, positions: Any, value: Any) -> None:
        self[buffer].array = elements.put(self[buffer].array, positions, value, self.mask)

    def add(self, buffer: Buffer, positions: Any, value: Any) -> None:
        value = JAX.select(self.mask, value, buffer.kind(0))
        if np.ndim(positions):
            value = value + np.zeros(len(positions), buffer.kind) if not np.ndim(value) else value
        elif self.lanes is not None:
            value = value.sum() if np.ndim(value) else self.lanes * value
        self[buffer].array = elements.add(self[buffer].array, positions, value)
