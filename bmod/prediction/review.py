"""Which predictions a person should look at, and why."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np

from .layout import Layout
from .reading import Array, Reader, Rows

_USUAL, _MARGIN = 0.99, 1.25  # The default threshold is this much above that quantile of the fit's own rows.
_BEYOND = 0.25  # A predictor is far out past this share of its range in the fit.

Flag = tuple[Array, Array | str]  # Some rows, and the reason for all or for each.


def usual_limit(ignorance: Array) -> float:
    known = ignorance[np.isfinite(ignorance)]
    return _MARGIN * float(np.quantile(known, _USUAL)) if known.size else np.inf


def new_labels(layout: Layout, reader: Reader, rows: Rows) -> Iterator[Flag]:
    for name, codes in rows.values.items():
        recipe = layout.recipes[name]
        if recipe.count and (new := reader.new_labels[recipe.count]):
            first, last = min(new.values()), _by_row(codes, np.max)
            reasons = np.array([f"{recipe.column} {label!r} is new" for label in new], object)
            yield last >= first, reasons[last[last >= first] - first]


def far_out(layout: Layout, rows: Rows, but: Collection[str]) -> Iterator[Flag]:
    """Draws can all agree where there is no data, as when every one puts a probability at 1."""
    for name, values in rows.values.items():
        recipe, old = layout.recipes[name], layout.model.arrays[name]
        if recipe.kind in ("numbers", "days") and name not in but and old.size:
            old = np.moveaxis(old, layout.row_axis(name) or 0, 0)
            low, high = np.nanmin(old, axis=0), np.nanmax(old, axis=0)
            margin = _BEYOND * (high - low)
            is_far = _by_row((values < low - margin) | (values > high + margin), np.any)
            yield is_far, f"{recipe.column} is far outside its range in the fit"


def reasons(flags: list[Flag], count: int) -> Array:
    """The first that applies to each row."""
    result = np.full(count, "", object)
    for rows, reason in reversed(flags):
        result[rows] = reason
    return result


def ignorance(figures: Mapping[str, Array], is_unordered: bool) -> Array:
    return _by_row(figures["mutual_information" if is_unordered else "epistemic_sd"], np.max)


def _by_row(values: Array, reduce: Callable[..., Any]) -> Array:
    return np.asarray(reduce(values, axis=tuple(range(1, values.ndim))))
