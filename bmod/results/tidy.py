"""The draws as one long table: a row for each draw of each element."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from bmod.data.tables.writing import without_formulas

from .dimensions import name_dimensions
from .fit import Fit

_ROWS_AT_ONCE = 2**20


def write_csv(fit: Fit, path: Path) -> None:
    with path.open("wb") as file:
        for number, piece in enumerate(_pieces(fit, without_formulas)):
            # Without the byte-order mark, Excel garbles accents.
            piece.write_csv(file, include_header=not number, include_bom=not number and _has_accents(fit))


def write_parquet(fit: Fit, path: Path) -> None:
    with path.open("wb") as file:
        pl.concat(_pieces(fit, lambda texts: texts)).write_parquet(file)


def _has_accents(fit: Fit) -> bool:
    return not all("".join(axis.labels).isascii() for axes in fit.axes.values() for axis in axes if axis)


def _pieces(fit: Fit, escape: Callable[[pl.Series], pl.Series]) -> Iterator[pl.DataFrame]:
    """An empty table with all the columns, and then its rows."""
    ranks = {name: draws.ndim - 2 for name, draws in fit.items()}
    numbered = [f"index_{axis + 1}" for axis in range(max(ranks.values(), default=0))]
    dimensions = name_dimensions(ranks, fit.axes, ["chain", "draw", "variable", "value", *numbered])
    coordinates: dict[str, list[pl.Series]] = {name: [] for name in fit}
    for name, axes in dimensions.items():
        for place, (axis, size) in enumerate(zip(axes, fit[name].shape[2:], strict=True)):
            if axis:
                labels = escape(pl.Series(axis.name, axis.labels, pl.String))
                coordinates[name].append(labels.cast(pl.Categorical))
            else:
                coordinates[name].append(pl.Series(numbered[place], np.arange(1, size + 1), pl.Int32))
    indices = {each.name: each.dtype for own in coordinates.values() for each in own}
    empty = pl.DataFrame(
        schema={
            "chain": pl.Int32,
            "draw": pl.Int32,
            "variable": pl.Categorical,
            **{name: indices[name] for name in sorted(indices, key=numbered.__contains__)},
            "value": pl.Float64,
        }
    )
    yield empty
    # A simulated outcome is named as it is written, which may be `-log(y)`.
    for title, (name, draws) in zip(escape(pl.Series([*fit], dtype=pl.String)), fit.items(), strict=True):
        flat = draws.reshape(-1)
        for start in range(0, math.prod(draws.shape), _ROWS_AT_ONCE):
            values = flat[start : start + _ROWS_AT_ONCE]
            chain, draw, *own = np.unravel_index(np.arange(start, start + len(values)), draws.shape)
            piece = pl.DataFrame({"chain": chain + 1, "draw": draw + 1, "value": values}).with_columns(
                *(each.gather(index) for each, index in zip(coordinates[name], own, strict=True)),
                variable=pl.lit(title),
            )
            yield piece.select(
                (pl.col(column) if column in piece.columns else pl.lit(None).alias(column)).cast(kind)
                for column, kind in empty.schema.items()
            )
