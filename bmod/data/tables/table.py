"""A table with a header, and its columns."""

import re
import reprlib
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bmod.compiler.dates import AS_A_NUMBER
from bmod.grammar.source import Span

from ..column import Column, header_key, tidy
from ..dataset import DataSet
from ..values import ValueColumn
from .notation import NO_LABEL, NO_NUMBER, Notation, Parsed

_LIKE_A_DATE = r" *\d{1,4}([-/.])\d\d?\1\d{1,4}\b"


class Table(DataSet):
    is_table = True
    key = ""  # That of its columns.

    def __init__(
        self,
        origin: str,
        header: Sequence[str],
        cells: Callable[[int], pl.Series],
        rows: pl.Series | None = None,
        notation: Notation | None = None,
    ) -> None:
        """`cells` gives a column by its place. A sheet of text also has `rows` and a `notation`."""
        self.origin, self.rows, self.notation = origin, rows, notation
        self._header, self._cells = list(map(tidy, header)), cells
        self.names = list(filter(None, self._header))

    def matching(self, name: str, taken: Collection[str] = ()) -> list[str]:
        if name in self.names:
            return [name] * self.names.count(name)
        return [each for each in self._by_key.get(header_key(name), ()) if each not in taken]

    def column(self, name: str, span: Span | None) -> Column:
        cells = self._cells(self._header.index(name))
        if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
            return ValueColumn(name, cells.to_list(), self.origin, span)
        return TableColumn(name, cells, self, span)

    def as_read(self) -> list[pl.Series]:
        """Every column that has a name."""
        return [self._cells(place).alias(name) for place, name in enumerate(self._header) if name]

    def gathered(self, positions: NDArray[Any], without: str, key: str = "") -> Table:
        header = [name if name != without else "" for name in self._header]
        rows = pl.Series(positions + 1) if self.rows is None else self.rows.gather(positions)
        table = Table(self.origin, header, lambda k: self._cells(k).gather(positions), rows, self.notation)
        table.key = key
        return table

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.names:
            names.setdefault(header_key(name), []).append(name)
        return names


class TableColumn(Column):
    in_table = True

    def __init__(self, name: str, cells: pl.Series, table: Table, span: Span | None) -> None:
        self.name, self.origin, self.span, self.key = name, table.origin, span, table.key
        self._cells, self._table, self._notation = cells, table, table.notation or Notation()
        self.has_own_order = isinstance(cells.dtype, pl.Enum)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self._cells),)

    @cached_property
    def is_text(self) -> bool:
        if not self._is_numeric and self._notation.parse(self._text.head(1)).values.has_nulls():
            return True  # Without trying to read a million labels as numbers.
        return self._parsed.values.has_nulls()

    def numbers(self) -> NDArray[np.float64]:
        values, ambiguous = self._parsed
        if values.has_nulls():
            bad = values.is_null().arg_true()
            others = f"; nor {'is 1 more cell' if len(bad) == 2 else f'are {len(bad) - 1:,} more cells'}"
            raise self.fault(
                bad[0],
                f"is {reprlib.repr(self._text[bad[0]].strip())}, not a number{others * (len(bad) > 1)}",
                AS_A_NUMBER
                if re.match(_LIKE_A_DATE, self._text[bad[0]])
                else "write a plain number with the column's decimal mark; a missing one is empty, or NA",
            )
        if ambiguous is not None:
            cell = self._text[ambiguous].strip()
            whole, fraction = re.split("[.,]", cell)
            raise self.fault(
                ambiguous,
                f"is {cell!r}, whose mark may be a decimal one or separate thousands",
                f"write {whole}{fraction}, or else {cell}0",
            )
        return values.to_numpy(writable=True)

    def where(self, position: int) -> str:
        return f"row {self.row(position)}, column '{self.name}' of {self.origin}"

    def row(self, position: int) -> int:
        return position + 1 if self._table.rows is None else int(self._table.rows[position])

    @property
    def _is_numeric(self) -> bool:
        return self._cells.dtype.is_numeric() or self._cells.dtype in (pl.Boolean, pl.Null)

    @cached_property
    def _text(self) -> pl.Series:
        cells = self._cells
        if cells.dtype.is_temporal():  # As numbers they would be in units that nobody chose.
            return cells.dt.to_string().str.replace(r" 00:00:00(\.0+)?$", "")
        return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)

    @cached_property
    def _parsed(self) -> Parsed:
        if self._is_numeric:
            return Parsed(self._cells.cast(pl.Float64).fill_null(np.nan))
        return self._notation.parse(self._text)

    def _distinct(self) -> tuple[list[str], NDArray[Any]]:
        text = self._text.fill_null("")
        dtype = self._cells.dtype
        distinct = text.unique(maintain_order=True)
        if isinstance(dtype, pl.Enum):
            distinct = pl.concat([dtype.categories, distinct]).unique(maintain_order=True)
        places = text.cast(pl.Enum(distinct)).to_physical().to_numpy()
        if not self.is_text:  # TRUE and true are one label, and so are 0,5 and 0.5.
            distinct = distinct.str.replace(r"^(?i)\s*true\s*$", "TRUE").str.replace(
                r"^(?i)\s*false\s*$", "FALSE"
            )
            if self._notation.has_decimal_comma:
                distinct = distinct.str.replace(r"^([^.]*),", "${1}.")
        return distinct.to_list(), places

    def _means_missing(self, label: str) -> bool:
        if not self.is_text:
            return label.lower() in NO_NUMBER
        # A frame has a null of its own, so there "NA" is a label.
        return label in NO_LABEL if self._table.notation else not label

    def _as_numbers(self, labels: list[str]) -> list[float]:
        return Notation().parse(pl.Series(labels, dtype=pl.String)).values.fill_null(np.inf).to_list()
