"""Statements that add to the log density: `target +=`, and `~` with its truncation."""

import math
from collections.abc import Callable

from ..checking import typed
from ..ir import Buffer, Const, Expr, check, choose, loops, when
from ..ir.builder import at_site
from ..library import Overload
from ..library.arrays import Value, at, common_shape, indices_of, product, shape_of, stored
from ..library.domains import named
from ..library.special import is_finite, log_diff_exp
from . import calls, expressions
from .scope import Scope

Tail = Callable[[Expr], Expr]


def increment(value: Value, total: Buffer) -> None:
    for index in indices_of(value):
        term = at(value, index)
        check(is_finite(term), "this statement adds {} to the log density", term, severity="explain")
        total.add(term)


def observe(node: typed.Tilde, scope: Scope) -> None:
    if node.truncation:
        values = (stored(expressions.evaluate(each, scope)) for each in node.density.arguments)
        truncated(node.density, node.truncation, scope, *values)
    else:
        increment(expressions.evaluate(node.density, scope), scope.target)


def truncated(
    density: typed.LibraryCall | typed.UserCall,
    truncation: typed.Truncation,
    scope: Scope,
    outcome: Value,
    *parameters: Value,
) -> None:
    def applied(function: Overload | typed.Function, *values: Value) -> Expr:
        if isinstance(function, typed.Function):
            return at(calls.call(function, scope, *values), ())
        with at_site(expressions.site_of(density, function, values)):
            return at(function.build(*values), ())

    lower, upper = (expressions.optional(end, scope) for end in (truncation.lower, truncation.upper))
    callee = density.overload if isinstance(density, typed.LibraryCall) else density.function
    increment(applied(callee, outcome, *parameters), scope.target)

    for index in indices_of(outcome):
        y, place = at(outcome, index), [i + 1 for i in index]
        subject = f"{named(density.arguments[0].span, index)} has the value {{}}"
        if lower is not None:
            check(y >= lower, f"{subject}, below its truncation at {{}}", *place, y, lower)
        if upper is not None:
            check(y <= upper, f"{subject}, above its truncation at {{}}", *place, y, upper)

    def log_mass(*row: Value) -> Expr:
        def tail(function: Overload | typed.Function | None) -> Tail | None:
            return (lambda y: applied(function, y, *row)) if function else None

        excluded = lower - 1 if lower is not None and lower.kind is int else lower
        return _log_mass(excluded, upper, tail(truncation.lcdf), tail(truncation.lccdf))

    if isinstance(callee, Overload) and any(map(shape_of, parameters)):
        for index in loops(common_shape(*parameters)):
            increment(-log_mass(*(at(parameter, index) for parameter in parameters)), scope.target)
    else:
        count = product(shape_of(outcome))
        with when(count > 0):
            increment(-count * log_mass(*parameters), scope.target)


def _log_mass(lower: Expr | None, upper: Expr | None, lcdf: Tail | None, lccdf: Tail | None) -> Expr:
    """The log probability of being above `lower` and at most `upper`."""
    if upper is None or lcdf is None:
        return lccdf(lower) if lccdf and lower is not None else Const(0.0)
    if lower is None:
        return lcdf(upper)
    below = lcdf(lower)
    if lccdf is None:
        return log_diff_exp(lcdf(upper), below)
    # In the upper tail both CDFs round to 1, but their complements keep every digit.
    return choose(
        below > -math.log(2),
        lambda: log_diff_exp(lccdf(lower), lccdf(upper)),
        lambda: log_diff_exp(lcdf(upper), below),
    )
