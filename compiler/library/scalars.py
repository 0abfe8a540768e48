"""Arithmetic, comparison and the functions of scalars, which also apply to each element of a container."""

import math
import operator
from collections.abc import Callable
from functools import partial

from ..ir import Expr, Scalar, apply, lift, log, real, require, select, sqrt
from ..types import Type
from . import special
from .arrays import Value, mapped, type_of
from .domains import PROBABILITY, check_within
from .registry import Types, define, function

ALGEBRAIC = ("vector", "row_vector", "matrix")


def broadcast_type(types: Types) -> Type | None:
    """The one container type among scalars, as real; None if there are two."""
    containers = {type.as_real() for type in types if type.rank}
    if len(containers) > 1 or any(type.base in ("function", "void") for type in types):
        return None
    return containers.pop() if containers else types[0].as_real()


def elementwise(names: str, scalar: Callable[..., Scalar], arity: int = 1) -> None:
    """Register a function of reals that takes scalars and containers of one shape in any mix."""
    for name in names.split():
        define(name, ", ".join(["numbers"] * arity), partial(mapped, scalar), broadcast_type)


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


def _keeping_type(scalar: Callable[[Expr], Expr], x: Value) -> Value:
    return mapped(scalar, x, type=type_of(x))


for _name, _scalar, _integer, _forms in (
    ("add", operator.add, operator.add, ("C, C", "C, real", "real, C")),
    ("subtract", operator.sub, operator.sub, ("C, C", "C, real", "real, C")),
    ("multiply", operator.mul, operator.mul, ("C, real", "real, C")),
    ("divide", operator.truediv, _quotient, ("C, real",)),
    ("elt_multiply", operator.mul, operator.mul, ("C, C",)),
    ("elt_divide", operator.truediv, _quotient, ("C, C", "C, real", "real, C")),
):
    define(_name, "int, int -> int", _integer)
    define(_name, "real, real -> real", _scalar)
    _operator(_name, _scalar, *_forms)

define("int_divide", "int, int -> int", _quotient)
define("modulus", "int, int -> int", lambda a, b: a - _quotient(a, b) * b)
define("minus", "T -> T", partial(_keeping_type, operator.neg))
define("plus", "T -> T", lambda x: x)
define("abs", "T -> T", partial(_keeping_type, abs))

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
    *("sqrt", "exp", "expm1", "log", "log1p", "floor", "ceil", "trunc", "erf", "erfc"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *("lgamma", "tgamma", "digamma", "trigamma"),
):
    elementwise(_name, partial(apply, _name))

elementwise("round", _round)
elementwise("square", lambda x: x * x)
elementwise("inv", lambda x: 1 / x)
elementwise("inv_sqrt", lambda x: 1 / sqrt(x))
elementwise("inv_square", lambda x: 1 / (x * x))
elementwise("log2", lambda x: log(x) / math.log(2))
elementwise("log10", lambda x: log(x) / math.log(10))
elementwise("log1m", special.log1m)
elementwise("logit", special.logit)
elementwise("inv_logit", special.inv_logit)
elementwise("log_inv_logit", special.log_inv_logit)
elementwise("log1m_inv_logit", special.log1m_inv_logit)
elementwise("log1p_exp softplus", special.log1p_exp)
elementwise("log1m_exp", special.log1m_exp)
elementwise("relu", lambda x: select(x <= 0, 0.0, x))
elementwise("pow", lambda a, b: real(a) ** b, 2)
elementwise("log_sum_exp", special.log_add_exp, 2)
elementwise("log_diff_exp", special.log_diff_exp, 2)
elementwise("lmultiply", special.xlogy, 2)
elementwise("lbeta", special.lbeta, 2)
elementwise("lchoose", special.lchoose, 2)


@function("real, real, real -> real")
def log_mix(theta: Expr, a: Expr, b: Expr) -> Expr:
    check_within(0, "theta", PROBABILITY, theta)
    return special.log_mix(theta, a, b)


elementwise("Phi", lambda x: 0.5 * apply("erfc", -x * math.sqrt(0.5)))
