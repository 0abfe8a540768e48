"""A density of columns is a sum over the rows only while it is added and scaled. Otherwise it goes by row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from bmod.grammar import ast
from bmod.grammar.errors import CompileError
from bmod.grammar.source import Span

from ..checking.names import normalised
from .operations import Operations, beyond_own_rank
from .values import Total, Value, elementwise


def density(operations: Operations, function: ast.Name, span: Span, has_bar: bool, *given: Value) -> Value:
    again = partial(operations.call, function, span, has_bar)
    value = again(*given)
    aligned = beyond_own_rank(operations.functions.named(normalised(function.text)), given)
    axes = (each.axes[0] for each, is_aligned in zip(given, aligned, strict=False) if is_aligned)
    if value.rank or not (axis := next(filter(operations.inputs.is_rows_or_labels, axes), None)):
        return value
    terms = cache(lambda: elementwise(span, again, given, aligned))
    # The product of many probabilities is of no use, so a plain CDF is not even that.
    return terms() if function.text.endswith("_cdf") else replace(value, total=Total(axis, terms))


def is_sum(value: Value | None) -> bool:
    return bool(value and (value.total or value.is_sum))


def mixed(root: ast.Node) -> Iterator[ast.Call | ast.Name]:
    """The outermost calls and names in the components, if this is a mixture."""
    if isinstance(root, ast.Call) and root.function.text in ("log_mix", "log_sum_exp"):
        pending: list[ast.Node] = [*root.arguments]
        while pending:
            if isinstance(node := pending.pop(), ast.Call | ast.Name):
                yield node
            else:
                pending += node.children()


def ambiguous_mixture(span: Span) -> CompileError:
    return CompileError(
        f"'{span.text}' is a sum over many values, which could be mixed one by one or all together",
        span,
        "for one by one, write a loop over them; for all together, put 'sum(...)' around the density",
    )


def repeated_prior(span: Span) -> CompileError:
    return CompileError(
        f"'{span.text}' would be counted once for each row", span, "add it in a 'target +=' of its own"
    )


def apart(value: Value) -> Value:
    return replace(value.total.terms(), span=value.span) if value.total else value


def beside(*values: Value) -> list[Value]:
    """Beside a value for each row or label, a sum over those is taken apart."""
    axes = [each.axes[0] for each in values if each.rank]
    axes += [axis.rows for axis in axes if axis.rows]
    return [
        apart(each) if each.total and (each.total.axis in axes or each.total.axis.rows in axes) else each
        for each in values
    ]


def linear(build: Callable[..., Value], *operands: Value) -> Value:
    """For an operation that keeps a sum a sum."""
    given: Sequence[Value] = beside(*operands)
    value, axes = build(*given), {each.total.axis for each in given if each.total}
    if not value.rank and any(each.is_prior for each in given):
        value = replace(value, is_prior=True)
    if len(axes) != 1:
        return value
    return replace(value, total=Total(axes.pop(), cache(lambda: build(*map(apart, given)))))


def binary(operations: Operations, sign: str, span: Span, left: Value, right: Value) -> Value:
    build, plain = partial(operations.binary, sign, span), sign.lstrip(".")
    for summed, weights in ((left, right), (right, left)) if plain == "*" else ():
        if (
            summed.is_sum
            and not summed.total
            and weights.rank
            and (weights.axes[0].is_data or not weights.axes[0].length)
        ):
            raise CompileError(
                f"'{summed.span.text}' is a sum over all rows, so they cannot each have a weight",
                summed.span,
                "write a loop over the rows, with the density of one row in it",
            )
    for prior, other in ((left, right), (right, left)) if plain in ("+", "-") else ():
        if prior.is_prior and other.axes[:1] == (operations.inputs.rows,):
            raise repeated_prior(prior.span)
    is_scaled = (plain == "*" and not (left.total and right.total)) or (plain == "/" and not right.total)
    return (
        linear(build, left, right) if plain in ("+", "-") or is_scaled else build(apart(left), apart(right))
    )
