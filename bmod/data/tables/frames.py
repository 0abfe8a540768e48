"""Tables whose columns already have types: Parquet files, and pandas and polars frames."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bmod.grammar.errors import DataError
from bmod.grammar.source import Span

from ..column import Column
from ..dataset import library_of
from .table import Table


def read_parquet(path: Path) -> list[Table]:
    with path.open("rb") as file:
        try:
            return [read_frame(pl.read_parquet(file), str(path))]
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise DataError(f"cannot read {path} as Parquet: {error}") from None


def read_frame(frame: Any, origin: str) -> Table:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        return Table(origin, frame.columns, frame.to_series)
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    return Table(origin, list(map(str, frame.columns)), lambda place: _from_pandas(frame.iloc[:, place]))


def series_column(name: str, series: Any, origin: str, span: Span | None) -> Column:
    """A series that is one value of a mapping."""
    cells = series if library_of(series, "Series") == "polars" else _from_pandas(series)
    return Table(origin, [name], lambda _: cells).column(name, span)


def _from_pandas(series: Any) -> pl.Series:
    """polars' own conversion needs pyarrow."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind == "M":
        return pl.Series(series.to_numpy("M8[us]"))  # polars has no unit of seconds.
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return pl.Series(series.to_numpy())
    if series.dtype.name == "category":
        levels = [str(level) for level in series.cat.categories]
        return pl.Series([*levels, None], dtype=pl.Enum(levels)).gather(series.cat.codes.to_numpy(np.int64))
    cells = series.to_numpy(object, na_value=None).tolist()
    if any(isinstance(cell, list | np.ndarray) for cell in cells[:1]):
        return pl.Series(cells, dtype=pl.Object)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
