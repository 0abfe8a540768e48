"""Calls: what each function does with columns, gaps, labels and sums."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from bmod.grammar import ast
from bmod.grammar.errors import CompileError

from ..checking.names import CONDITIONED, DENSITIES, normalised
from . import texts, totals
from .groups import for_each_label, only_label_of
from .outline import OF_A_COLUMN
from .trees import SIZES, cell_uses, is_statistic, names, rewrite, walk
from .values import Value, count, pick

if TYPE_CHECKING:
    from .expressions import Scope


def called(scope: Scope, node: ast.Call) -> Value:
    name, span, inputs = node.function.text, node.span, scope.inputs
    column = (
        scope.column(node.arguments[0])
        if node.arguments and name not in scope.operations.functions.defined
        else None
    )
    if column and name in SIZES and len(node.arguments) == 1:
        rows = inputs.axes(column)[0] if inputs.is_column(column) else inputs.label_axis(column, span)
        return count(span, inputs.label_axis(column, span) if name == "levels" else rows)
    if column and name == "days" and len(node.arguments) == 1 and inputs.is_column(column):
        return inputs.days(column, span)
    if name in OF_A_COLUMN and name not in scope.operations.functions.defined:
        if name == "days" and [*map(type, node.arguments)] == [ast.Label]:
            return replace(texts.in_days(scope, node.arguments[0]), span=span)
        raise CompileError(f"'{name}' takes the name of a column", span)
    arguments = [_without_gaps(scope, node, each) for each in node.arguments]
    if name == "sum" and len(arguments) == 1 and arguments[0].is_sum and not arguments[0].total:
        return replace(arguments[0], is_sum=False)
    arguments = [totals.apart(each) for each in arguments]
    _refuse_mixed_sums(scope, node)
    _refuse_pooled_columns(scope, node, arguments)
    is_of_rows = arguments and arguments[0].axes[:1] == (inputs.rows,)
    key = _counted_by(scope, node, arguments[0]) if is_of_rows else None
    if name.endswith(CONDITIONED) and scope.row:  # These sum over rows, so the row must be picked first.
        if key:
            hint = "take it out of the 'if', and choose between the arguments with 'condition ? a : b'"
            raise CompileError(f"this would count each {key} once for each of its rows", span, hint)
        arguments = [scope.in_row(each) for each in arguments]
    if key:
        subject = node.arguments[0].span.text
        arguments = [for_each_label(inputs, each, {key: None}, subject) for each in arguments]
    if not (name.endswith(CONDITIONED) and arguments):
        return scope.operations.call(node.function, span, node.has_bar, *arguments)
    if arguments[0].rank and _is_of_a_loop(
        scope, node.arguments[0]
    ):  # `Y[j]` is one unit, with all its values.
        return scope.operations.call(node.function, span, node.has_bar, *arguments)
    value = totals.density(scope.operations, node.function, span, node.has_bar, *arguments)
    is_many = arguments[0].rank > 1 or any(
        inputs.is_rows_or_labels(axis) or scope.operations.is_univariate(node) for axis in arguments[0].axes
    )
    is_prior = (
        normalised(name).endswith(DENSITIES)
        and not (scope.row or value.rank or (value.total and value.total.axis == inputs.rows))
        and bool(scope.outer and names(node.arguments[0]) & inputs.outline.varying)
    )
    return replace(value, is_sum=is_many and not (value.rank or scope.row), is_prior=is_prior)


def _without_gaps(scope: Scope, call: ast.Call, argument: ast.Expression) -> Value:
    """A statistic of columns is that of the rows that have them."""
    inputs, span = scope.inputs, argument.span
    if argument is not call.arguments[0] or not inputs.outline.is_of_columns(call):
        return scope.value(argument)
    uses = {id(use): use.text for use in cell_uses(argument) if scope.column(use)}
    gappy = sorted(name for name in {*uses.values()} if inputs.missing(name).any())
    if not gappy or inputs.key_of(argument):
        return scope.value(argument)
    name, *others = gappy
    if others:
        hint = f"'{call.span.text}' can skip the gaps of one column, but '{others[0]}' has some too"
        inputs.columns[name].refuse_missing(inputs.missing(name), hint)
    rows = inputs.rows_where(name, "observed", span)
    cells = {
        f"{each} there": inputs.observed_cells(name, span)
        if each == name
        else pick(scope.value(ast.Name(span, each)), rows)
        for each in uses.values()
    }
    there = rewrite(argument, lambda n: ast.Name(n.span, f"{uses[id(n)]} there") if id(n) in uses else None)
    return replace(scope, locals={**scope.locals, **cells}).value(there)


def _is_of_a_loop(scope: Scope, outcome: ast.Expression) -> bool:
    """Whether a local picks it from something larger, unlike in `y - mu[k]`."""
    axis = scope.value(outcome).axes[0]

    def is_whole(node: ast.Node) -> bool:
        if isinstance(node, ast.Name) and (column := scope.column(node)):
            return axis == (
                scope.inputs.axes(column)[0] if scope.inputs.is_column(column) else scope.inputs.rows
            )
        if isinstance(node, ast.Name):
            return scope.value(node).axes[:1] == (axis,)
        if isinstance(node, ast.Indexed):
            return any(map(is_whole, node.indices))
        return any(map(is_whole, node.arguments if isinstance(node, ast.Call) else node.children()))

    picks = (each.indices[0] for each in walk(outcome) if isinstance(each, ast.Indexed))
    calls = (each for each in walk(outcome) if isinstance(each, ast.Call))
    has_local = any(name in scope.locals and not scope.locals[name].rank for name in names(*calls))
    return (has_local or bool(names(*picks) & scope.locals.keys())) and not is_whole(outcome)


def _refuse_mixed_sums(scope: Scope, call: ast.Call) -> None:
    """Those of columns are mixed row by row, so it would surprise that any other is mixed whole."""
    for part in totals.mixed(call) if scope.outer else ():
        if isinstance(part, ast.Call) and not (part.has_bar and scope.operations.is_univariate(part)):
            continue
        if (value := scope.value(part)).is_sum and not value.total:
            raise totals.ambiguous_mixture(part.span)


def _refuse_pooled_columns(scope: Scope, call: ast.Call, arguments: Sequence[Value]) -> None:
    if not (
        (is_statistic(call) or call.function.text in ("sum", "prod"))
        and call.function.text not in scope.operations.functions.defined
        and isinstance(listing := call.arguments[0], ast.Collection)
        and arguments[0].axes[0] == scope.inputs.rows
    ):
        return
    raise CompileError(
        f"'{call.span.text}' could be of each row, or of all the cells",
        call.span,
        "for each row's own, write it out, as in '(x + w) / 2' or 'max(x, w)'; "
        f"for all the cells, take 'to_vector({listing.span.text})'",
    )


def _counted_by(scope: Scope, call: ast.Call, value: Value) -> str | None:
    """The column whose labels each count once in this call, however many rows they have."""
    name, first, inputs = call.function.text, call.arguments[0], scope.inputs
    if not scope.outer:
        return None
    if not normalised(name).endswith(DENSITIES):
        return inputs.key_of(first) if name == "sum" or is_statistic(call) else None
    if not isinstance(first, ast.Indexed) or first.operand.span.text not in inputs.outline.priors:
        is_unknown = names(first) & inputs.outline.varying
        return only_label_of(inputs, value) if is_unknown else inputs.key_of(first)
    columns = [each for index in first.indices if (each := scope.column(index)) and inputs.is_column(each)]
    if len(columns) > 1:
        hint = "give it its distribution with '~', or take 'to_vector' of the whole table"
        raise CompileError("this would count each element once for each of its rows", call.span, hint)
    return columns[0] if columns else None
