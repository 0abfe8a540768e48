"""Functions from a container to a scalar, and those built on one."""

import math
from collections.abc import Callable

from ..ir import Expr, cell, choose, detach, exp, log, maximum, minimum, real, require, select, sqrt
from ..ir.builder import site
from .arrays import Array, Value, mapped
from .registry import function
from .special import is_finite

OF_REALS = tuple(f"{type} -> real" for type in ("array[] real", "vector", "row_vector", "matrix"))


def _require_elements(x: Array) -> None:
    require(x.size > 0, f"{site().function}: its argument has no elements")


def _fold(x: Array, start: float, combine: Callable[[Expr, Expr], Expr]) -> Expr:
    result = cell(start)
    for index in x.indices():
        result[()] = combine(result[()], x[index])
    return result[()]


@function("array[] int -> int", *OF_REALS)
def sum_(x: Array) -> Expr:
    return x.total()


@function("array[] int -> int", *OF_REALS)
def prod(x: Array) -> Expr:
    return _fold(x, 1 if x.type.is_int else 1.0, lambda a, b: a * b)


def _extreme(x: Array, pick: Callable[[Expr, Expr], Expr], worst: float) -> Expr:
    if x.type.is_int:
        _require_elements(x)
        return _fold(x, int(math.copysign(2**62, worst)), pick)
    return _fold(x, worst, lambda best, new: select(new.eq(new), pick(best, new), new))


@function("array[] int -> int", *OF_REALS)
def max_(x: Array) -> Expr:
    return _extreme(x, maximum, -math.inf)


@function("array[] int -> int", *OF_REALS)
def min_(x: Array) -> Expr:
    return _extreme(x, minimum, math.inf)


function("int, int -> int", name="max")(maximum)
function("int, int -> int", name="min")(minimum)


@function(*OF_REALS)
def mean(x: Array) -> Expr:
    _require_elements(x)
    return x.total() / x.size


@function(*OF_REALS)
def variance(x: Array) -> Expr:
    centre = mean(x := x.stored())
    return x.total(lambda each: (each - centre) ** 2) / real(maximum(x.size - 1, 1))


@function(*OF_REALS)
def sd(x: Array) -> Expr:
    return sqrt(variance(x))


def _shift(x: Array) -> Expr:
    """The largest element, as a constant that keeps exponentials in range."""
    return detach(_fold(x, -math.inf, lambda best, new: maximum(best, detach(new))))


@function(*OF_REALS)
def log_sum_exp(x: Array) -> Expr:
    top = _shift(x := x.stored())
    finite = is_finite(top)
    shift = select(finite, top, 0.0)
    # With no finite maximum the logarithm would have no derivative, so it is kept away from that sum.
    mass = x.total(lambda each: exp(each - shift))
    return top + log(select(finite | mass.ne(mass), mass, 1.0))


@function("V -> V")
def softmax(x: Array) -> Value:
    top = _shift(x := x.stored())
    weights = Array(x.type, x.shape, lambda i: exp(x[i] - top)).copy()
    scale = choose(x.size > 0, lambda: 1 / weights.total(), lambda: 1.0)
    return mapped(lambda weight: weight * scale, weights)


@function("V -> V")
def log_softmax(x: Array) -> Value:
    normaliser = log_sum_exp(x := x.stored())
    return mapped(lambda each: each - normaliser, x)
