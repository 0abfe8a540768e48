"""Brackets as Stan code, once their indices are values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bmod.grammar import ast
from bmod.grammar.errors import CompileError
from bmod.grammar.source import Span

from ..checking import messages, typed
from ..checking.expressions import indexed_type
from .operations import Operations
from .values import Axis, Value, count, counted, elementwise, integer, pick


@dataclass(frozen=True)
class Range:
    first: Value | None = None
    last: Value | None = None


Index = Value | Range


def check_count(operand: Value, count: int, span: Span) -> None:
    if count > operand.rank:
        error = messages.too_many_indices(typed.Expression(operand.span, operand.type), count, span)
        if operand.rank or not (name := operand.span.text).isidentifier():
            raise error
        hint = f"define it as '{name}[column] ~ ...', or with a size: 'vector[3] {name} ~ ...'"
        raise CompileError(f"'{name}' is a single number, so it cannot be indexed", span, hint)


def index(operations: Operations, span: Span, operand: Value, indices: Sequence[Index]) -> Value:
    check_count(operand, len(indices), span)
    _refuse_negative(operand, indices)
    first, *rest = indices
    if isinstance(first, Value) and not first.rank and not operand.node:
        element = pick(operand, first)
        return index(operations, span, element, rest) if rest else element
    if isinstance(first, Value) and first.is_identity and first.axes[0].length == operand.axes[0].length:
        if not rest:
            return replace(operand, span=span, axes=(first.axes[0], *operand.axes[1:]))
        if all(isinstance(each, Range) or not each.rank for each in rest):
            return _each(
                operations, span, operand, indices, _whole(operations, span, operand, [Range(), *rest])
            )

    many = [each for each in indices if isinstance(each, Value) and each.rank]
    by_row = [each for each in many if each.axes[0].is_data or each.axes[0].rows]
    if many and (len(by_row) > 1 or not all(each.node for each in many)):
        return _each(operations, span, operand, indices, None)
    whole = _whole(operations, span, operand, indices)
    if len(many) == 1 and many[0] is first:
        return _each(operations, span, operand, indices, whole)
    return _each(operations, span, operand, indices, None) if by_row else whole


def _refuse_negative(operand: Value, indices: Sequence[Index]) -> None:
    for each in indices:
        for end in (each.first, each.last) if isinstance(each, Range) else (each,):
            if end and end.span.text.startswith("-") and (end.constant or 0) < 0:
                hint = f"positions count from 1, and the last is size({operand.span.text})"
                raise CompileError("a position cannot be negative", end.span, hint)


def _each(
    operations: Operations, span: Span, operand: Value, indices: Sequence[Index], whole: Value | None
) -> Value:
    places = [k for k, each in enumerate(indices) if isinstance(each, Value) and each.rank]

    def again(*picked: Value) -> Value:
        changed = dict(zip(places, picked, strict=True))
        return index(operations, span, operand, [changed.get(k, each) for k, each in enumerate(indices)])

    arrays = [each for each in indices if isinstance(each, Value) and each.rank]
    return elementwise(span, again, arrays, [True] * len(arrays), whole)


def _whole(operations: Operations, span: Span, operand: Value, indices: Sequence[Index]) -> Value:
    nodes: list[ast.Expression | ast.Slice] = []
    axes: list[Axis] = []
    for each, axis in zip(indices, operand.axes, strict=False):
        if isinstance(each, Value):
            if each.rank > 1:
                raise CompileError(
                    f"an index must be a number or a column, but this is {each.type}", each.span
                )
            nodes.append(each.code)
            axes += each.axes
            continue
        nodes.append(ast.Slice(span, *(end.code if end else None for end in (each.first, each.last))))
        last = each.last or count(span, axis)
        if each.first and each.first.constant != 1:
            last = operations.binary(
                "+", span, operations.binary("-", span, last, each.first), integer(span, 1)
            )
        axes.append(counted(last))
    type = indexed_type(operand.type, [isinstance(each, Range) or bool(each.rank) for each in indices])
    node = ast.Indexed(span, operations.whole(operand).code, tuple(nodes))
    return Value(
        span,
        node,
        type,
        (*axes, *operand.axes[len(indices) :]),
        is_codes=operand.is_codes,
        int_if=operand.int_if,
    )
