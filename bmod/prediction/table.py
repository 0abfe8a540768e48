"""Predictions as a table, beside the columns that they were made from."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bmod.data import Sources
from bmod.data.tables import Table
from bmod.data.tables.writing import is_plain, spreadsheet_text
from bmod.grammar.errors import BmodError
from bmod.grammar.files import replacing
from bmod.plugins import OptionError

from .results import Prediction

_FIGURES = ("mean", "sd", "aleatoric_sd", "epistemic_sd", "lower", "upper")
_OF_CLASSES = ("expected_entropy", "mutual_information")
_ROWS_SHOWN = 10


def frame(predictions: Mapping[str, Prediction], sources: Sources, as_read: bool) -> pl.DataFrame:
    """With `as_read`, the cells of a text file stay as they were typed."""
    count = len(next(iter(predictions.values())).mean)
    given = {each.name: each if as_read else _typed(each) for each in _given(sources, count)}
    own = {name: list(_columns(each)) for name, each in predictions.items()}
    is_prefixed = len(own) > 1 or any(each.name in given for columns in own.values() for each in columns)
    for outcome, columns in own.items():
        for column in columns:
            name = f"{outcome}_{column.name}" if is_prefixed else column.name
            while name in given:
                name += "_"
            given[name] = column.alias(name)
    return pl.DataFrame([*given.values()])


def check_ending(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise OptionError(f"the name {path} does not show a format", hint="end it in .csv or .parquet")


def write(predictions: Mapping[str, Prediction], sources: Sources, path: Path) -> None:
    check_ending(path)
    is_csv = path.suffix.lower() == ".csv"
    table = frame(predictions, sources, as_read=is_csv)
    try:
        with replacing(path) as unfinished, unfinished.open("wb") as file:
            if is_csv:
                table = pl.DataFrame(list(map(spreadsheet_text, table)))
                table.write_csv(file, include_bom=not is_plain(table))
            else:
                table.write_parquet(file)
    except OSError as error:
        raise BmodError(f"cannot write the predictions to {path}: {error.strerror or error}") from None


def preview(predictions: Mapping[str, Prediction]) -> str:
    """The first rows of each outcome, and how many need review."""
    parts = []
    for name, each in predictions.items():
        count, columns = len(each.mean), [column.head(_ROWS_SHOWN) for column in _columns(each)]
        cells = [["row", *map(str, range(1, min(count, _ROWS_SHOWN) + 1))]]
        cells += [[c.name, *map(_shown, c)] for c in columns if c.name not in ("review", "reason")]
        reasons = ["review", *each.reason[:_ROWS_SHOWN]]
        widths = [max(map(len, column)) for column in cells]
        lines = [
            "  ".join([*map(str.rjust, row, widths, strict=True), why]).rstrip()
            for *row, why in zip(*cells, reasons, strict=True)
        ]
        lines += [f"({_ROWS_SHOWN} of {count:,} rows)"] * (count > _ROWS_SHOWN)
        flagged = int(each.review.sum())
        need = f"{flagged:,} of {count:,} row{'s' * (count != 1)} need{'s' * (flagged == 1)} review."
        parts.append("\n".join([f"Predictions of {name}", "", *lines, "", need]))
    return "\n\n".join(parts)


def _shown(value: Any) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _columns(prediction: Prediction) -> Iterator[pl.Series]:
    for name in _FIGURES:
        yield from _flat(name, getattr(prediction, name))
    if prediction.probabilities is not None:
        for label, values in zip(
            prediction.classes, np.moveaxis(prediction.probabilities, -1, 0), strict=True
        ):
            yield from _flat(f"p_{label}", values)
        for name in _OF_CLASSES:
            yield from _flat(name, getattr(prediction, name))
    if prediction.log_density is not None:
        yield from _flat("log_density", prediction.log_density)
    yield pl.Series("review", prediction.review)
    yield pl.Series("reason", prediction.reason.tolist(), pl.String)


def _flat(name: str, values: Any) -> Iterator[pl.Series]:
    for index in product(*map(range, values.shape[1:])):
        yield pl.Series("_".join([name, *(str(k + 1) for k in index)]), values[:, *index], nan_to_null=True)


def _given(sources: Sources, count: int) -> Iterator[pl.Series]:
    for source in sources.sets:
        if isinstance(source, Table):
            yield from (column for column in source.as_read() if len(column) == count)
            continue
        for column in (source.column(name, None) for name in source.names):
            if column.shape[:1] == (count,) and column.is_text:
                labels, codes = column.labels()
                yield from (
                    pl.Series(each.name, [None, *labels]).gather(each) for each in _flat(column.name, codes)
                )
            elif column.shape[:1] == (count,):
                yield from _flat(column.name, column.numbers())


def _typed(column: pl.Series) -> pl.Series:
    """Numbers, if that loses nothing: a code such as 007 stays text."""
    if column.dtype != pl.String or column.str.contains(r"^\s*0\d").any():
        return column
    cells = column.str.strip_chars().replace("", None)
    options = (cells.cast(kind, strict=False) for kind in (pl.Int64, pl.Float64))
    return next((each for each in options if each.null_count() == cells.null_count()), column)
