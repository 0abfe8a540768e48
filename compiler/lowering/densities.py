"""Statements that add to the log density: `target +=`, and `~` with its truncation."""

import math
from collections.abc import Callable

from ..checking import typed
from ..ir import Buffer, Const, Expr, check, choose, loops, when
from ..ir.builder import at_site, quoted
from ..library import Overload
from ..library.arrays import Array, Value, at, common_shape, product
from ..library.special import is_finite, log_diff_exp
from . import calls, expressions
from .scope import Scope


def increment(value: Value, total: Buffer) -> None:
    for index in value.indices() if isinstance(value, Array) else [()]:
        term = at(value, index)
        check(is_finite(term), "this statement adds {} to the log density", term, severity="explain")
        total.add(term)


def observe(node: typed.Tilde, scope: Scope) -> None:
    if node.truncation is None:
        return increment(expressions.evaluate(node.density, scope), scope.target)

    def applied(function: Overload | typed.Function, *values: Value) -> Expr:
        if isinstance(function, typed.Function):
            return at(calls.call(function, scope, *values), ())
        assert isinstance(node.density, typed.LibraryCall)
        with at_site(expressions.site_of(node.density)):
            return at(function.build(*values), ())

    density, truncation = node.density, node.truncation
    values = [expressions.evaluate(argument, scope) for argument in density.arguments]
    outcome, *parameters = values = [
        value.stored() if isinstance(value, Array) else value for value in values
    ]
    lower, upper = (end and expressions.scalar(end, scope) for end in (truncation.lower, truncation.upper))
    is_builtin = isinstance(density, typed.LibraryCall)
    increment(
        applied(density.overload if isinstance(density, typed.LibraryCall) else density.function, *values),
        scope.target,
    )

    for index in outcome.indices() if isinstance(outcome, Array) else [()]:
        y, subject = at(outcome, index), f"{quoted(density.arguments[0].span)} has the value {{}}"
        if lower is not None:
            check(y >= lower, f"{subject}, below its truncation at {{}}", y, lower)
        if upper is not None:
            check(y <= upper, f"{subject}, above its truncation at {{}}", y, upper)

    def log_mass(*row: Value) -> Expr:
        lcdf, lccdf = (
            f and (lambda y, f=f: applied(f, y, *row)) for f in (truncation.lcdf, truncation.lccdf)
        )
        return _log_mass(lower - 1 if lower is not None and lower.kind is int else lower, upper, lcdf, lccdf)

    if is_builtin and any(isinstance(parameter, Array) for parameter in parameters):
        for index in loops(common_shape(*parameters)):
            increment(-log_mass(*(at(parameter, index) for parameter in parameters)), scope.target)
        return None
    count = product(outcome.shape if isinstance(outcome, Array) else ())
    with when(count > 0):
        return increment(-count * log_mass(*parameters), scope.target)


Tail = Callable[[Expr], Expr] | None


def _log_mass(lower: Expr | None, upper: Expr | None, lcdf: Tail, lccdf: Tail) -> Expr:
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
