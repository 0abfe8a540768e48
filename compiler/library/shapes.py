"""Functions that measure containers, and that give their elements another shape or type."""

from ..ir import Expr, Scalar, lift, loop, maximum, minimum, require, select
from ..ir.builder import site
from ..types import INT, MATRIX, ROW_VECTOR, Type
from .arrays import Array, Value, flatten, in_memory, matrix, product, require_equal, shape_of, vector
from .registry import Types, define, function

ALGEBRAIC = ("vector", "row_vector", "matrix")


def each_of(types: tuple[str, ...], signature: str) -> tuple[str, ...]:
    """The signature with each of the types in the place of `C`."""
    return tuple(signature.replace("C", type) for type in types)


def checked_size(size: Expr) -> Expr:
    require(size >= 0, f"{site().function}: a size cannot be negative, but one is {{}}", size)
    return size


def square_size(x: Array) -> Expr:
    require_equal(x.shape[0], x.shape[1], "a matrix must have as many rows as columns")
    return x.shape[0]


@function(*each_of(ALGEBRAIC, "C -> matrix"), "array[] row_vector -> matrix", name="to_matrix")
@function("array[,] real -> matrix", name="to_matrix")
@function("matrix -> array[,] real", name="to_array_2d")
def as_matrix(x: Array) -> Array:
    """A vector as one column and a row vector as one row."""
    if len(x.shape) == 2:
        return x.retyped(MATRIX)
    if x.type == ROW_VECTOR:
        return matrix(1, x.size, lambda _, j: x[j], x.cheap)
    return matrix(x.size, 1, lambda i, _: x[i], x.cheap)


@function(*each_of(ALGEBRAIC, "C -> int"))
def rows(x: Array) -> Expr:
    return as_matrix(x).shape[0]


@function(*each_of(ALGEBRAIC, "C -> int"))
def cols(x: Array) -> Expr:
    return as_matrix(x).shape[1]


@function("T -> int")
def num_elements(x: Value) -> Expr:
    return product(shape_of(x))


@function("T -> int")
def size(x: Value) -> Expr:
    return x.shape[0] if isinstance(x, Array) and x.type.dims else num_elements(x)


@function("T -> array[] int")
def dims(x: Value) -> Array:
    def element(axis: Expr) -> Expr:
        chosen = lift(0)
        for k, each in enumerate(shape_of(x)):
            chosen = select(axis.eq(k), each, chosen)
        return chosen

    return Array(INT.array(), (lift(len(shape_of(x))),), element, cheap=True)


@function(*each_of((*ALGEBRAIC, "array[] real"), "C -> vector"), name="to_vector")
@function(*each_of((*ALGEBRAIC, "array[] real"), "C -> row_vector"), name="to_row_vector")
def flattened(x: Array) -> Array:
    """The elements in the order of storage."""
    if len(x.shape) == 1:
        return x
    type = Type("int" if x.type.is_int else "real", 1)
    if x.cheap and x.buffer is None:  # As a parameter is, which is flat already: the two index maps cancel.
        return Array(type, (x.size,), x.in_order, cheap=True)
    # Added rather than stored, so that the iterations are seen to be independent.
    result = Array.new(type, x.size, fill=0)
    for index in x.indices():
        result.add(x[index], flatten(in_memory(x.type, index), in_memory(x.type, x.shape)))
    return result


def _flat_type(types: Types) -> Type | None:
    (type,) = types
    if type.base in ALGEBRAIC:
        return None if type.dims else Type("real", 1)
    return Type(type.base, 1) if type.dims else None


define("to_array_1d", "T", flattened, _flat_type)


@function(*each_of((*ALGEBRAIC, "array[] real"), "C, int, int -> matrix"), name="to_matrix")
@function(*each_of((*ALGEBRAIC, "array[] real"), "C, int, int, int -> matrix"), name="to_matrix")
def reshaped(x: Array, m: Expr, n: Expr, by_column: Scalar = 1) -> Array:
    message = f"{site().function}: {{}} elements cannot fill {{}} rows and {{}} columns"
    fits = (maximum(m, n) < 2**31) & x.size.eq(checked_size(m) * checked_size(n))
    require(fits, message, x.size, m, n)
    flat = flattened(x)
    return matrix(m, n, lambda i, j: flat[select(lift(by_column).ne(0), j * m + i, i * n + j)], flat.cheap)


@function("vector -> row_vector", "row_vector -> vector", "matrix -> matrix")
def transpose(x: Array) -> Array:
    return Array(x.type, x.shape[::-1], lambda *index: x[index[::-1]], x.cheap)


@function("vector -> matrix")
def diag_matrix(x: Array) -> Array:
    x = x.stored()
    return matrix(x.size, x.size, lambda i, j: select(i.eq(j), x[j], 0.0), cheap=True)


@function("matrix -> vector")
def diagonal(x: Array) -> Array:
    return vector(minimum(*x.shape), lambda i: x[i, i], x.cheap)


@function("matrix, real -> matrix", "matrix, V -> matrix")
def add_diag(x: Array, addend: Value) -> Array:
    length, result = minimum(*x.shape), x.copy()
    if isinstance(addend, Array):
        require_equal(length, addend.size, "the diagonal and the vector must have the same size")
    for i in loop(length):
        result.add(addend[i] if isinstance(addend, Array) else addend, i, i)
    return result


def lower_triangle(x: Array) -> Array:
    return Array(MATRIX, x.shape, lambda i, j: select(i < j, 0.0, x[i, j]), x.cheap)


@function("matrix -> matrix")
def symmetrize_from_lower_tri(x: Array) -> Array:
    n, x = square_size(x), x.stored()
    return matrix(n, n, lambda i, j: x[maximum(i, j), minimum(i, j)], cheap=True)


def symmetrised(x: Array) -> Array:
    """The mean of a square matrix and its transpose, which rounding cannot leave asymmetric."""
    x = x.stored()
    return Array(MATRIX, x.shape, lambda i, j: 0.5 * (x[i, j] + x[j, i]))
