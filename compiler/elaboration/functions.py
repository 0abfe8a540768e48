"""The user's functions, whose bodies have the short form's operators too."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from bmod.grammar import ast

from ..checking import typed
from ..checking.declarations import value_type
from ..types import INT, VOID
from .expressions import Scope, argument
from .operations import Operations
from .statements import Writer
from .trees import mentions
from .values import Axes, Value, counted


def announce(
    nodes: Sequence[ast.Function], operations: Operations
) -> list[tuple[ast.Function, typed.Function]]:
    """Make the signatures known."""
    found = []
    for node in (each for each in nodes if each.body):
        symbols = (typed.Symbol(p.name.text, value_type(p.type), "argument", p.span) for p in node.parameters)
        result = VOID if node.result.base == "void" else value_type(node.result)
        function = typed.Function(node.name.text, tuple(symbols), result, node.name.span)
        operations.functions.defined.setdefault(function.name, []).append(function)
        found.append((node, function))
    return found


def define(node: ast.Function, function: typed.Function, operations: Operations) -> ast.Function:
    assert node.body
    parameters = {each.name: argument(each.span, each.name, each.type) for each in function.parameters}
    returned: list[Value] = []
    body = Writer(node, returned=returned).body(node.body.body, Scope(operations, None, parameters))
    if returned and all(each.axes == returned[0].axes for each in returned):
        operations.shapes[function] = partial(_result_axes, returned[0].axes, [*parameters.values()])
    return replace(node, body=replace(node.body, body=tuple(body)))


def _result_axes(axes: Axes, parameters: Sequence[Value], arguments: Sequence[Value]) -> Axes | None:
    """Known where each is a constant, an axis of an argument, or an argument itself."""
    known = {axis: axis for axis in axes if not mentions(axis.size)}
    for parameter, given in zip(parameters, arguments, strict=True):
        known |= zip(parameter.axes, given.axes, strict=True)
        if parameter.type == INT:
            known[counted(parameter)] = counted(given)
    return tuple(known[axis] for axis in axes) if known.keys() >= set(axes) else None
