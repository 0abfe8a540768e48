"""Statements, with `break`, `continue` and `return` turned into structured control."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from bmod.grammar.source import Span

from ..checking import typed
from ..checking.expressions import indexed_type
from ..ir import Buffer, Expr, branch, cell, check, loop, repeat, when
from ..ir.builder import Site, at_site, emit
from ..ir.statements import WORLD, Print
from ..ir.values import FALSE, Index
from ..library.arrays import Array, Value, unflatten
from ..library.compounds import Compound
from ..types import Type
from . import assignments, densities, expressions
from .indexing import Selection
from .scope import Exit, Scope
from .syntax import jumps, may_change

Body = tuple[typed.Statement, ...]


def execute(body: Body, scope: Scope) -> None:
    with ExitStack() as guards:
        for statement in body:
            with at_site(Site(statement.span, counters=scope.counters, term=_term(statement))):
                _statement(statement, scope)
            if scope.exits and (live := scope.exits[-1].live) and jumps((statement,)):
                guards.enter_context(when(live[()]))


def _term(node: typed.Statement) -> Span | None:
    if isinstance(node, typed.Tilde):
        return node.density.span
    return node.value.span if isinstance(node, typed.Increment) else None


def _statement(node: typed.Statement, scope: Scope) -> None:
    match node:
        case typed.Declaration():
            assignments.declare(node, scope)
        case typed.Assignment():
            assignments.assign(node, scope)
        case typed.Increment(value=value, jacobian=jacobian):
            densities.increment(
                expressions.evaluate(value, scope), scope.jacobian if jacobian else scope.target
            )
        case typed.Tilde():
            densities.observe(node, scope)
        case typed.CallStatement(call=call):
            expressions.evaluate(call, scope)
        case typed.Message():
            _message(node, scope)
        case typed.Scope(body=body):
            execute(body, scope)
        case typed.If(condition=condition, then=then, otherwise=otherwise):
            branch(
                expressions.holds(condition, scope),
                lambda: execute(then, scope),
                lambda: execute(otherwise, scope),
            )
        case typed.While(condition=condition, body=body):
            with repeat() as going:
                going[()] = holds = expressions.holds(condition, scope)
                with when(holds):
                    _iteration(body, scope, going)
        case typed.For(last=last, body=body) if may_change(last, body):
            _count_to_moving_end(node, scope)
        case typed.For(first=first, last=last):
            start = expressions.scalar(first, scope)
            _count(node, expressions.scalar(last, scope) - start + 1, lambda i: start + i, scope)
        case typed.ForEach(container=container):
            _for_each(node, expressions.container(container, scope), scope)
        case typed.Jump():
            _jump(node, scope)


def _iteration(body: Body, scope: Scope, going: Buffer | None) -> None:
    live = cell(True, "live") if jumps(body) else None
    execute(body, replace(scope, exits=(*scope.exits, Exit(live, going))))


def _binding(node: typed.For | typed.ForEach, value: Value, scope: Scope) -> Scope:
    scope.values[node.symbol] = value
    if isinstance(node, typed.For) and isinstance(value, Expr):
        return replace(scope, counters=(*scope.counters, (node.symbol.name, value)))
    return scope


def _count(node: typed.For | typed.ForEach, count: Expr, item: Callable[[Expr], Value], scope: Scope) -> None:
    if jumps(node.body) <= {"continue"}:
        for i in loop(count):
            _iteration(node.body, _binding(node, item(i), scope), None)
        return
    counter = cell(0, "counter")
    with when(count > 0), repeat() as going:
        i = counter[()]
        counter[()], going[()] = i + 1, i + 1 < count
        _iteration(node.body, _binding(node, item(i), scope), going)


def _count_to_moving_end(node: typed.For, scope: Scope) -> None:
    """As in Stan, the upper bound is evaluated again before each iteration."""
    counter = cell(expressions.scalar(node.first, scope), "counter")
    with repeat() as going:
        i = counter[()]
        counter[()], going[()] = i + 1, (holds := i <= expressions.scalar(node.last, scope))
        with when(holds):
            _iteration(node.body, _binding(node, i, scope), going)


def _for_each(node: typed.ForEach, items: Array, scope: Scope) -> None:
    def item(i: Expr) -> Value:
        # A matrix goes row by row, as it does in Stan, whose manual says otherwise.
        index = (i,) if items.type.dims else unflatten(i, items.shape)
        value = _within(items, index, node.symbol.type)
        return value.copy() if isinstance(value, Array) else value  # The body may assign to the container.

    _count(node, items.shape[0] if items.type.dims else items.size, item, scope)


def _within(items: Array, index: Index, type: Type) -> Value:
    return Selection(items.shape[len(index) :], lambda *rest: (*index, *rest)).of(items, type)


def _jump(node: typed.Jump, scope: Scope) -> None:
    if node.value and scope.result:
        scope.result.put(expressions.evaluate(node.value, scope))
    for left in scope.exits if node.kind == "return" else scope.exits[-1:]:
        for flag in filter(None, (left.live, None if node.kind == "continue" else left.going)):
            flag[()] = False


def _message(node: typed.Message, scope: Scope) -> None:
    def say(text: str, value: Expr | None = None) -> None:
        emit(Print(WORLD, text, value, for_fault=node.kind != "print"))

    def show(value: Value | str) -> None:
        if isinstance(value, str):
            return say(value)
        if isinstance(value, Expr):
            return say("", value)
        if isinstance(value, Compound) and not value.shape:
            for k, member in enumerate(value.members):
                say("," if k else "(")
                show(member)
            return say(")")
        say("[")
        for i in loop(value.shape[0]):
            with when(i > 0):
                say(",")
            show(_within(value, (i,), indexed_type(value.type, [False])))
        return say("]")

    for part in [part if isinstance(part, str) else expressions.evaluate(part, scope) for part in node.parts]:
        show(part)
    if node.kind == "print":
        say("\n")
    else:
        check(FALSE, f"{node.kind}: {{said}}", severity="reject" if node.kind == "reject" else "fatal")
