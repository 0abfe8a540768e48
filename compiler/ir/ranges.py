"""What the form of a real says of its range. Each claim holds unless the value is NaN."""

from .values import Const, Expr, Op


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
