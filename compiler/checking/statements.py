"""Statements and the scopes that they open."""

from collections.abc import Iterable

from bmod.grammar import ast

from ..types import INT, VOID
from . import messages, typed
from .assignments import check_assignment
from .context import Context
from .declarations import check_declaration
from .expressions import check_as, check_call, check_condition, check_expression, indexed_type
from .overloading import promote
from .tilde import check_tilde

Body = tuple[typed.Statement, ...]


def check_statements(nodes: Iterable[ast.Statement], context: Context, top_level: bool = False) -> Body:
    """Declarations among the statements are added to the context."""
    checked: list[typed.Statement] = []
    for node in nodes:
        if isinstance(node, ast.Declaration):
            checked += check_declaration(node, context, top_level)
        elif not isinstance(node, ast.Skip):
            checked.append(_statement(node, context))
    return tuple(checked)


def _statement(node: ast.Statement, context: Context) -> typed.Statement:
    span = node.span
    match node:
        case ast.Assignment():
            return check_assignment(node, context)
        case ast.Tilde():
            return check_tilde(node, context)
        case ast.Increment():
            is_jacobian = node.total == "jacobian"
            context.require("_jacobian" if is_jacobian else "_lp", f"'{node.total} +='", span)
            if (value := check_expression(node.value, context)).type.is_compound:
                raise messages.not_real("a term of the log density", value)
            return typed.Increment(span, promote(value, value.type.as_real()), is_jacobian)
        case ast.CallStatement():
            if (call := check_call(node.call, context)).type != VOID:
                raise messages.unused_result(node.call.function, call.type)
            return typed.CallStatement(span, call)
        case ast.Message():
            parts = [p.value if isinstance(p, ast.Text) else check_expression(p, context) for p in node.parts]
            return typed.Message(span, node.kind, tuple(parts))
        case ast.Scope():
            return typed.Scope(span, _body(node, context.nested()))
        case ast.If():
            condition = check_condition(node.condition, context)
            then = _body(node.then, context.nested())
            return typed.If(
                span, condition, then, _body(node.otherwise, context.nested()) if node.otherwise else ()
            )
        case ast.While():
            condition = check_condition(node.condition, context)
            return typed.While(span, condition, _body(node.body, context.nested(loop=True)))
        case ast.For():
            first, last = (
                check_as(INT, "the end of a range", end, context) for end in (node.first, node.last)
            )
            inner = context.nested(loop=True)
            return typed.For(
                span, inner.declare(node.name, INT, "loop"), first, last, _body(node.body, inner)
            )
        case ast.ForEach():
            return _for_each(node, context)
        case ast.Jump(kind="return"):
            return _return(node, context)
        case ast.Jump():
            if not context.in_loop:
                raise messages.outside_loop(node)
            return typed.Jump(span, node.kind)
        case _:
            assert isinstance(node, ast.Function)
            raise messages.misplaced_function(node.name)


def _body(node: ast.Statement, context: Context) -> Body:
    return check_statements(node.body if isinstance(node, ast.Scope) else [node], context)


def _for_each(node: ast.ForEach, context: Context) -> typed.ForEach:
    container = check_expression(node.container, context)
    if not container.type.rank:
        raise messages.not_a_container(container)
    inner = context.nested(loop=True)
    item = indexed_type(container.type, [False] * (1 if container.type.dims else container.type.rank))
    symbol = inner.declare(node.name, item, "loop")
    return typed.ForEach(node.span, symbol, container, _body(node.body, inner))


def _return(node: ast.Jump, context: Context) -> typed.Jump:
    if not (function := context.function):
        raise messages.return_outside_function(node.span)
    if (node.value is None) != (function.result == VOID):
        raise messages.bad_return(function, node.span)
    role = f"the result of '{function.name}'"
    value = check_as(function.result, role, node.value, context) if node.value else None
    return typed.Jump(node.span, "return", value)
