"""From values with one element for each row to values with one for each label, or each cell of a table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bmod.grammar.errors import CompileError

from .inputs import Array, Inputs
from .values import Value, pick


def for_each_label(inputs: Inputs, value: Value, counters: Mapping[str, Value | None], subject: str) -> Value:
    """`value` at the label that `counters` has for each column, or for a lone None at all its labels."""
    span = value.span
    axes = {name: inputs.label_axis(name, span) for name in counters}
    if not value.rank:
        return value
    for name, axis in axes.items():
        if value.axes[0] == axis:
            return pick(value, counter) if (counter := counters[name]) else value
    if value.axes[0] not in [axis.rows for axis in axes.values()]:
        for axis in axes.values():
            inputs.warn_of_order(value, axis)
        return value
    if value.definition:
        return for_each_label(inputs, value.definition, counters, subject)
    if value.rebuild:
        return value.rebuild(*(for_each_label(inputs, each, counters, subject) for each in value.operands))

    if not value.column or value.column not in inputs.columns:
        each = " and ".join(counters)
        raise CompileError(f"'{span.text}' varies by row, but '{subject}' only by {each}", span)
    if value.is_codes and value.column in counters:
        return counters[value.column] or inputs.identity(f"every_{value.column}", axes[value.column], span)
    # In a table, a column that follows one index alone has a value even for the cells without rows.
    alone = [[name] for name in counters if _varies(inputs, value, [name]) is None]
    by = alone[0] if alone else list(counters)
    require_constant(inputs, value, by, subject)
    cells = _cells(inputs, by)
    shape = [axes[name].length or 0 for name in by]
    rows = np.full(math.prod(shape), -1)
    rows[cells] = np.arange(len(cells))
    if (rows < 0).any():
        empty = np.unravel_index(int(rows.argmin()), shape)
        label = ", ".join(axes[name].labels[k] for name, k in zip(by, empty, strict=True))
        raise CompileError(
            f"'{subject}' needs a value of '{value.column}' for {label}, which has no rows", span
        )
    values = _array(inputs, value)
    keys = tuple(inputs.recipe(name, as_codes=True) for name in by if name in inputs.columns)
    grouped = inputs.add(
        f"{_variable(value)}_by_{'_'.join(by)}",
        values[rows].reshape(*shape, *values.shape[1:]),
        (*(axes[name] for name in by), *value.axes[1:]),
        span,
        replace(inputs.recipes[_variable(value)], by=keys),
    )
    grouped = replace(grouped, int_if=value.int_if, is_codes=value.is_codes)
    for name in by:
        grouped = pick(grouped, counter) if (counter := counters[name]) else grouped
    return grouped


def only_label_of(inputs: Inputs, value: Value) -> str | None:
    """The `county` of `log(a[county])`: the column of labels from which alone this has its rows."""

    def columns(each: Value) -> set[str | None]:
        if each.definition or each.rebuild:
            parts = (each.definition,) if each.definition else each.operands
            return {name for part in parts for name in columns(part)}
        return {each.column if each.is_codes and each.column in inputs.columns else None}

    name, *others = columns(value)
    if others or not name or name not in inputs.outline.defining:
        return None
    return None if inputs.has_a_row_for_each(name) and value.axes[0] == inputs.axes(name)[0] else name


def is_of_groups(inputs: Inputs, value: Value, by: str) -> bool:
    """Whether this is a column that repeats one value for each label."""
    labels = inputs.label_axis(by, value.span).labels
    is_repeated = value.column in inputs.columns and len(labels) < (value.axes[0].length or 0)
    return is_repeated and _variable(value) in inputs.declared and _varies(inputs, value, [by]) is None


def require_constant(inputs: Inputs, value: Value, by: Sequence[str], subject: str) -> None:
    if (rows := _varies(inputs, value, by)) is None:
        return
    assert value.column
    column, values = inputs.columns[value.column], _array(inputs, value)
    labels = inputs.label_axis(value.column, value.span).labels if value.is_codes else ()
    first, second = (labels[values[row] - 1] if labels else values[row] for row in rows)
    group = ", ".join(
        inputs.label_axis(name, value.span).labels[inputs.coded(name)[rows[0]] - 1] for name in by
    )
    width = math.prod(values.shape[1:])
    error = column.fault(
        rows[1] * width,
        f"is {second}, but in row {column.row(rows[0] * width)}, also of {group}, it is {first}",
        f"for '{subject}', '{value.column}' must be constant within each {' and '.join(by)}",
    )
    raise type(error)(error.message, value.span, error.hint)


def _varies(inputs: Inputs, value: Value, by: Sequence[str]) -> tuple[int, int] | None:
    """Two rows of one group that differ."""
    cells, values = _cells(inputs, by), _array(inputs, value)
    first = np.zeros(cells.max(initial=0) + 1, np.int64)
    first[cells[::-1]] = np.arange(len(cells))[::-1]
    differs = (values != values[first[cells]]).any(axis=tuple(range(1, values.ndim)))
    return (int(first[cells[row]]), row) if differs.any() and (row := int(differs.argmax())) else None


def _cells(inputs: Inputs, by: Sequence[str]) -> Array:
    cells = np.array(0)
    for name in by:
        axis = inputs.label_axis(name, inputs.span)
        cells = cells * (axis.length or 0) + (
            inputs.coded(name) - 1 if axis.rows else np.arange(axis.length or 0)
        )
    return cells


def _array(inputs: Inputs, value: Value) -> Array:
    return inputs.declared[_variable(value)].array


def _variable(value: Value) -> str:
    return getattr(value.node, "text", "")
