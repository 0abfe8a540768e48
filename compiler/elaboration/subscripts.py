"""What is meant by the indices that a user wrote: labels, positions, or a row's own value."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bmod.grammar import ast
from bmod.grammar.errors import CompileError, did_you_mean

from .groups import is_of_groups, require_constant
from .indexing import Index, Range, check_count, index
from .inputs import listed
from .outline import ROW
from .trees import root_name
from .values import Axis, Value, integer

if TYPE_CHECKING:
    from .expressions import Scope


def indexed(scope: Scope, node: ast.Indexed, operand: Value) -> Value:
    check_count(operand, len(node.indices), node.span)
    first, *rest = node.indices
    if operand.rank > 1 and isinstance(node.operand, ast.Indexed) and scope.column(node.operand.indices[0]):
        inner = node.operand.span.text
        raise CompileError(
            "these brackets would pick a row", node.span, f"write '{inner[:-1]}, {first.span.text}]'"
        )
    if (name := scope.column(first)) and name != ROW and _goes_with_rows(scope, operand, name):
        _require_one_value_for_each(scope, name, operand, node)
        if not rest:
            return operand
        rows = scope.inputs.identity(f"{name}_row", operand.axes[0], first.span)
        return index(scope.operations, node.span, operand, [rows, *_indices(scope, node, operand)[1:]])
    if isinstance(first, ast.Indexed) and (name := _group_of_rows(scope, first, operand)):
        _require_one_value_for_each(scope, name, operand, node)  # `u[county[n]]` is then `u[n]`.
        return _at(scope, replace(node, indices=(*first.indices, *rest)), operand)
    if scope.outer and (key := scope.inputs.key_of(node.operand)) and operand.axes[0] == scope.inputs.rows:
        text = node.operand.span.text
        raise CompileError(
            f"'{text}' comes from a table with a row for each {key}, so a position in it is ambiguous",
            first.span,
            f"write '{text}[{key}[n]]' for row n; "
            f"for label j, define 'own[{key}] = {text}' and take 'own[j]'",
        )
    return _at(scope, node, operand)


def _group_of_rows(scope: Scope, index: ast.Indexed, operand: Value) -> str | None:
    """The `county` of `u[county[n]]`, unless its numbers stand for rows, as in `x[neighbour[n]]`."""
    name, inputs = scope.column(index.operand), scope.inputs
    if not name or name == ROW or not _goes_with_rows(scope, operand, name):
        return None
    is_labels = name in inputs.outline.defining or inputs.columns[name].is_text
    return name if is_labels or is_of_groups(inputs, operand, name) else None


def _at(scope: Scope, node: ast.Indexed, operand: Value) -> Value:
    return index(scope.operations, node.span, operand, _indices(scope, node, operand))


def _goes_with_rows(scope: Scope, operand: Value, column: str) -> bool:
    """A series that only happens to be as long as the table has an order of its own."""
    if operand.axes[0] != scope.inputs.axes(column)[0]:
        return False
    outline, text = scope.inputs.outline, operand.span.text
    return not outline.is_defined(text) or any(
        each == ROW or scope.inputs.is_column(each, any_rank=True) for each in outline.ingredients(text)
    )


def _require_one_value_for_each(scope: Scope, name: str, operand: Value, node: ast.Indexed) -> None:
    if scope.inputs.has_a_row_for_each(name):
        _refuse_other_rows(scope, name, node)
        return
    if operand.column not in scope.inputs.columns:
        text = node.operand.span.text
        hint = f"write '{text}' alone, or define it as '{text}[{name}] = ...'"
        raise CompileError(f"'{text}' has an element for each row, not for each {name}", node.span, hint)
    require_constant(scope.inputs, operand, [name], node.span.text)


def _refuse_other_rows(scope: Scope, name: str, node: ast.Indexed) -> None:
    """With a label for each row, `x[id]` is the row's own `x`. But `x[partner]` means another row's."""
    inputs, text = scope.inputs, node.operand.span.text
    if name in inputs.outline.defining:
        return
    rows = np.arange(1, len(inputs.coded(name)) + 1)
    numbers = rows if inputs.columns[name].is_text else inputs.numbers(name)
    if inputs.kin_of(name) != [name] or ((numbers != rows).any() and np.isin(numbers, rows).all()):
        raise CompileError(
            f"'{text}' has an element for each row, so '{name}' may mean this row or another",
            node.span,
            f"for this row's own, write '{text}' alone; "
            f"for the row with that number, '{text}[{name} + 0]'; "
            f"or label the rows, as in 'own[id] = {text}', and take 'own[{name}]'",
        )


def _indices(scope: Scope, node: ast.Indexed, operand: Value) -> Sequence[Index]:
    indices: list[Index] = []
    for position, (each, axis) in enumerate(zip(node.indices, operand.axes, strict=False)):
        if isinstance(each, ast.Slice):
            ends = (scope.integer(e, "the end of a range") if e else None for e in (each.first, each.last))
            indices.append(Range(*ends))
        elif isinstance(each, ast.Label):
            indices.append(position_of(each, scope.labelled.get((node.operand.span.text, position), axis)))
        elif label := _numeric_label(scope, each, axis, node):
            indices.append(position_of(label, axis))
        elif (
            (name := root_name(each))
            and scope.column(name)
            and _is_by_label(scope, name, axis, node, position)
        ):
            if not position:
                scope.inputs.warn_of_order(operand, scope.inputs.label_axis(name.text, name.span))
            indices.append(scope.codes(each))
        else:
            indices.append(_positions(scope, each, axis, node))
    return indices


def _numeric_label(scope: Scope, index: ast.Expression, axis: Axis, whole: ast.Indexed) -> ast.Label | None:
    """`a[0]` is the element that the summary calls so. A declared variable keeps Stan's positions."""
    number = _number(index.span.text) if isinstance(index, ast.Number | ast.Unary) else None
    if number is None or whole.operand.span.text in scope.inputs.outline.declared:
        return None
    equal = [label for label in axis.labels if _number(label) == number]
    places = range(1, len(axis.labels) + 1)
    moved = (
        label
        for k, label in zip(places, axis.labels, strict=True)
        if (n := _number(label)) and n != k and n.is_integer() and int(n) in places
    )
    if not equal and number.is_integer() and int(number) in places and (other := next(moved, None)):
        text = whole.operand.span.text
        raise CompileError(
            f"'{text}[{other}]' is the label {other}, so this cannot be a position; "
            f"the labels are {listed(axis.labels)}",
            index.span,
            f"write '{text}[{axis.labels[int(number) - 1]}]' for the element at this position",
        )
    return ast.Label(index.span, index.span.text if index.span.text in equal else equal[0]) if equal else None


def _is_by_label(scope: Scope, name: ast.Name, axis: Axis, node: ast.Indexed, position: int) -> bool:
    """A column of numbers gives positions, unless it has just as many labels as the axis has elements."""
    inputs, subject = scope.inputs, node.operand.span.text
    own = inputs.label_axis(name.text, name.span)
    if axis.rows and axis != own:
        raise CompileError(f"'{subject}' has {axis}, so '{name.text}' cannot index it", name.span)
    if axis == own or not own.rows:
        return True
    if axis.length == own.length:
        if (earlier := scope.labelled.setdefault((subject, position), own)).labels != own.labels:
            message = f"'{subject}' is indexed by '{earlier.name}' and '{name.text}', whose labels differ"
            raise CompileError(message, name.span, "give each a variable of its own, or spell them alike")
        return True
    if inputs.columns[name.text].is_text:
        hint = f"let the labels give the size, as in 'vector[{name.text}] {subject}'"
        has = axis if axis.length else "none"
        raise CompileError(
            f"'{name.text}' has {own.length} labels, but '{subject}' has {has}", name.span, hint
        )
    return False


def _positions(scope: Scope, node: ast.Expression, axis: Axis, whole: ast.Indexed) -> Value:
    value = scope.operations.as_int(scope.value(node), "an index")
    if value.constant is not None and axis.labels and not 0 < value.constant <= len(axis.labels):
        text = whole.operand.span.text
        hint = f"""a number is a position; for a label write '{text}["{value.constant}"]'"""
        raise CompileError(f"'{text}' has only {axis.length} elements", node.span, hint)
    return value


def _number(text: str) -> float | None:
    try:
        return float({"FALSE": "0", "TRUE": "1"}.get(text, text))
    except ValueError:
        return None


def position_of(label: ast.Label, axis: Axis) -> Value:
    if label.text not in axis.labels:
        known = listed(axis.labels)
        hint = did_you_mean(label.text, axis.labels) or (f"the labels are {known}" if known else None)
        raise CompileError(f"there is no label '{label.text}' here", label.span, hint)
    return integer(label.span, axis.labels.index(label.text) + 1)
