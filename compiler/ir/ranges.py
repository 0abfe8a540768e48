"""What the form of a real says of its range. Each claim holds unless the value is NaN."""

from .values import Const, Expr, Op

_LOG_LARGEST = 709


def is_nonpositive(x: Expr) -> bool:
    match x:
        case Op("select", (Op("less", (Const(0), tested)), Op("negative", (negated,)), kept)):
            return tested is negated is kept
        case Op("select", (Op("less", (Const(0), Op("negative", (opposite,)) as tested)), negated, kept)):
            return negated is opposite and kept is tested
        case Op("negative", (Op("abs"),)):
            return True
    return False


def is_in_unit_interval(x: Expr) -> bool:
    return isinstance(x, Op) and x.name == "exp" and is_nonpositive(x.arguments[0])


def has_finite_slope(x: Op) -> bool:
    match x:
        case Op("exp", (exponent,)):
            return _is_capped(exponent)
        case Op("log1p", (argument,)):
            return is_in_unit_interval(argument)
    return False


def _is_capped(x: Expr) -> bool:
    """Whether it is too small for its exponential to overflow."""
    match x:
        case Const(value):
            return value < _LOG_LARGEST
        case Op("select", (Op("less", (cap, tested)), then, otherwise)) if (cap, tested) == (then, otherwise):
            return _is_capped(cap)
        case Op("select", (_, Const() as then, otherwise)):
            return _is_capped(then) and _is_capped(otherwise)
    return is_nonpositive(x)
