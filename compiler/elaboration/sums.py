"""The warning of a statistic of all rows where the user seems to mean that of one group."""

from bmod.grammar import ast

from .expressions import Scope
from .trees import STATISTICS, names, walk
from .values import Value


def warn_of_pooled_statistic(scope: Scope, node: ast.Assignment, value: Value) -> None:
    """`m[county] = mean(x)` is not the mean of each county."""
    indices = node.place.indices if isinstance(node.place, ast.Indexed) else ()
    if value.rank or not (groups := [name for index in indices if (name := scope.column(index))]):
        return
    for call in walk(node.value):
        is_pooled = isinstance(call, ast.Call) and call.function.text in (*STATISTICS, "sum")
        if is_pooled and any(map(scope.inputs.is_column, names(call))):
            scope.inputs.warn(
                f"'{call.span.text}' is over all rows, so it is the same for each {groups[0]}",
                call.span,
                "for a value of each group, add a column that has it",
            )
