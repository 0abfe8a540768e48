"""Comparisons of text, which become those of its codes or its dates."""

from functools import partial
from typing import TYPE_CHECKING

from bmod.grammar import ast
from bmod.grammar.errors import CompileError

from ..dates import YEAR_FIRST, days_of
from ..types import REAL
from . import subscripts
from .outline import ROW
from .trees import expression, root_name
from .values import Value

if TYPE_CHECKING:
    from .expressions import Scope


def compared(scope: Scope, node: ast.Binary) -> list[Value]:
    """The sides of a comparison as numbers, if it is of text."""
    sides, is_by_order = (node.left, node.right), node.operator not in ("==", "!=")
    if not (name := _beside_a_label(scope, node)):
        return _in_common_codes(scope, node, is_by_order) if all(map(partial(_is_text, scope), sides)) else []
    if is_by_order and not scope.inputs.outline.data[name].levels:
        return _as_days(scope, node, name)
    axis = scope.inputs.label_axis(name, node.span)
    return [
        subscripts.position_of(each, axis) if isinstance(each, ast.Label) else scope.codes(each)
        for each in sides
    ]


def _as_days(scope: Scope, node: ast.Binary, name: str) -> list[Value]:
    """Without declared levels, only dates have an order."""
    if not scope.inputs.is_of_dates(name):
        hint = f'declare its levels from lowest to highest: data {name} in {{"...", "..."}}'
        raise CompileError(f"the labels of '{name}' have no order", node.span, hint)
    return [in_days(scope, node.left), in_days(scope, node.right)]


def in_days(scope: Scope, node: ast.Expression) -> Value:
    if isinstance(node, ast.Label):
        if (day := days_of(node.text)) is None:
            raise CompileError(f"'{node.text}' is not a date", node.span, YEAR_FIRST)
        return Value(node.span, expression(node.span, repr(day)), REAL)
    if isinstance(node, ast.Indexed):
        return subscripts.indexed(scope, node, in_days(scope, node.operand))
    name = root_name(node)
    assert name
    return scope.inputs.days(name.text, node.span)


def _beside_a_label(scope: Scope, node: ast.Binary) -> str | None:
    """The column that this compares with a label."""
    for label, other in ((node.left, node.right), (node.right, node.left)):
        if isinstance(label, ast.Label) and (name := root_name(other)) and scope.column(name):
            return name.text if scope.inputs.is_column(name.text) else None
    return None


def _is_text(scope: Scope, node: ast.Expression) -> bool:
    name = (root := root_name(node)) and scope.column(root)
    return bool(name and name != ROW and scope.inputs.columns[name].is_text)


def _in_common_codes(scope: Scope, node: ast.Binary, is_by_order: bool) -> list[Value]:
    """Two columns of text, or two elements of one, to be compared."""
    nodes = node.left, node.right
    names = [name.text for name in map(root_name, nodes) if name]
    are_declared = all(scope.inputs.outline.data[name].levels for name in names)
    if is_by_order and not are_declared:
        return _as_days(scope, node, names[0])
    first, second = (scope.inputs.label_axis(name, node.span) for name in names)
    if names[0] != names[1] and (not are_declared or first.labels != second.labels):
        message = f"'{first.name}' and '{second.name}' can be compared only if they have the same levels"
        hint = f'declare them for both, in one order: data {first.name} in {{"...", "..."}}'
        raise CompileError(message, nodes[1].span, hint)
    return [scope.codes(each) for each in nodes]
