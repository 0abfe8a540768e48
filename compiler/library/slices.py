"""Functions that take a part of a container, and that join two."""

from ..ir import Expr, lift, require
from ..ir.builder import site
from ..types import MATRIX, VECTOR, Type
from .arrays import Array, Value, matrix, require_equal, vector
from .registry import function
from .shapes import as_matrix, each_of

_SEQUENCES = ("V", "array[] T")


def _offset(first: Expr, count: Expr, size: Expr, unit: str) -> Expr:
    """Where a run starts, from its 1-based first position. The run must lie inside."""
    inside = (count >= 0) & (count <= size) & (first >= 1) & (first <= size - count + 1)
    wanted, values = (
        (f"{unit} {{}}", (first,)) if count == lift(1) else ("{} from position {}", (count, first))
    )
    message = f"{site().function}: cannot take {wanted}, as the number of {unit}s is {{}}"
    require(inside, message, *values, size)
    return first - 1


@function(*each_of(_SEQUENCES, "C, int, int -> C"))
def segment(x: Array, first: Expr, count: Expr) -> Array:
    start = _offset(first, count, x.shape[0], "element")
    return Array(x.type, (count, *x.shape[1:]), lambda i, *rest: x[start + i, *rest], x.cheap)


@function(*each_of(_SEQUENCES, "C, int -> C"))
def head(x: Array, count: Expr) -> Array:
    return segment(x, lift(1), count)


@function(*each_of(_SEQUENCES, "C, int -> C"))
def tail(x: Array, count: Expr) -> Array:
    return reverse(head(reverse(x), count))


@function(*each_of(_SEQUENCES, "C -> C"))
def reverse(x: Array) -> Array:
    return Array(x.type, x.shape, lambda i, *rest: x[x.shape[0] - 1 - i, *rest], x.cheap)


@function("matrix, int, int, int, int -> matrix")
def block(x: Array, first_row: Expr, first_column: Expr, rows: Expr, columns: Expr) -> Array:
    top = _offset(first_row, rows, x.shape[0], "row")
    left = _offset(first_column, columns, x.shape[1], "column")
    return matrix(rows, columns, lambda i, j: x[top + i, left + j], x.cheap)


@function("matrix, int, int, int -> vector")
def sub_col(x: Array, first_row: Expr, column: Expr, count: Expr) -> Array:
    part = block(x, first_row, column, count, lift(1))
    return vector(count, lambda i: part[i, 0], x.cheap)


@function("matrix, int, int, int -> row_vector")
def sub_row(x: Array, row: Expr, first_column: Expr, count: Expr) -> Array:
    return block(x, row, first_column, lift(1), count).part(lift(0))


@function("matrix, int -> vector")
def col(x: Array, column: Expr) -> Array:
    return sub_col(x, lift(1), column, x.shape[0])


@function("matrix, int -> row_vector")
def row(x: Array, row: Expr) -> Array:
    return sub_row(x, row, lift(1), x.shape[1])


def _joined(type: Type, a: Array, b: Array, axis: int = 0) -> Array:
    for k, sizes in enumerate(zip(a.shape, b.shape, strict=True)):
        if k != axis:
            require_equal(*sizes, "the sizes that are not joined must be the same")
    shape = [size + b.shape[k] if k == axis else size for k, size in enumerate(a.shape)]
    result = Array.new(type, *shape)
    for part, start in ((a, lift(0)), (b, a.shape[axis])):
        for index in part.indices():
            result[tuple(start + i if k == axis else i for k, i in enumerate(index))] = part[index]
    return result


@function("array[] T, array[] T -> array[] T")
def append_array(a: Array, b: Array) -> Array:
    return _joined(a.type, a, b)


_ENDS = ("C, C -> C", "real, C -> C", "C, real -> C")


@function(*(each.replace("C", "vector") for each in _ENDS), name="append_row")
@function(*(each.replace("C", "row_vector") for each in _ENDS), name="append_col")
def lengthened(a: Value, b: Value) -> Array:
    def as_vector(x: Value) -> Array:
        return x if isinstance(x, Array) else vector(1, lambda _: x)

    return _joined(VECTOR, as_vector(a), as_vector(b))


@function(*(f"{a}, {b} -> matrix" for a in ("matrix", "row_vector") for b in ("matrix", "row_vector")))
def append_row(a: Array, b: Array) -> Array:
    return _joined(MATRIX, as_matrix(a), as_matrix(b))


@function(*(f"{a}, {b} -> matrix" for a in ("matrix", "vector") for b in ("matrix", "vector")))
def append_col(a: Array, b: Array) -> Array:
    return _joined(MATRIX, as_matrix(a), as_matrix(b), axis=1)
