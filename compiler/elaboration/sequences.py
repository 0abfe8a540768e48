"""Statements that take labels one after another, where the alphabet is all that orders them."""

import re
from collections import defaultdict
from itertools import permutations

from bmod.grammar import ast
from bmod.grammar.errors import CompileError

from .expressions import Scope
from .inputs import listed
from .trees import walk


def refuse_guessed_order(scope: Scope, statement: ast.Statement) -> None:
    """A random walk over Jan, Feb, ... would go from Apr to Aug."""
    places = defaultdict[ast.Name, list[ast.Indexed]](list)
    for node in walk(statement) if scope.outer else ():
        if isinstance(node, ast.Call) and node.function.text == "cumulative_sum":
            for axis in (axis for each in node.arguments for axis in scope.value(each).axes):
                if axis.rows and axis.name in scope.inputs.columns:
                    _require_order(scope, axis.name, node)
        elif (
            isinstance(node, ast.Indexed)
            and isinstance(node.operand, ast.Name)
            and not scope.column(node.operand)
        ):
            places[node.operand].append(node)
    for name, uses in places.items():
        for one, other in permutations(uses, 2) if any(map(_is_shifted, uses)) else ():
            for k, pair in enumerate(zip(one.indices, other.indices, strict=False)):
                for column in sorted(scope.inputs.indexers.get((name.text, k), ())):
                    if _are_neighbours(*pair):
                        _require_order(scope, column, one)


def _is_shifted(use: ast.Indexed) -> bool:
    return any(isinstance(index, ast.Binary | ast.Slice) for index in use.indices)


def _are_neighbours(one: ast.Node, other: ast.Node) -> bool:
    """Such as `t - 1` and `t`, or `2:` and `:n - 1`."""
    if isinstance(one, ast.Slice) and isinstance(other, ast.Slice):
        return one != other and all(each.first or each.last for each in (one, other))
    return isinstance(one, ast.Binary) and one.operator in ("+", "-") and one.left == other


def _require_order(scope: Scope, name: str, node: ast.Expression) -> None:
    column = scope.inputs.columns[name]
    if not column.is_text or column.has_own_order or scope.inputs.outline.data[name].levels:
        return
    if len(labels := scope.inputs.label_axis(name, node.span).labels) > 2 and not _are_numbered(labels):
        raise CompileError(
            f"this would take the labels of '{name}' in the order of the alphabet: {listed(labels)}",
            node.span,
            f'declare its levels from first to last: data {name} in {{"...", "..."}}',
        )


def _are_numbered(labels: tuple[str, ...]) -> bool:
    """Whether they differ only in digits that sort as they count, as in 'week 01' or '2024 Q1'."""
    pattern, *others = {re.sub(r"\d", "0", label) for label in labels}
    numbers = re.findall("0+", pattern)
    return not others and (len(numbers) == 1 or numbers[:1] == ["0000"])
