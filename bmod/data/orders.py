"""Sources go together row by row, so any sign that their rows are in different orders is an error."""

import warnings
from collections.abc import Collection
from itertools import combinations

import numpy as np

from bmod import BmodWarning
from bmod.compiler.checking.typed import Symbol
from bmod.grammar.errors import DataError

from .column import Column
from .dataset import DataSet
from .sources import Sources


def headers_of(symbols: Collection[Symbol]) -> set[str]:
    """The names, and the first column of each matrix."""
    firsts = {each.name + first for each in symbols if each.type.rank == 2 for first in ("1", "_1")}
    return {each.name for each in symbols} | firsts


def refuse_other_orders(sources: Sources, wanted: Collection[str]) -> None:
    read = {
        each: {found for name in wanted for found in each.matching(name, wanted)}
        for each in sources.sets
        if not each.is_of_a_group
    }
    for first, second in combinations([each for each in read if read[each]], 2):
        _compare_columns(first, second, read[first] | read[second])
    indexed = [
        (f"'{name}' in {each.origin}", index)
        for each in read
        for name in sorted(read[each])
        if (index := each.row_index(name)) is not None
    ]
    firsts = {len(index): (subject, index) for subject, index in reversed(indexed)}
    for subject, index in indexed:
        other, own = firsts[len(index)]
        if not index.equals(own) and index.is_unique and set(index) == set(own):
            raise DataError(
                f"{subject} has the same pandas index as {other}, but in another order",
                hint="put them in one frame; or, to pair them as they stand, use reset_index(drop=True)",
            )


def _compare_columns(first: DataSet, second: DataSet, read: Collection[str]) -> None:
    """A column that the model reads either joins the two, or is checked when it is read."""
    pairs = [
        (first.column(name, None), second.column(other, None))
        for name in (first.names if first.is_table and second.is_table else ())
        for other in second.matching(name)
    ]
    differing = []
    for a, b in pairs:
        if a.in_table and b.in_table and a.shape == b.shape and (row := _first_moved(a, b)) is not None:
            if a.name in read or b.name in read:
                return
            differing.append((a, b, row))
    if differing:
        a, b, row = differing[0]
        raise DataError(
            f"the rows of {a.origin} and {b.origin} are in different orders: {a.where(row)} is "
            f"{a.texts().item(row)!r}, but {b.where(row)} is {b.texts().item(row)!r}",
            hint=f"sort both alike, or merge them; if their rows are unrelated, rename one '{a.name}'",
        )


def _first_moved(a: Column, b: Column) -> int | None:
    """The first row that differs, if the two have the same cells, or identifiers that are mostly the same."""
    with warnings.catch_warnings(action="ignore", category=BmodWarning):  # The model may not use them.
        own, other = a.texts(), b.texts()
    if not (differ := own != other).any():
        return None
    are_identifiers = len(set(own)) == len(set(other)) == len(own) < 2 * np.isin(own, other).sum()
    return int(differ.argmax()) if are_identifiers or (np.sort(own) == np.sort(other)).all() else None
