"""CSV and TSV files. Every cell is read as text, so that a zip code keeps its zeros."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import polars as pl

from bmod.grammar.errors import DataError

from .layout import HEAD, Sheet, header_row, no_header

_SEPARATORS = ";\t|,"  # The comma is last in a tie, since it also occurs in numbers and in text.


def read_delimited(path: Path) -> list[Sheet]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(islice(file, HEAD))
            if not "".join(lines).strip():
                raise DataError(f"{path} is empty")
            separator = _separator(lines)
            head = _sample(lines, separator)
            if (header := header_row(head)) is None:
                raise no_header(str(path))
            width = len(head[header])
            if width == 1 and separator == "," and not any(map(_has_word_after_comma, lines[header:])):
                separator = ";"  # A single column, with decimal commas.
            grid = _read_plain(path, lines, separator, width)
            if grid is None:
                file.seek(0)
                grid = _read_any(path, file, separator, header, width)
    except UnicodeDecodeError:
        raise DataError(
            f"{path} is not UTF-8 text", hint='save it with the encoding UTF-8: in Excel, as "CSV UTF-8"'
        ) from None
    return [Sheet(str(path), grid, header, "," if separator == ";" and width > 1 else ".")]


def _separator(lines: list[str]) -> str:
    """The one that cuts most lines into the same number of cells."""
    if told := re.fullmatch(r'"?sep=(.)"?\s*', lines[0]):
        return told[1]

    def agreeing(separator: str) -> int:
        widths = Counter(len(row) for row in _sample(lines, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    return max(_SEPARATORS, key=agreeing)


def _has_word_after_comma(line: str) -> bool:
    return bool(re.search(r",(?!\d)", line))


def _sample(lines: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # Reading the whole file reports it.
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=separator != " "))
    return rows


def _schema(width: int) -> dict[str, type[pl.String]]:
    return dict.fromkeys(map(str, range(width)), pl.String)


def _read_plain(path: Path, lines: list[str], separator: str, width: int) -> pl.DataFrame | None:
    """With polars, which is fast, but takes only regular files and cannot say which row is not."""
    if re.search(rf'\r(?!\n)|(^|\n|{re.escape(separator)}) +"', "".join(lines)):
        return None
    with path.open("rb") as file, suppress(pl.exceptions.PolarsError):
        return pl.read_csv(
            file, has_header=False, separator=separator, schema=_schema(width), missing_columns="insert"
        )
    return None


def _read_any(path: Path, lines: Iterable[str], separator: str, header: int, width: int) -> pl.DataFrame:
    rows: list[list[str]] = []
    for row in _rows(path, lines, separator):
        if len(rows) > header and "".join(row[width:]).strip():
            raise DataError(
                f"row {len(rows) + 1} of {path} has {len(row)} cells, but the header has {width}",
                hint=f"put quotes around a cell that has {separator!r} in it, and give every column a name",
            )
        rows.append(row[:width] + [""] * (width - len(row)))
    return pl.DataFrame(rows, _schema(width), orient="row")


def _rows(path: Path, lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    count = 0
    try:
        # Strict, because otherwise a quote that is never closed takes in all the rows below it.
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=True):
            count += 1
            yield row
    except csv.Error as error:
        raise DataError(
            f"row {count + 1} of {path} has a quote that does not close at the end of its cell ({error})",
            hint='close the quote; inside quotes, write a quote as ""',
        ) from None
