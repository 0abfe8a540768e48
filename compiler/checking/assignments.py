"""Assignments: plain, compound, and those that unpack a tuple."""

from collections.abc import Iterator
from dataclasses import replace

from bmod.grammar import ast
from bmod.grammar.source import Span

from ..types import tuple_of
from . import calls, compounds, messages, typed
from .context import Context
from .expressions import check_expression, keeps_axis
from .overloading import promote
from .traversal import operands, walk

Place = typed.Variable | typed.Indexed


def check_assignment(node: ast.Assignment, context: Context) -> typed.Statement:
    before: list[typed.Statement] = []
    operator = node.operator.removesuffix("=")
    places = [check_expression(each, context) for each in _targets(node.place, context)]
    _check_apart([leaf for place in places for leaf in compounds.leaves(place)])
    places = [
        _without_effects(each, before) if operator or each.type.is_compound else each for each in places
    ]
    place, value = _joined(node.place, iter(places)), check_expression(node.value, context)
    if operator:
        if operator.startswith(".") and not place.type.rank:
            raise messages.bad_operands(node.operator, (place.type, value.type), node.span)
        value = calls.operate(operator, (place, value), node.span)
    return assignment(node.span, places, assigned(value, place, place.span.text), before)


def assigned(value: typed.Expression, place: typed.Expression, name: str) -> typed.Expression:
    if not value.type.promotes_to(place.type):
        raise messages.bad_assignment(name, place.type, value)
    return promote(value, place.type)


def assignment(
    span: Span, places: list[typed.Expression], value: typed.Expression, before: list[typed.Statement]
) -> typed.Statement:
    """Each leaf of the places gets a leaf of the value, which is computed first and once."""
    if value.type.is_compound:
        value = compounds.named(value, before)
    own = (leaf for place in places for leaf in compounds.leaves(place))
    for leaf, given in zip(own, compounds.leaves(value), strict=True):
        assert isinstance(leaf, Place)
        _root(leaf).symbol.reassigned = True
        before.append(typed.Assignment(span, leaf, given))
    return typed.Scope(span, tuple(before)) if len(before) > 1 else before[0]


def _targets(node: ast.Expression, context: Context) -> Iterator[ast.Expression]:
    """The left side, or the members of one that unpacks. Each must be part of a variable that may change."""
    if isinstance(node, ast.Collection) and node.kind == "tuple":
        for element in node.elements:
            yield from _targets(element, context)
        return
    root = node
    while isinstance(root, ast.Indexed | ast.Projection):
        root = root.operand
    if not isinstance(root, ast.Name):
        raise messages.not_assignable(node.span)
    if (symbol := context.lookup(root)).origin not in ("local", context.block):
        raise messages.read_only(root, symbol)
    yield node


def _joined(node: ast.Expression, places: Iterator[typed.Expression]) -> typed.Expression:
    if not isinstance(node, ast.Collection):
        return next(places)
    members = [_joined(element, places) for element in node.elements]
    return compounds.packed(node.span, tuple_of(*(each.type for each in members)), members)


def _check_apart(leaves: list[typed.Expression]) -> None:
    """No leaf may be written twice, or be written while its variable chooses the elements."""
    written: set[typed.Symbol] = set()
    for leaf in leaves:
        if (root := _root(leaf)).symbol in written:
            raise messages.assigned_twice(root)
        written.add(root.symbol)
    wholes = {symbol.variable for symbol in written}
    for leaf in leaves:
        inner = leaf
        while isinstance(inner, typed.Indexed):
            if inner is not leaf and any(map(keeps_axis, inner.indices)):
                raise messages.nested_multiple_index(leaf.span)
            for node in walk(operands(inner)[1:]):
                if isinstance(node, typed.Variable) and node.symbol.variable in wholes:
                    raise messages.indexed_by_itself(node)
            inner = inner.operand


def _root(place: typed.Expression) -> typed.Variable:
    while isinstance(place, typed.Indexed):
        place = place.operand
    assert isinstance(place, typed.Variable)
    return place


def _without_effects(place: typed.Expression, before: list[typed.Statement]) -> typed.Expression:
    """`n[draw_rng()] += 1` mentions its place twice but must draw once, so such an index gets a name."""
    if not isinstance(place, typed.Indexed):
        return place
    operand = _without_effects(place.operand, before)
    indices = tuple(
        typed.Slice(*(end and compounds.once(end, before) for end in (index.first, index.last)))
        if isinstance(index, typed.Slice)
        else compounds.once(index, before)
        for index in place.indices
    )
    return replace(place, operand=operand, indices=indices)
