"""A second table with a row for each group, spread over the rows of the main one."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bmod import BmodWarning

from .column import Column, listed
from .dataset import DataSet
from .orders import refuse_other_orders
from .sources import Sources, find


def joined(sources: Sources, keys: Collection[str], wanted: Collection[str]) -> Sources:
    """`keys` are the columns of labels, among the `wanted` ones. A table may bring the key for the next."""
    refuse_other_orders(sources, {*keys, *wanted})
    result = Sources(sources)
    sets = result.sets = list(sources.sets)
    for _ in sets[1:]:
        # The longest first: a table of states must not be left with the rows of one of counties.
        if not (join := max(_joins(sets, keys, wanted), key=lambda join: join.main.shape, default=None)):
            break
        sets[sets.index(join.table)] = _spread(*join)
    return result


class _Join(NamedTuple):
    table: DataSet
    name: str  # What the model calls the column of labels.
    key: Column
    main: Column


def _joins(sets: Sequence[DataSet], keys: Collection[str], wanted: Collection[str]) -> Iterator[_Join]:
    for key in keys:
        columns = {each: column for each in sets if (column := find(each, key, None, wanted))}
        columns = {each: column for each, column in columns.items() if column.in_table}
        main = max(columns, key=lambda each: columns[each].shape, default=None)
        for each, column in columns.items():
            if main and _adds_to(main, each, wanted) and _is_by_group(column, columns[main]):
                yield _Join(each, key, column, columns[main])


def _is_by_group(key: Column, main: Column) -> bool:
    """A table as long as the main one is, if it has the same groups, once each, in another order."""
    if key.shape != main.shape:
        return True
    own, other = key.texts(), main.texts()
    return bool((own != other).any()) and len(set(own)) == len(own) and set(own) == set(other)


def _adds_to(main: DataSet, other: DataSet, wanted: Collection[str]) -> bool:
    return any(other.matching(name, wanted) and not main.matching(name, wanted) for name in wanted)


def _spread(table: DataSet, name: str, key: Column, main: Column) -> DataSet:
    (labels, codes), (main_labels, main_codes) = key.labels(), main.labels()
    for column, each in ((key, codes), (main, main_codes)):
        column.refuse_missing(each == 0, "the two tables are matched by it, so each row needs a label")
    rows: dict[str, int] = {}
    for row, code in enumerate(codes):
        if (first := rows.setdefault(label := labels[code - 1], row)) != row:
            hint = f"to go with {main.origin}, it must have one row for each {key.name}"
            raise key.fault(row, f"is {label!r}, as is row {key.row(first)}", hint)
    positions = np.array([rows.get(label, -1) for label in main_labels])[main_codes - 1]
    if (positions < 0).any():
        label = main_labels[main_codes[position := int(positions.argmin())] - 1]
        raise main.fault(position, f"is {label!r}, for which {key.origin} has no row", "add one")
    if unused := sorted(rows.keys() - set(main_labels)):
        message = f"{main.origin} has no rows for the {key.name} {listed(unused)} of {key.origin}"
        warnings.warn(f"{message}, so the model has no element for that.", BmodWarning, stacklevel=2)
    return table.gathered(positions, key.name, name if len(main_labels) < len(main_codes) else "")
