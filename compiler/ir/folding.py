"""Identities that the builder applies as it goes. None assumes that a real is finite."""

from collections.abc import Callable
from contextlib import suppress

from .linear import Linear, difference
from .operations import OPERATIONS, sqrt
from .values import FALSE, TRUE, Const, Expr, Op, apply

Arguments = tuple[Expr, ...]


def fold(name: str, arguments: Arguments) -> Expr | None:
    """A simpler expression of the same value, if there is one."""
    evaluate = OPERATIONS[name].fold
    if evaluate and all(isinstance(argument, Const) for argument in arguments):
        with suppress(ArithmeticError, ValueError):  # The engines know what log(0) is.
            return Const(evaluate(*(argument.low for argument in arguments)))
    rule = _RULES.get((name, arguments[-1].kind)) or _RULES.get(name)
    return rule(*arguments) if rule else None


def linear_form(name: str, arguments: Arguments) -> Linear | None:
    """Integer arithmetic as a linear form, unless it multiplies two unknowns."""
    match name, arguments:
        case "add", (a, b):
            return Linear.of(a).plus(Linear.of(b))
        case "subtract", (a, b):
            return difference(a, b)
        case "negative", (a,):
            return Linear.of(a).times(-1)
        case "multiply", (Const(factor), a) | (a, Const(factor)):
            return Linear.of(a).times(int(factor))
        case "linear", (constant, *pairs):
            form = Linear.of(constant)
            for coefficient, term in zip(pairs[::2], pairs[1::2], strict=True):
                form = form.plus(Linear.of(term), int(coefficient.low))
            return form
    return None


def _add(a: Expr, b: Expr) -> Expr | None:
    match a, b:
        case (Const(0), other) | (other, Const(0)):
            return other
        case (other, Op("negative", (negated,))) | (Op("negative", (negated,)), other):
            return other - negated
    return None


def _subtract(a: Expr, b: Expr) -> Expr | None:
    match b:
        case Const(0):
            return a
        case Op("negative", (negated,)):
            return a + negated
    return None


def _multiply(a: Expr, b: Expr) -> Expr | None:
    match a, b:
        case (Const(1), other) | (other, Const(1)):
            return other
        case (Const(-1), other) | (other, Const(-1)):
            return -other
        case (Op("negative", (negated,)), other) | (other, Op("negative", (negated,))):
            return -(negated * other)
    return None


def _power(base: Expr, exponent: Expr) -> Expr | None:
    match exponent:
        case Const(0):
            return Const(1.0)
        case Const(0.5):
            return sqrt(base)
        case Const(1):
            return base
        case Const(2 | 3 | 4):
            return base ** (exponent.low - 1) * base
        case Const(-1 | -2):
            return 1 / base**-exponent.low
    return None


def _undo(name: str) -> Callable[[Expr], Expr | None]:
    return lambda x: x.arguments[0] if isinstance(x, Op) and x.name == name else None


def _compare(gap: int) -> Callable[[Expr, Expr], Expr | None]:
    """Decides whether `b - a >= gap`."""

    def rule(a: Expr, b: Expr) -> Expr | None:
        form = difference(b, a)
        return TRUE if form.least() >= gap else FALSE if form.times(-1).least() > -gap else None

    return rule


def _equal(a: Expr, b: Expr) -> Expr | None:
    match a, b:
        case Op("integer", (test,)), Const(0) if test.kind is bool:
            return ~test
    form = difference(a, b)
    return TRUE if a == b else FALSE if form.least() > 0 or form.times(-1).least() > 0 else None


def _connective(decisive: Const) -> Callable[[Expr, Expr], Expr | None]:
    def rule(a: Expr, b: Expr) -> Expr | None:
        if decisive in (a, b):
            return decisive
        return b if isinstance(a, Const) or a is b else a if isinstance(b, Const) else None

    return rule


def _select(condition: Expr, then: Expr, otherwise: Expr) -> Expr | None:
    match condition:
        case Const(holds):
            return then if holds else otherwise
        case Op("not", (opposite,)):
            return apply("select", opposite, otherwise, then)
    return then if then == otherwise else None


_RULES: dict[object, Callable[..., Expr | None]] = {
    ("add", float): _add,
    ("subtract", float): _subtract,
    ("multiply", float): _multiply,
    ("negative", float): _undo("negative"),
    ("log", float): _undo("exp"),
    ("real", float): lambda x: x,
    ("integer", int): lambda x: x,
    ("less", int): _compare(1),
    ("less_equal", int): _compare(0),
    ("equal", int): _equal,
    "divide": lambda a, b: a if b == Const(1.0) else None,
    "power": _power,
    "not": _undo("not"),
    "and": _connective(FALSE),
    "or": _connective(TRUE),
    "select": _select,
}
