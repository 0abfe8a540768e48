"""Functions from a container to a scalar, and those built on one."""

import math
from collections.abc import Callable
from functools import partial

from ..ir import Expr, cell, choose, detach, exp, log, loop, maximum, minimum, real, require, select, sqrt
from ..ir.builder import site
from .arrays import Array, Value, at, kind_of, mapped
from .registry import define, function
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


def _of_each_vector(transform: Callable[[Array], Value], x: Array) -> Array:
    result = Array.new(x.type, *x.shape)
    for (k,), part in x.parts(1):
        transformed = transform(part)
        for i in loop(part.size):
            result[k, i] = at(transformed, (i,))
    return result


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


define("softmax", "array[] V -> array[] V", partial(_of_each_vector, softmax))
define("log_softmax", "array[] V -> array[] V", partial(_of_each_vector, log_softmax))


@function("array[] int -> array[] int", "array[] real -> array[] real", "V -> V")
def cumulative_sum(x: Array) -> Array:
    result, running = Array.new(x.type, x.size), cell(kind_of(x.type)(0))
    for i in loop(x.size):
        result[i] = running[()] = running[()] + x[i]
    return result


def root(square: Expr) -> Expr:
    """The square root of a sum of squares, with a slope of 0 where that sum is 0."""
    return select(square.eq(0), 0.0, sqrt(select(square.eq(0), 1.0, square)))


@function("V -> real")
def dot_self(x: Array) -> Expr:
    return x.total(lambda each: each * each)


@function("V -> real", "array[] real -> real")
def norm1(x: Array) -> Expr:
    return x.total(abs)


@function("V -> real", "array[] real -> real")
def norm2(x: Array) -> Expr:
    return root(dot_self(x))


OF_TWO_VECTORS = ("V, V -> real", "vector, row_vector -> real", "row_vector, vector -> real")


@function(*OF_TWO_VECTORS, "real, real -> real")
def squared_distance(a: Value, b: Value) -> Expr:
    squares = mapped(lambda p, q: (p - q) ** 2, a, b)
    return squares.total() if isinstance(squares, Array) else squares


@function(*OF_TWO_VECTORS)
def distance(a: Array, b: Array) -> Expr:
    return root(squared_distance(a, b))
