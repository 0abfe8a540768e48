"""Finding the table in a sheet of text cells: its header, its rows, and what is neither."""

import logging
import re
import warnings
from collections.abc import Sequence

import numpy as np
import polars as pl

from bmod import BmodWarning
from bmod.grammar.errors import DataError
from bmod.grammar.source import Span

from ..column import Column, listed
from .notation import Notation, is_word
from .table import Table

HEAD = 100  # The header is among this many first rows.

_MOST_NOTES = 10
_log = logging.getLogger("bmod")
_REMARK = re.compile(r"#\s|```|sep=")
_TOTAL = re.compile(r"(?i)((grand|sub)[ -]?)?(totals?|totale|sum|summe|somme|gesamt|mean|average):?")


def header_row(rows: Sequence[Sequence[str | None]]) -> int | None:
    """The first row with the most words above other cells. None if there are no words at all."""
    width = max(map(len, rows), default=0)
    if not width:
        return None
    cells = pl.Series([(cell or "").strip() for row in rows for cell in [*row, *[""] * (width - len(row))]])
    filled, words = ((each.to_numpy().reshape(-1, width)) for each in (cells != "", is_word(cells)))
    words = words & np.array([[not (row and _REMARK.match(row[0] or ""))] for row in rows])
    below = np.cumsum(filled[::-1], axis=0)[::-1] > filled
    scores = (words & below).sum(axis=1) if (words & below).any() else words.sum(axis=1)
    if not scores.any():
        return None
    best = int(scores.argmax())
    is_like_next = best + 1 < len(rows) and (words[best] == words[best + 1]).all()
    if width > 1 and best and is_like_next and scores[best - 1] and filled[best - 1, 1:].all():
        return best - 1  # Its first cell is empty, as above the names of rows, or some are numbers.
    if width == 1 and is_like_next and " " in cells[best] and words[best:].sum() == 2 < filled[best:].sum():
        return best + 1  # A title right above a single column of numbers.
    # A title may be as wide as the header, but then a blank row parts them, and no data.
    for row in range(best + 1, len(rows) - 1):
        if filled[row, 0] and not words[row, 0]:
            break
        if not filled[row - 1].any() and words[row + 1].sum() < scores[row] == scores[best]:
            return row
    return best


class Sheet(Table):
    """The table in a grid of text whose first row is row 1 of its file."""

    def __init__(self, origin: str, grid: pl.DataFrame, header: int, decimal_mark: str = ".") -> None:
        names = [cell or "" for cell in grid.row(header)]
        self._header_row, self._is_checked = header + 1, False
        body = grid.slice(header + 1)
        rows = pl.int_range(header + 2, grid.height + 1, eager=True)
        blank = _blank_rows(body)
        end = _end(body, blank)
        self._remarks = [rows[row] for row in range(end, body.height) if row not in blank]
        # In a single column, a blank row is how a missing value is saved.
        inner = sorted(row for row in blank if row < end) if sum(map(bool, names)) > 1 else []
        self._blanks = [header + 2 + row for row in inner]
        body, rows = body.head(end), rows.head(end)
        if inner:
            kept = pl.repeat(True, end, eager=True).scatter(inner, False)
            body, rows = body.filter(kept), rows.filter(kept)
        self._body = body
        sample = pl.concat([column.alias("") for column in body.head(10 * HEAD)])
        super().__init__(origin, names, body.to_series, rows, Notation(decimal_mark, sample))

    def column(self, name: str, span: Span | None) -> Column:
        if not self._is_checked:  # Not before now: a workbook may have sheets that no model reads.
            self._check()
            self._is_checked = True
        return super().column(name, span)

    def _check(self) -> None:
        if self._body.is_empty():
            raise DataError(f"{self.origin} has a header in row {self._header_row}, but no rows below it")
        last = self._body.row(-1)
        place, cell = next((place, cell.strip()) for place, cell in enumerate(last) if cell and cell.strip())
        if _TOTAL.fullmatch(cell) and (self._body.to_series(place) == last[place]).sum() == 1:
            assert self.rows is not None
            raise DataError(
                f"the last row of {self.origin}, row {self.rows[-1]}, begins with {cell!r}, "
                "so it seems to sum up the others",
                hint="delete that row; if it is data like the rest, move it up",
            )
        if self._header_row > 1:
            _log.info("The header of %s is in row %d", self.origin, self._header_row)
        if self._blanks:
            _log.info("Skipping the blank %s of %s", _rows(self._blanks), self.origin)
        if self._remarks:
            message = f"The text in {_rows(self._remarks)} of {self.origin} is taken as a note, not as data."
            warnings.warn(message, BmodWarning, stacklevel=2)


def _blank_rows(body: pl.DataFrame) -> set[int]:
    """Each column is looked at only in the rows that are blank so far."""
    rows = None
    for column in body:
        if rows is not None and rows.is_empty():
            break
        cells = column if rows is None else column.gather(rows)
        blank = (cells.str.strip_chars() == "").fill_null(True)
        rows = blank.arg_true() if rows is None else rows.filter(blank)
    return set(() if rows is None else rows)


def _end(body: pl.DataFrame, blank: set[int]) -> int:
    """Where the data ends. Below it may be blank rows, and notes in the first column."""
    end = body.height
    for row in reversed(range(body.height)):
        if row in blank:
            end = row
            continue
        first, *others = body.row(row)
        if end - row > _MOST_NOTES or not others or any(others) or not is_word(pl.Series([first]))[0]:
            break
        if _REMARK.match(first) and end == row + 1:
            end = row
    return end


def _rows(numbers: list[int]) -> str:
    return f"row{'s' * (len(numbers) > 1)} {listed(map(str, numbers))}"


def no_header(origin: str) -> DataError:
    return DataError(f"{origin} has no header", hint="put the names of the columns in its first row")
