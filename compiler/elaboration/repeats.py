"""Statements that would run for each row where once is meant, or once where each row or group is."""

from dataclasses import replace

from bmod.grammar import ast
from bmod.grammar.errors import CompileError

from . import totals
from .expressions import Scope
from .groups import only_label_of
from .trees import STATISTICS, expression, names, root_name, walk
from .values import Value

_LOOPS = ast.For | ast.ForEach | ast.While


def refuse_pooled_statistic(scope: Scope, node: ast.Assignment, value: Value) -> None:
    """`m[county] = mean(x)` is not the mean of each county."""
    indices = node.place.indices if isinstance(node.place, ast.Indexed) else ()
    groups = [name for index in indices if (name := scope.column(index)) and scope.inputs.is_column(name)]
    for call in walk(node.value) if groups and not value.rank else ():
        is_pooled = isinstance(call, ast.Call) and call.function.text in (*STATISTICS, "sum", "size")
        if is_pooled and any(map(scope.inputs.is_column, names(call))):
            raise CompileError(
                f"'{call.span.text}' is over all rows, so it is the same for each {groups[0]}",
                call.span,
                "for a value of each group, add a column that has it; for that of all, give it a name first",
            )


def refuse_sum_as_component(scope: Scope, node: ast.Assignment, value: Value) -> None:
    """`lp[k] = normal_lpdf(y | mu[k], 1)`, where `log_sum_exp(lp)` follows."""
    if value.total and isinstance(node.place, ast.Indexed) and scope.outer and not scope.row:
        parts = (part for each in walk(*scope.inputs.outline.steps) for part in totals.mixed(each))
        if any(part == root_name(node.place) for part in parts):
            raise totals.ambiguous_mixture(node.value.span)


def totals_apart(scope: Scope, node: ast.Increment) -> list[ast.Increment]:
    """A prior, or a total over the rows, counts once, even if it is added to a term for each row."""

    def summands(part: ast.Expression, sign: int) -> list[tuple[ast.Expression, int]]:
        if isinstance(part, ast.Parenthesized):
            return summands(part.inner, sign)
        if isinstance(part, ast.Binary) and part.operator in ("+", "-"):
            return summands(part.left, sign) + summands(part.right, sign if part.operator == "+" else -sign)
        return [(part, sign)]

    def is_once(part: ast.Expression) -> bool:
        value = scope.value(part)
        return not value.rank and (value.is_prior or _power_of_rows(scope, part) > 0 or has_prior(part))

    def has_prior(part: ast.Expression) -> bool:
        return any(
            isinstance(each, ast.Call) and each.has_bar and scope.value(each).is_prior for each in walk(part)
        )

    def total(parts: list[tuple[ast.Expression, int]]) -> ast.Increment:
        (first, sign), *rest = parts
        value = first if sign > 0 else expression(first.span, "-x", x=first)
        for part, sign in rest:
            value = expression(node.value.span, "x + y" if sign > 0 else "x - y", x=value, y=part)
        return replace(node, value=value)

    parts = summands(node.value, 1)
    if scope.row:
        scope.value(node.value)  # Its own faults are more telling.
        outside = replace(scope, row=None)
        for part, _ in parts:
            if names(part).isdisjoint(scope.locals.keys() - scope.shared) and outside.value(part).is_prior:
                raise totals.repeated_prior(part.span)
        return []
    once = [each for each in parts if parts[1:] and is_once(each[0])]
    rest = [each for each in parts if each not in once]
    if not once or not any(scope.value(part).rank for part, _ in rest):
        return []
    return [total(rest), *(total([each]) for each in once)]


def _power_of_rows(scope: Scope, node: ast.Expression) -> int:
    """1 for a product that grows with the rows, such as `size(y) * a` or `sum(x) / 2`, and 0 for a mean."""
    match node:
        case ast.Parenthesized(inner=inner) | ast.Unary(operator="-", operand=inner):
            return _power_of_rows(scope, inner)
        case ast.Binary(operator="*" | "/"):
            left, right = _power_of_rows(scope, node.left), _power_of_rows(scope, node.right)
            return left + right if node.operator == "*" else left - right
        case ast.Call(arguments=(first, *_)) if node.function.text in ("sum", "dot_product", "dot_self"):
            return int(totals.apart(scope.value(first)).axes[:1] == (scope.inputs.rows,))
    return int(scope.inputs.rows is not None and scope.value(node).counts == scope.inputs.rows)


def refuse_shared_place(scope: Scope, place: ast.Expression, value: Value) -> None:
    """Each row would set it again, and all would then see what the last one left."""
    name = root_name(place)
    assert name
    is_own = name.text in scope.locals and name.text not in scope.shared
    if scope.row and not is_own and value.axes[:1] != scope.row[:1]:
        raise CompileError(
            f"'{place.span.text}' is the same for all rows, so it cannot be set under a condition on each",
            place.span,
            f"give it an element for each row, as in '{name.text}[row] = ...' or 'vector[row] {name.text}', "
            "or choose with 'condition ? a : b'; to count rows, take 'sum(condition)'",
        )


def refuse_term_of_labels(scope: Scope, node: ast.Expression, value: Value) -> None:
    is_unknown = value.rank and names(node) & scope.inputs.outline.varying
    if is_unknown and (key := only_label_of(scope.inputs, value)):
        raise CompileError(
            f"this varies only by {key}, so it could be added for each {key} or for each row",
            node.span,
            f"for each {key}, leave out '[{key}]'; for each row, write 'sum({node.span.text})'",
        )


def refuse_jumps(branch: ast.If) -> None:
    """Of an `if` on a column, where the first row to get there would decide for all."""
    inside = {*map(id, walk(*(node for node in walk(branch) if isinstance(node, _LOOPS))))}
    for node in walk(branch):
        if isinstance(node, ast.Jump) and (node.kind == "return" or id(node) not in inside):
            hint = "choose with 'condition ? a : b', or put the other statements under 'else'"
            raise CompileError(f"'{node.kind}' cannot depend on a condition on each row", node.span, hint)


def refuse_all_rows(scope: Scope, node: ast.Expression, value: Value) -> None:
    """A whole column as the outcome or the condition, in a loop that already goes through the rows."""
    is_all = value.axes[:1] == (scope.inputs.rows,) and names(node).isdisjoint(scope.locals)
    if is_all and (counter := scope.through_rows):
        raise CompileError(
            f"'{node.span.text}' has all the rows, but this is in a loop over them",
            node.span,
            f"put '[{counter}]' after each column, or leave out the loop",
        )


def refuse_prior_by_row(scope: Scope, place: ast.Expression) -> None:
    """`a[county[n]] ~ ...` in a loop over the rows."""
    inputs = scope.inputs
    if not (
        scope.through_rows
        and isinstance(place, ast.Indexed)
        and place.operand.span.text in inputs.outline.priors
    ):
        return
    index, *others = place.indices
    if others or not isinstance(index, ast.Indexed) or not (name := scope.column(index.operand)):
        return
    if inputs.is_column(name) and not inputs.has_a_row_for_each(name):
        raise CompileError(
            f"each {name} would get this distribution once for each of its rows",
            place.span,
            f"write '{place.operand.span.text}[{name}] ~ ...' outside the loop",
        )
