"""Arithmetic, comparison and the elementary functions, most of which apply to each element of a container."""

import math
import operator
from collections.abc import Callable
from functools import partial

from ..ir import (
    Expr,
    Scalar,
    apply,
    choose,
    detach,
    integer,
    lift,
    maximum,
    minimum,
    require,
    select,
    sqrt,
)
from ..ir.values import Kind
from ..types import INT, Type
from .arrays import Array, Value, mapped, type_of
from .domains import INTEGER, NUMBER, Domain, check_within
from .registry import Types, define
from .special import is_finite

ALGEBRAIC = ("vector", "row_vector", "matrix")
STAN_INTEGER = Domain("in the range of an integer", -(2.0**31) - 1, 2.0**31, "()")


def _is_numeric(type: Type) -> bool:
    return type.base in ("int", "real", *ALGEBRAIC)


def broadcast_type(types: Types) -> Type | None:
    """The one container type among scalars, as real; None if there are two. Integers only share its rank."""
    containers = [type for type in types if type.rank]
    shapes = {type for type in containers if not type.is_int} or set(containers or types[:1])
    if len(shapes) > 1 or len({type.rank for type in containers}) > 1 or not all(map(_is_numeric, types)):
        return None
    return shapes.pop().as_real()


def elementwise(
    names: str, scalar: Callable[..., Scalar], arity: int = 1, *, gives: Kind = float, **domains: Domain
) -> None:
    """Register a function that takes scalars and containers of one shape in any mix.

    Either it has `arity` real arguments, or `domains` lists them all. `NUMBER` lets a NaN through.
    """
    words = ["integers" if domain.kind is int else "numbers" for domain in domains.values()] or [
        "numbers"
    ] * arity

    def result(types: Types) -> Type | None:
        type = broadcast_type(types)
        return INT.array(type.rank) if type and gives is int else type

    def build(*given: Value) -> Value:
        values = list(given)
        for k, (name, domain) in enumerate(domains.items()):
            if domain is not NUMBER:
                values[k] = value.stored() if isinstance(value := values[k], Array) else value
                check_within(k, name, domain, values[k])
        return mapped(scalar, *values, type=result(tuple(map(type_of, values))))

    for name in names.split():
        define(name, ", ".join(words), build, result)


def _operator(name: str, scalar: Callable[[Expr, Expr], Expr], *forms: str) -> None:
    """`forms` say where the scalars and containers go, as in "C, real"."""
    for form in forms:
        for container in ALGEBRAIC:
            define(name, f"{form} -> C".replace("C", container), partial(mapped, scalar))


def _quotient(a: Expr, b: Expr) -> Expr:
    require(b.ne(0), "the integer {} is divided by zero", a)
    return apply("quotient", a, b)


def _round(x: Expr) -> Expr:
    whole = apply("trunc", x)
    return select(abs(x - whole) >= 0.5, whole + select(x < 0, -1.0, 1.0), whole)


def _cbrt(x: Expr) -> Expr:
    def polished() -> Expr:  # A Newton step makes perfect cubes exact.
        root = select(x < 0, -1.0, 1.0) * abs(x) ** (1 / 3)
        return root - (root - x / (root * root)) / 3

    return choose(is_finite(x) & x.ne(0), polished, lambda: detach(x))


def hypot(a: Expr, b: Expr) -> Expr:
    """Its slope at the origin is 0, as that of `abs` is."""
    return choose(a.eq(0) & b.eq(0), lambda: 0.0, lambda: apply("hypot", a, b))


def _ldexp(x: Expr, n: Expr) -> Expr:
    half = apply("quotient", n := minimum(maximum(n, -2140), 2046), 2)  # A whole power could overflow alone.
    return x * lift(2.0) ** half * lift(2.0) ** (n - half)


def _same_type(types: Types) -> Type | None:
    return types[0] if _is_numeric(types[0]) else None


def _keeping_type(scalar: Callable[[Expr], Expr], x: Value) -> Value:
    return mapped(scalar, x, type=type_of(x))


for _name, _scalar, _integer, _forms in (
    ("add", operator.add, operator.add, ("C, C", "C, real", "real, C")),
    ("subtract", operator.sub, operator.sub, ("C, C", "C, real", "real, C")),
    ("multiply", operator.mul, operator.mul, ("C, real", "real, C")),
    ("divide", operator.truediv, _quotient, ("C, real", "real, C")),
    ("elt_multiply", operator.mul, operator.mul, ("C, C", "C, real", "real, C")),
    ("elt_divide", operator.truediv, _quotient, ("C, C", "C, real", "real, C")),
):
    define(_name, "int, int -> int", _integer)
    define(_name, "real, real -> real", _scalar)
    _operator(_name, _scalar, *_forms)

define("int_divide", "int, int -> int", _quotient)
define("modulus", "int, int -> int", lambda a, b: a - _quotient(a, b) * b)

for _name, _unary in {"minus": Expr.__neg__, "plus": lift, "abs": Expr.__abs__}.items():
    define(_name, "integers", partial(_keeping_type, _unary), _same_type)
    define(_name, "numbers", partial(_keeping_type, _unary), _same_type)

for _operand in ("int", "real"):
    define("logical_negation", f"{_operand} -> int", lambda x: x.eq(0))
    for _name, _scalar in {
        "eq": Expr.eq,
        "neq": Expr.ne,
        "lt": operator.lt,
        "lte": operator.le,
        "gt": operator.gt,
        "gte": operator.ge,
    }.items():
        define(f"logical_{_name}", f"{_operand}, {_operand} -> int", _scalar)

define("logical_and", "int, int -> int", lambda a, b: a.ne(0) & b.ne(0))
define("logical_or", "int, int -> int", lambda a, b: a.ne(0) | b.ne(0))

for _name, _constant in {
    "pi": math.pi,
    "e": math.e,
    "sqrt2": math.sqrt(2),
    "log2": math.log(2),
    "log10": math.log(10),
    "not_a_number": math.nan,
    "positive_infinity": math.inf,
    "negative_infinity": -math.inf,
    "machine_precision": 2.0**-52,
}.items():
    define(_name, "-> real", partial(lift, _constant))

for _name in (
    *("sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "floor", "ceil", "trunc", "erf", "erfc"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *("lgamma", "tgamma", "digamma", "trigamma"),
):
    elementwise(_name, partial(apply, _name))

elementwise("round", _round)
elementwise("square", lambda x: x * x)
elementwise("inv", lambda x: 1 / x)
elementwise("inv_sqrt", lambda x: 1 / sqrt(x))
elementwise("inv_square", lambda x: 1 / (x * x))
elementwise("cbrt", _cbrt)
elementwise("exp2", lambda x: lift(2.0) ** x)
elementwise("relu", lambda x: select(x <= 0, 0.0, x))
elementwise("pow", operator.pow, 2)
elementwise("fmin", lambda a, b: select((b < a) | a.ne(a), b, a), 2)
elementwise("fmax", lambda a, b: select((b > a) | a.ne(a), b, a), 2)
elementwise("fdim", lambda a, b: select(a <= b, 0.0, a - b), 2)
elementwise("hypot", hypot, 2)
elementwise("fma", lambda a, b, c: a * b + c, 3)
elementwise("ldexp", _ldexp, x=NUMBER, n=INTEGER)
for _name in ("fmod", "atan2"):
    elementwise(_name, partial(apply, _name), 2)

define("step", "real -> real", lambda x: select(x < 0, 0.0, 1.0))
define("int_step", "real -> int", lambda x: x > 0)
define("is_inf", "real -> int", lambda x: abs(x).eq(math.inf))
define("is_nan", "real -> int", lambda x: x.ne(x))


def _to_int(x: Value) -> Value:
    check_within(0, "x", STAN_INTEGER, x := x.stored() if isinstance(x, Array) else x)
    return mapped(integer, x, type=INT.array(type_of(x).dims))


define(
    "to_int",
    "data numbers",
    _to_int,
    lambda types: INT.array(types[0].dims) if types[0].base == "real" else None,
)
