"""One named variable of the data, whatever its source, before a model has given it a type."""

import re
import unicodedata
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bmod import BmodWarning
from bmod.compiler.dates import YEAR_FIRST, days_of
from bmod.grammar.errors import DataError, did_you_mean
from bmod.grammar.source import Span

_MOST_NAMED = 5
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\0-\x08\x0e-\x1b\x7f\u200b\ufeff\ud800-\udfff]")


class Coded(NamedTuple):
    labels: tuple[str, ...]
    codes: NDArray[np.int64]  # Count from 1, as the model does. 0 is a missing cell.


class Column(ABC):
    """A table's column, or a value of any rank from JSON or a mapping. Positions are flat and 0-based."""

    name: str  # As its source spells it.
    origin: str  # What messages call its source.
    span: Span | None  # Where the model asks for it. Its errors point there.
    in_table = False
    key = ""  # The column of labels by which its cells were repeated, from a table with a row for each.
    headers: tuple[str, ...] = ()  # Of a frame that is given as a matrix.
    has_own_order = False  # Whether its source orders the labels, as a categorical column does.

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
    def _distinct(self) -> tuple[list[str], NDArray[Any]]:
        """The text of each distinct cell, "" for an empty one, and every cell's place in that list."""

    @abstractmethod
    def _as_numbers(self, labels: list[str]) -> list[float]: ...

    def _means_missing(self, label: str) -> bool:
        return not label

    def absent(self, numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which of the column's `numbers` stand for no value at all."""
        return np.isnan(numbers)

    def labels(self, levels: Sequence[str] | None = None) -> Coded:
        """The distinct cells as they are spelled, sorted, and each cell's code.

        Given `levels`, those are the labels, in that order, and any other cell is an error.
        """
        found, places = self._spellings
        labels = self._own_labels if levels is None else tuple(levels)
        code_of = {tidy(label): code for code, label in enumerate(labels, 1)}
        for place, label in enumerate(found):
            if label not in code_of and not self._means_missing(label) and (here := places == place).any():
                hint = did_you_mean(label, labels) or f"the levels are {listed(labels)}"
                raise self.fault(int(here.argmax()), f"is {label!r}, which is not a level", hint)
        codes = np.array([code_of.get(label, 0) for label in found], np.int64)
        return Coded(labels, codes[places].reshape(self.shape))

    def texts(self) -> NDArray[np.str_]:
        """Each cell's label, or "" if it is missing."""
        labels, codes = self.labels()
        return np.asarray(np.array(["", *labels])[codes])

    def days(self) -> NDArray[np.float64]:
        """Dates and times as days since 1970, with NaN where one is missing. Without a zone they are UTC."""
        found, places = self._spellings
        days = np.full(len(found), np.nan)
        for place, label in enumerate(found):
            if (day := days_of(label)) is not None:
                days[place] = day
            elif not self._means_missing(label) and (here := places == place).any():
                raise self.fault(int(here.argmax()), f"is {label!r}, not a date", YEAR_FIRST)
        return np.asarray(days[places].reshape(self.shape))

    @cached_property
    def _spellings(self) -> tuple[list[str], NDArray[Any]]:
        texts, places = self._distinct()
        found = list(map(tidy, texts))
        # One gap makes pandas write every whole number of a column as 12.0.
        if not self.is_text and all(label.endswith(".0") for label in found if "." in label):
            found = [label.removesuffix(".0") for label in found]
        return found, places

    @cached_property
    def _own_labels(self) -> tuple[str, ...]:
        labels = [label for label in dict.fromkeys(self._spellings[0]) if not self._means_missing(label)]
        if self.has_own_order:
            return tuple(labels)
        keys: list[Any] = (
            [alphabetical(label).rstrip(".") for label in labels]
            if self.is_text
            else self._as_numbers(labels)
        )
        pairs = sorted(zip(keys, labels, strict=True))
        alike = next((k for k in range(1, len(pairs)) if pairs[k - 1][0] == pairs[k][0]), None)
        if alike:
            first, second = pairs[alike - 1][1], pairs[alike][1]
            place = self._spellings[0].index(second)
            warnings.warn(
                f"{self.where(int(np.argmax(self._spellings[1] == place)))} is {second!r}, and another cell "
                f"is {first!r}. They are two labels; if they are meant as one, spell them alike.",
                BmodWarning,
                stacklevel=2,
            )
        return tuple(label for _, label in pairs)

    def fault(self, position: int, problem: str, hint: str | None = None) -> DataError:
        """An error about one cell. `problem` goes on from the cell's name: "is negative"."""
        return DataError(f"{self.where(position)} {problem}", self.span, hint)

    def refuse_missing(self, missing: NDArray[Any], hint: str) -> None:
        """Raise an error that names the rows, if `missing` is true anywhere."""
        if not len(positions := np.flatnonzero(missing)):
            return
        first, *rest = positions.tolist()
        rows = listed([str(self.row(position)) for position in rest[:_MOST_NAMED]], len(rest))
        others = f"; so {'is row' if len(rest) == 1 else 'are rows'} {rows}"
        raise self.fault(first, f"is missing{others if rest and len(self.shape) == 1 else ''}", hint)


def header_key(name: str) -> str:
    """What the spellings of one column's name have in common."""
    return re.sub(r"(?<=\w)[ .-]+(?=\w)", "_", alphabetical(name))


def tidy(text: str) -> str:
    """Without the differences that nobody can see."""
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", text).split()))


def alphabetical(text: str) -> str:
    """Without letter case, accents or full-width forms."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not "\u0300" <= letter <= "\u036f")


def listed(items: Iterable[str], count: int | None = None, most: int = _MOST_NAMED) -> str:
    """The first few of `count` items."""
    items = list(items)
    more = (len(items) if count is None else count) - most
    return ", ".join(items[:most]) + (f" and {more:,} more" if more > 0 else "")
