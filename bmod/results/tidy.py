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
    pieces = _pieces(fit, without_formulas)
    header = pl.DataFrame([without_formulas(pl.Series(next(pieces).columns))]).transpose()
    with path.open("wb") as file:
        # Without the byte-order mark, Excel garbles accents.
        header.write_csv(file, include_header=False, include_bom=_has_accents(fit))
        for piece in pieces:
            piece.write_csv(file, include_header=False)


def write_parquet(fit: Fit, path: Path) -> None:
    with path.open("wb") as file:
        pl.concat(_pieces(fit, lambda texts: texts)).write_parquet(file)


def _has_accents(fit: Fit) -> bool:
    axes = (axis for own in fit.axes.values() for axis in own if axis)
    return not all("".join([axis.name, *axis.labels]).isascii() for axis in axes)


def _pieces(fit: Fit, escape: Callable[[pl.Series], pl.Series]) -> Iterator[pl.DataFrame]:
    """An empty table with all the columns, and then its rows."""
    ranks = {name: draws.ndim - 2 for name, draws in fit.items()}
    numbered = [f"index_{axis + 1}" for axis in range(max(ranks.values(), default=0))]
    dimensions = name_dimensions(ranks, fit.axes, ["chain", "draw", "variable", "value", *numbered])
    # Columns get their names last: to polars' expressions, a name such as `*` is a pattern.
    coordinates: dict[str, dict[str, pl.Series]] = {name: {} for name in fit}
    for name, axes in dimensions.items():
        for place, (axis, size) in enumerate(zip(axes, fit[name].shape[2:], strict=True)):
            if axis:
                coordinates[name][axis.name] = escape(pl.Series(axis.labels, dtype=pl.String)).cast(
                    pl.Categorical
                )
            else:
                coordinates[name][numbered[place]] = pl.Series(np.arange(1, size + 1), dtype=pl.Int32)
    indices = {key: each.dtype for own in coordinates.values() for key, each in own.items()}
    empty = pl.DataFrame(
        schema={
            "chain": pl.Int32,
            "draw": pl.Int32,
            "variable": pl.Categorical,
            **{name: kind for name, kind in indices.items() if name not in numbered},
            **{name: indices[name] for name in numbered if name in indices},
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
            columns = {
                "chain": pl.Series(chain + 1),
                "draw": pl.Series(draw + 1),
                "variable": pl.Series([title], dtype=pl.Categorical).new_from_index(0, len(values)),
                "value": pl.Series(values),
            }
            for (key, each), index in zip(coordinates[name].items(), own, strict=True):
                columns[key] = each.gather(index)
            blank = pl.Series().clear(len(values))
            yield pl.DataFrame(
                {key: columns.get(key, blank).cast(kind) for key, kind in empty.schema.items()}
            )
