"""Declarations and assignments. The right side always sees the old values of the left."""

import math

from ..checking import typed
from ..ir import loops, require
from ..ir.values import Index
from ..library.arrays import Array, Value, at, shape_of
from . import expressions
from .indexing import Selection
from .scope import Scope
from .syntax import is_repeatable, mentions

UNSET_INTEGER = -(2**31)


def declared_shape(node: typed.Declaration, scope: Scope) -> Index:
    shape = tuple(expressions.scalar(size, scope) for size in node.sizes)
    for size, given in zip(shape, node.sizes, strict=True):
        require(
            size >= 0,
            f"a size of '{node.symbol.name}' is {{}}, but cannot be negative",
            size,
            span=given.span,
        )
    return shape


def declare(node: typed.Declaration, scope: Scope) -> None:
    symbol, shape = node.symbol, declared_shape(node, scope)
    if node.value and (symbol.type.is_compound or symbol.type.rank > len(shape)):
        # It names a value, which must not change with the variables that it is made of.
        scope.values[symbol] = expressions.container(node.value, scope).copy()
        return
    unset = UNSET_INTEGER if symbol.type.is_int else math.nan
    if node.value is None or mentions([node.value], symbol):
        scope.values[symbol] = Array.new(symbol.type, *shape, fill=unset, name=symbol.name)
    if node.value is None:
        return
    value = expressions.evaluate(node.value, scope)
    if shape or symbol.reassigned:
        scope.values[symbol] = variable = Array.new(symbol.type, *shape, name=symbol.name)
        _write(variable, Selection(shape), value, symbol, adding=False)
    else:
        scope.values[symbol] = value


def assign(node: typed.Assignment, scope: Scope) -> None:
    base: typed.Expression = node.place
    indices: list[typed.Expression | typed.Slice] = []
    while isinstance(base, typed.Indexed):
        indices += base.indices
        base = base.operand
    assert isinstance(base, typed.Variable)
    lists = tuple(index for index in indices if isinstance(index, typed.Expression) and index.type.rank)

    # An index list may repeat an element, which `x[list] += v` must then change only once.
    addend = None if lists else _addend(node)
    given = addend or node.value
    value = expressions.evaluate(given, scope)
    if isinstance(value, Array) and mentions([given], base.symbol):
        value = value.copy()
    variable = scope.values[base.symbol]
    assert isinstance(variable, Array)
    if mentions(lists, base.symbol):
        scope.values[base.symbol] = variable.copy()
    _, chosen = expressions.selection(node.place, scope)
    scope.values[base.symbol] = variable
    _write(variable, chosen, value, base.symbol, adding=addend is not None)


def _addend(node: typed.Assignment) -> typed.Expression | None:
    """`b`, if the statement is `a = a + b`."""
    match node.value:
        case typed.LibraryCall(overload=overload, arguments=(left, right)) if overload.name == "add":
            return right if left == node.place and is_repeatable(left) else None
    return None


def _write(variable: Array, chosen: Selection, value: Value, symbol: typed.Symbol, adding: bool) -> None:
    for room, size in zip(chosen.shape, shape_of(value), strict=False):
        message = f"a value of size {{}} does not fit in '{symbol.name}', where the size must be {{}}"
        require(size.eq(room), message, size, room)
    # A scalar that is added goes to every element.
    for index in value.indices() if isinstance(value, Array) else loops(chosen.shape):
        if adding:
            variable.add(at(value, index), *chosen.locate(*index))
        else:
            variable[chosen.locate(*index)] = at(value, index)
