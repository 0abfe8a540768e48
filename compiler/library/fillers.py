"""Functions that make a container from a few numbers."""

from collections.abc import Callable

from ..ir import Expr, Scalar, apply, check, lift, maximum, real, require, select
from ..ir.builder import site
from ..types import INT
from .arrays import Array, Value, at, matrix, shape_of, type_of, vector
from .domains import FINITE, check_within
from .registry import define, function
from .shapes import checked_size

_SEQUENCES = {
    "array": "array[] real",
    "int_array": "array[] int",
    "vector": "vector",
    "row_vector": "row_vector",
}


def _sequences(prefix: str, parameters: str, build: Callable[..., Array], *, without: str = "") -> None:
    for suffix, type in _SEQUENCES.items():
        if suffix != without:
            define(f"{prefix}_{suffix}", f"{parameters} -> {type}", build)


@function("real, int -> vector", name="rep_vector")
@function("real, int -> row_vector", name="rep_row_vector")
def repeated(value: Scalar, size: Expr) -> Array:
    return vector(checked_size(size), lambda _: value, cheap=True)


@function("T, int -> array[] T", "T, int, int -> array[,] T", "T, int, int, int -> array[,,] T")
def rep_array(value: Value, *sizes: Expr) -> Array:
    value = value.stored() if isinstance(value, Array) else value
    shape = (*map(checked_size, sizes), *shape_of(value))
    return Array(type_of(value).array(len(sizes)), shape, lambda *i: at(value, i[len(sizes) :]), cheap=True)


@function("real, int, int -> matrix")
def rep_matrix(value: Expr, rows: Expr, columns: Expr) -> Array:
    return matrix(checked_size(rows), checked_size(columns), lambda i, j: value, cheap=True)


@function("vector, int -> matrix", name="rep_matrix")
def repeated_column(column: Array, count: Expr) -> Array:
    column = column.stored()
    return matrix(column.size, checked_size(count), lambda i, _: column[i], cheap=True)


@function("row_vector, int -> matrix", name="rep_matrix")
def repeated_row(row: Array, count: Expr) -> Array:
    row = row.stored()
    return matrix(checked_size(count), row.size, lambda _, j: row[j], cheap=True)


@function("int -> matrix")
def identity_matrix(size: Expr) -> Array:
    return matrix(checked_size(size), size, lambda i, j: select(i.eq(j), 1.0, 0.0), cheap=True)


@function("int -> vector")
def uniform_simplex(size: Expr) -> Array:
    require(size > 0, "uniform_simplex: the size must be positive, but is {}", size)
    return repeated(1 / real(size), size)


def _one_hot(size: Expr, position: Expr) -> Array:
    message = f"{site().function}: the position must be between 1 and {{}}, but is {{}}"
    require((position >= 1) & (position <= size), message, size, position)
    return vector(size, lambda i: select(i.eq(position - 1), 1, 0), cheap=True)


def _check_range(low: Expr, high: Expr) -> None:
    check(low <= high, f"{site().function}: the upper end, {{}}, is below the lower end, {{}}", high, low)


def _linspaced(size: Expr, low: Expr, high: Expr) -> Array:
    check_within(1, "the lower end", FINITE, low)
    check_within(2, "the upper end", FINITE, high)
    _check_range(low, high)
    step = (high - low) / maximum(size - 1, 1)
    return vector(checked_size(size), lambda i: select(i.eq(size - 1), high, low + i * step))


@function("int, int, int -> array[] int")
def linspaced_int_array(size: Expr, low: Expr, high: Expr) -> Array:
    """Equal whole steps, which may stop short of `high`; with too few integers, each repeats equally."""
    _check_range(low, high)
    step = apply("quotient", high - low, size - 1)
    repeats = apply("quotient", size + high - low, high - low + 1)

    def element(i: Expr) -> Expr:
        return select(size.eq(1), high, low + select(step > 0, i * step, apply("quotient", i, repeats)))

    return Array(INT.array(), (checked_size(size),), element)


_sequences("zeros", "int", lambda size: repeated(lift(0), size))
_sequences("ones", "int", lambda size: repeated(lift(1), size))
_sequences("one_hot", "int, int", _one_hot)
_sequences("linspaced", "int, real, real", _linspaced, without="int_array")
