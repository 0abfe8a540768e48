"""Feeding a program's integer indices from columns of labels, and counting their groups."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod import BmodWarning
from bmod.compiler.checking.typed import Symbol
from bmod.elements import Axis
from bmod.grammar.errors import DataError

from .arrays import FILL_IN, check_rank, to_array
from .column import Column, alphabetical, listed
from .dataset import DataSet
from .sources import merged
from .usage import Grouping, Usage

Finder = Callable[[Symbol], Mapping[DataSet, Column]]  # A variable's column in each source that has one.


@dataclass
class Groups:
    count: int
    axis: Axis | None = None
    indices: dict[Symbol, NDArray[Any]] = field(default_factory=dict)
    keys: dict[Symbol, Column] = field(default_factory=dict)  # The labels beside data that is one a group.


def read_groups(grouping: Grouping, usage: Usage, find: Finder, counted: bool) -> Groups | None:
    """`counted` says that the data gives the number of groups. None if numbers say all there is."""
    found = {index: columns for index in grouping.indices if (columns := find(index))}
    per_group = {
        symbol: next(iter(sources))
        for symbol in usage.declarations
        if symbol.origin == "data"
        and grouping.sizes.keys() & usage.sizes(symbol)
        and (sources := find(symbol))
    }
    # A table with a row for each group has their labels too, beside the data that it gives for them.
    keys = {
        symbol: columns[source]
        for symbol, source in per_group.items()
        for index, columns in found.items()
        if source in columns and columns[source].in_table and index not in per_group
        if usage.sizes(symbol)[0] in grouping.sizes and len(columns[source].shape) == 1
    }
    every = [column for columns in found.values() for column in columns.values()]
    indices = {
        index: merged([each for each in columns.values() if each not in keys.values()] or [*columns.values()])
        for index, columns in found.items()
    }
    if not keys and not any(column.is_text for column in every):
        if counted or per_group or not found:
            return None
        if groups := _numbered(indices, usage):
            return groups

    for index, column in indices.items():
        check_rank(column, column.shape, index)
        _check_labels(column, index, usage)
    labels, name = _all_labels(every), "_or_".join(index.name for index in found)
    for symbol in (symbol for symbol in per_group if symbol not in keys):
        _warn(
            f"'{symbol.name}' in {per_group[symbol].origin} has no labels beside it, so it is taken to be in "
            f"the order {listed(labels)}. To be sure, give it in a table with the column '{name}'."
        )
    codes = {index: _codes(column, labels) for index, column in indices.items()}
    return Groups(len(labels), Axis(name, labels), codes, keys)


def by_group(values: NDArray[Any], column: Column, key: Column, labels: tuple[str, ...]) -> NDArray[Any]:
    """The one value of each label, from rows that have their labels in `key`."""
    codes = _codes(key, labels) - 1
    present, firsts = np.unique(codes, return_index=True)
    if len(present) < len(labels):
        lacking = [repr(labels[code]) for code in np.setdiff1d(np.arange(len(labels)), present)]
        message = f"{column.origin} has no '{column.name}' for the {key.name} {listed(lacking)}"
        raise DataError(message, column.span, "add a row for each")
    if len(differ := np.flatnonzero(values != values[firsts][codes])):
        position = int(differ[0])
        code = codes[position * len(values) // values.size]
        raise column.fault(
            position,
            f"differs from row {key.row(int(firsts[code]))}, though both are of {labels[code]!r}",
            f"'{column.name}' is declared with one value for each {key.name}",
        )
    return values[firsts]


def _numbered(columns: Mapping[Symbol, Column], usage: Usage) -> Groups | None:
    """Numbers that count from 1 are the indices themselves. None for others, such as zip codes."""
    arrays = {index: to_array(column, index) for index, column in columns.items()}
    used = np.unique(np.concatenate([array.ravel() for array in arrays.values()]))
    count = int(used.max(initial=0))
    if len(used) == count and used.min(initial=1) == 1:
        return Groups(count, indices=arrays)
    first = next(iter(columns.values()))
    subject = f"'{first.name}' in {first.origin}"
    if (used[0] < 1 or count > 2 * len(used)) and usage.pure_indices.issuperset(columns):
        _warn(f"{subject} does not count from 1, so its {len(used):,} distinct numbers are taken as labels.")
        return None
    if used[0] >= 1:
        _warn(f"{subject} goes up to {count}, so there are {count} groups; {count - len(used)} have no row.")
    return Groups(count, indices=arrays)


def _check_labels(column: Column, index: Symbol, usage: Usage) -> None:
    if not column.is_text:
        return
    labels, codes = column.labels()
    is_word = np.array([False, *(not label.isdecimal() for label in labels)])[codes].ravel()
    position = int(is_word.argmax())
    problem = f"is the text {labels[codes.flat[position] - 1]!r}"
    if index in usage.ordered and not column.has_own_order:
        hint = (
            "their order cannot be guessed: write them as 1, 2, ..., or declare the levels in the short form"
        )
        raise column.fault(position, f"{problem}, but the model needs ordered categories", hint)
    if 0 < 2 * is_word.sum() < is_word.size:
        _warn(f"{column.where(position)} {problem}, so the numbers of that column are taken as labels too.")


def _all_labels(columns: list[Column]) -> tuple[str, ...]:
    each = [column.labels().labels for column in columns]
    labels = tuple(dict.fromkeys(label for own in each for label in own))
    if whole := next((own for own in each if len(own) == len(labels)), None):
        return whole
    return tuple(sorted(labels, key=lambda label: (label.isdecimal() and len(label), alphabetical(label))))


def _codes(column: Column, labels: tuple[str, ...]) -> NDArray[np.int64]:
    codes = column.labels(labels).codes
    column.refuse_missing(codes == 0, FILL_IN)
    return codes


def _warn(message: str) -> None:
    warnings.warn(message, BmodWarning, stacklevel=2)
