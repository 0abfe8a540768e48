"""Warnings of a sum over all rows where the user seems to mean one row, or one group."""

from bmod.grammar import ast

from ..checking.names import CONDITIONED
from .expressions import Scope
from .trees import STATISTICS, names, walk
from .values import Value


def densities_of_columns(scope: Scope, root: ast.Node) -> list[ast.Call]:
    return [
        node
        for node in walk(root)
        if isinstance(node, ast.Call)
        and node.function.text.endswith(CONDITIONED)
        and node.arguments
        and scope.column(node.arguments[0])
    ]


def warn_of_summed_density(scope: Scope, node: ast.Expression, value: Value) -> None:
    """Weights and mixtures go with each row's own density."""
    mixtures = [
        each
        for each in walk(node)
        if isinstance(each, ast.Call) and each.function.text in ("log_mix", "log_sum_exp")
    ]
    places = [node] if value.axes[:1] == (scope.inputs.rows,) else mixtures
    if not scope.row and (calls := [call for each in places for call in densities_of_columns(scope, each)]):
        column = calls[0].arguments[0].span.text
        scope.inputs.warn(
            f"this is the sum over all rows of '{column}', not the density of each row",
            calls[0].span,
            f"for each row's own, write 'for (n in 1:size({column}))', and '{column}[n]' inside it",
        )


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
