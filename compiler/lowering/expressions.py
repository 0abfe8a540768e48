"""Expressions, as scalars and lazy arrays."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from bmod.grammar.errors import CompileError

from ..checking import typed
from ..ir import Const, Expr, choose, convert, lift, require, select
from ..ir.builder import Site, at_site, branch, site
from ..library import Overload
from ..library.arrays import Array, Value, at, indices_of, kind_of, shape_of, stored
from ..library.compounds import as_type, assembled, leafwise, leaves
from ..types import VOID, Type
from . import calls
from .indexing import Range, Selection
from .passing import Result
from .scope import Scope

_LONGEST_LAZY_CHAIN = 32  # An element of a lazy array is computed by recursion.


def evaluate(node: typed.Expression, scope: Scope) -> Value:
    match node:
        case typed.Number(value=value):
            return lift(kind_of(node.type)(value))
        case typed.Variable(symbol=symbol):
            return scope.read(symbol)
        case typed.Promotion(operand=operand):
            return as_type(evaluate(operand, scope), node.type)
        case typed.LibraryCall():
            return _library_call(node, scope)
        case typed.UserCall(function=function, arguments=arguments):
            return calls.call(function, scope, *(evaluate(argument, scope) for argument in arguments))
        case typed.Logical(operator=operator, left=left, right=right):
            first, second = holds(left, scope), partial(holds, right, scope)
            undecided = first if operator == "&&" else ~first
            return convert(choose(undecided, second, lambda: operator == "||", bool), int)
        case typed.Conditional():
            return _conditional(node, scope)
        case typed.Stack():
            return leafwise(
                partial(_stack, node), node.type, [evaluate(each, scope) for each in node.elements]
            )
        case typed.Indexed():
            whole, chosen = selection(node, scope)
            return chosen.of(whole, node.type)
        case typed.TargetValue():
            if scope.in_procedure:
                raise CompileError("target() is not supported in a recursive function", node.span)
            return scope.target[()]
    raise TypeError(node)


def scalar(node: typed.Expression, scope: Scope) -> Expr:
    value = evaluate(node, scope)
    assert isinstance(value, Expr)
    return value


def optional(node: typed.Expression | None, scope: Scope) -> Expr | None:
    return scalar(node, scope) if node else None


def container(node: typed.Expression, scope: Scope) -> Array:
    value = evaluate(node, scope)
    assert isinstance(value, Array)
    return value


def holds(node: typed.Expression, scope: Scope) -> Expr:
    return convert(scalar(node, scope), bool)


def selection(node: typed.Expression, scope: Scope) -> tuple[Array, Selection]:
    """The container under all of an expression's brackets, and what they select of it."""
    if not isinstance(node, typed.Indexed):
        whole = scope.values[node.symbol] if isinstance(node, typed.Variable) else evaluate(node, scope)
        assert isinstance(whole, Array)
        return whole, Selection(whole.shape)

    def index(given: typed.Expression | typed.Slice) -> Value | Range:
        if isinstance(given, typed.Expression):
            return evaluate(given, scope)
        return Range(*(optional(end, scope) for end in (given.first, given.last)))

    whole, outer = selection(node.operand, scope)
    return whole, outer.select([index(given) for given in node.indices], node.operand.span, node.span)


def site_of(node: typed.LibraryCall | typed.UserCall, overload: Overload, values: Sequence[Any]) -> Site:
    spans, shapes = tuple(argument.span for argument in node.arguments), tuple(map(shape_of, values))
    return replace(site(), span=node.span, arguments=spans, function=overload.name, shapes=shapes)


def _library_call(node: typed.LibraryCall, scope: Scope) -> Value:
    # A long sum leans to the left, so it is walked in a loop rather than by recursion.
    spine = [node]
    while spine[-1].arguments and isinstance(first := spine[-1].arguments[0], typed.LibraryCall):
        spine.append(first)
    done: list[Any] = []
    for depth, call in enumerate(reversed(spine), 1):
        arguments = [*done, *(_argument(argument, scope) for argument in call.arguments[len(done) :])]
        sink = [scope.jacobian] * call.overload.name.endswith("_jacobian")
        with at_site(site_of(call, call.overload, arguments)):
            if call.overload.callee and call.overload.parameters[-1] == "...":
                fixed = len(call.overload.parameters) - 1
                arguments[fixed:] = [leaf for further in arguments[fixed:] for leaf in leaves(further)]
            result = call.overload.build(*sink, *arguments)
        value = lift(0) if call.type == VOID else as_type(result, call.type)
        done = [value if depth % _LONGEST_LAZY_CHAIN else stored(value)]
    return value


def _argument(node: typed.Expression, scope: Scope) -> Any:
    if isinstance(node, typed.FunctionName):
        return partial(_call_back, node.function, scope)
    return evaluate(node, scope)


def _call_back(function: typed.Function, scope: Scope, *values: Value) -> Value:
    """A solver handles only the leaves of the further arguments that it passes on."""
    remaining = iter(values)
    return calls.call(function, scope, *[assembled(each.type, remaining) for each in function.parameters])


def _conditional(node: typed.Conditional, scope: Scope) -> Value:
    condition = holds(node.condition, scope)
    then, otherwise = (partial(evaluate, side, scope) for side in (node.then, node.otherwise))
    if isinstance(condition, Const):
        return then() if condition.value else otherwise()
    if node.type.rank or node.type.is_compound:
        result = Result(node.type, "chosen")
        branch(condition, lambda: result.put(then()), lambda: result.put(otherwise()))
        return result.take()
    sides = [partial(scalar, side, scope) for side in (node.then, node.otherwise)]
    if all(isinstance(side, typed.Number | typed.Variable) for side in (node.then, node.otherwise)):
        return select(condition, sides[0](), sides[1]())
    return choose(condition, sides[0], sides[1], kind_of(node.type))


def _stack(node: typed.Stack, type: Type, *elements: Value) -> Array:
    inner = shape_of(elements[0]) if elements else ()
    result = Array.new(type, len(elements), *inner)
    for position, (element, given) in enumerate(zip(elements, node.elements, strict=True)):
        for size, first in zip(shape_of(element), inner, strict=True):
            require(
                size.eq(first),
                "this element has size {}, but the first has size {}",
                size,
                first,
                span=given.span,
            )
        for index in indices_of(element):
            result[position, *index] = at(element, index)
    return result
