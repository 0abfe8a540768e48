"""Assignments, plain and compound."""

from dataclasses import replace

from bmod.grammar import ast

from . import calls, messages, names, typed
from .context import Context
from .declarations import assigned
from .expressions import check_expression, keeps_axis
from .traversal import called_name, walk

Place = typed.Variable | typed.Indexed
Binding = tuple[typed.Symbol, typed.Expression]


def check_assignment(node: ast.Assignment, context: Context) -> typed.Statement:
    place = _place(node.place, context)
    value = check_expression(node.value, context)
    bindings: list[Binding] = []
    if operator := node.operator.removesuffix("="):
        if operator.startswith(".") and not place.type.rank:
            raise messages.bad_operands(node.operator, (place.type, value.type), node.span)
        place = _without_effects(place, bindings)
        value = calls.operate(operator, (place, value), node.span)
    statement: typed.Statement = typed.Assignment(
        node.span, place, assigned(value, place.type, place.span.text)
    )
    for symbol, index in reversed(bindings):
        # A loop over one element names a value without the sizes that a declaration would need.
        only = typed.Stack(index.span, index.type.array(), (index,))
        statement = typed.ForEach(node.span, symbol, only, (statement,))
    return statement


def _place(node: ast.Expression, context: Context) -> Place:
    root = node
    while isinstance(root, ast.Indexed):
        root = root.operand
    place = check_expression(node, context)
    if not isinstance(root, ast.Name) or not isinstance(place, Place):
        raise messages.not_assignable(node.span)
    symbol = context.lookup(root)
    if symbol.origin not in ("local", context.block):
        raise messages.read_only(root, symbol)
    symbol.reassigned = True
    mentions = [each for each in walk([place]) if isinstance(each, typed.Variable) and each.symbol is symbol]
    if len(mentions) > 1:
        raise messages.indexed_by_itself(mentions[1])

    inner = place.operand if isinstance(place, typed.Indexed) else None
    while isinstance(inner, typed.Indexed):
        if any(map(keeps_axis, inner.indices)):
            raise messages.nested_multiple_index(node.span)
        inner = inner.operand
    return place


def _without_effects(place: Place, bindings: list[Binding]) -> Place:
    """`n[draw_rng()] += 1` mentions its place twice but must draw once, so such an index gets a name."""

    def named(index: typed.Expression) -> typed.Expression:
        if not any(called_name(node).endswith(names.EFFECTS) for node in walk([index])):
            return index
        symbol = typed.Symbol(index.span.text, index.type, "loop", index.span)
        bindings.append((symbol, index))
        return typed.Variable(index.span, index.type, symbol)

    if isinstance(place, typed.Variable):
        return place
    assert isinstance(place.operand, Place)
    operand = _without_effects(place.operand, bindings)
    indices = tuple(
        typed.Slice(index.first and named(index.first), index.last and named(index.last))
        if isinstance(index, typed.Slice)
        else named(index)
        for index in place.indices
    )
    return replace(place, operand=operand, indices=indices)
