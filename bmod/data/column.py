"""One named variable of the data, whatever its source, before a model has given it a type."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bmod.grammar.errors import DataError, did_you_mean
from bmod.grammar.source import Span

_MOST_NAMED = 5


class Coded(NamedTuple):
    labels: tuple[str, ...]
    codes: NDArray[np.int64]  # Count from 1, as the model does. 0 is a missing cell.


class Column(ABC):
    """A table's column, or a value of any rank from JSON or a mapping. Positions are flat and 0-based."""

    name: str  # As its source spells it.
    origin: str  # What messages call its source.
    span: Span | None  # Where the model asks for it. Its errors point there.

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @property
    @abstractmethod
    def is_text(self) -> bool:
        """Whether some cell is neither a number nor missing."""

    @abstractmethod
    def numbers(self) -> NDArray[np.float64]:
        """The cells, with NaN where one is missing. TRUE is 1; any other text is an error."""

    @abstractmethod
    def where(self, position: int) -> str:
        """The subject of a message about one cell: "row 7, column 'x' of a.csv", or "x[6] in a.json"."""

    @abstractmethod
    def row(self, position: int) -> int:
        """The number by which the user knows the cell's row: in a file, the one that a spreadsheet shows."""

    @abstractmethod
    def _coded(self) -> Coded:
        """The labels in their natural order."""

    def labels(self, levels: Sequence[str] | None = None) -> Coded:
        """The distinct cells as they are spelled, sorted, and each cell's code.

        Given `levels`, those are the labels, in that order, and any other cell is an error.
        """
        found, codes = self._coded()
        if levels is None:
            return Coded(found, codes)
        places = {level: code for code, level in enumerate(levels, 1)}
        for code, label in enumerate(found, 1):
            if label not in places:
                hint = did_you_mean(label, levels) or f"the levels are {', '.join(levels)}"
                raise self.fault(int(np.argmax(codes == code)), f"is {label!r}, which is not a level", hint)
        return Coded(tuple(levels), np.array([0, *map(places.get, found)], np.int64)[codes])

    def fault(self, position: int, problem: str, hint: str | None = None) -> DataError:
        """An error about one cell. `problem` goes on from the cell's name: "is negative"."""
        return DataError(f"{self.where(position)} {problem}", self.span, hint)

    def refuse_missing(self, missing: NDArray[Any], hint: str) -> None:
        """Raise an error that names the rows, if `missing` is true anywhere."""
        if not len(positions := np.flatnonzero(missing)):
            return
        rows = [str(self.row(int(position))) for position in positions[1 : _MOST_NAMED + 1]]
        if (more := len(positions) - 1 - len(rows)) > 0:
            rows.append(f"and {more:,} more")
        others = f"; so {'is row' if len(rows) == 1 else 'are rows'} {', '.join(rows)}" if rows else ""
        raise self.fault(int(positions[0]), f"is missing{others if len(self.shape) == 1 else ''}", hint)
