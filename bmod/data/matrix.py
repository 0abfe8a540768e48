"""Columns of one table, side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .column import Column


class MatrixColumn(Column):
    in_table = True

    def __init__(self, name: str, columns: Sequence[Column]) -> None:
        self.name, self.origin, self.span, self._columns = name, columns[0].origin, columns[0].span, columns

    @property
    def shape(self) -> tuple[int, ...]:
        return *self._columns[0].shape, len(self._columns)

    @property
    def is_text(self) -> bool:
        return any(column.is_text for column in self._columns)

    def numbers(self) -> NDArray[np.float64]:
        return np.stack([column.numbers() for column in self._columns], axis=-1)

    def where(self, position: int) -> str:
        row, which = divmod(position, len(self._columns))
        return self._columns[which].where(row)

    def row(self, position: int) -> int:
        return self._columns[0].row(position // len(self._columns))

    def _distinct(self) -> tuple[list[str], NDArray[Any]]:
        texts: list[str] = []
        places = []
        for labels, codes in (column.labels() for column in self._columns):
            places.append(codes + len(texts))
            texts += ["", *labels]
        return texts, np.stack(places, axis=-1).ravel()

    def _as_numbers(self, labels: list[str]) -> list[float]:
        return self._columns[0]._as_numbers(labels)
