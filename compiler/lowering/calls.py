"""Calls of user functions: inlined, unless the function is recursive."""

from dataclasses import replace

from ..checking import typed
from ..ir import cell, lift, require
from ..ir.builder import Site, at_site, building, emit
from ..ir.statements import PASSED, Call, Procedure
from ..library.arrays import Value, at, stored
from ..library.compounds import as_type
from ..types import REAL, VOID
from . import expressions, statements
from .passing import Result, receive, send
from .scope import Exit, Scope
from .syntax import is_recursive, jumps


def call(function: typed.Function, scope: Scope, *arguments: Value) -> Value:
    if not is_recursive(function):
        return _inline(function, scope, *arguments)
    for argument in reversed(arguments):
        send(argument)
    emit(Call(PASSED, _procedure(function, scope)))
    if _adds_to_target(function):
        (scope.target if function.name.endswith("_lp") else scope.jacobian).add(at(receive(REAL), ()))
    return lift(0) if function.result == VOID else receive(function.result)


def _adds_to_target(function: typed.Function) -> bool:
    return function.name.endswith(("_lp", "_jacobian"))


def _inline(function: typed.Function, caller: Scope, *arguments: Value) -> Value:
    values: dict[typed.Symbol, Value] = {}
    for parameter, argument in zip(function.parameters, arguments, strict=True):
        values[parameter] = stored(as_type(argument, parameter.type))
    scope, body = replace(caller, values=values, exits=(), result=None, counters=()), function.body
    while body and isinstance(last := body[-1], typed.Scope):
        body = body[:-1] + last.body

    if body and isinstance(last := body[-1], typed.Jump) and last.value and not jumps(body[:-1]):
        statements.execute(body[:-1], scope)
        with at_site(Site(last.span)):
            return expressions.evaluate(last.value, scope)

    result = None if function.result == VOID else Result(function.result, function.name)
    live = cell(True, "live")
    statements.execute(body, replace(scope, exits=(Exit(live),), result=result))
    if not result:
        return lift(0)
    require(~live[()], f"'{function.name}' reached its end without returning a value", span=function.span)
    return result.take()


def _procedure(function: typed.Function, caller: Scope) -> Procedure:
    if function not in caller.procedures:
        procedure = caller.procedures[function] = Procedure(function.name, function.span)
        with building() as body:
            scope = Scope({}, target := cell(0.0, "target"), target, caller.procedures, in_procedure=True)
            result = _inline(function, scope, *[receive(parameter.type) for parameter in function.parameters])
            if function.result != VOID:
                send(result)
            if _adds_to_target(function):
                send(scope.target[()])
        procedure.body = tuple(body)
    return caller.procedures[function]
