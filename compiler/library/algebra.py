"""Matrix products, factors and solves."""

from ..ir import Buffer, Expr, allocate, check, loop, loops, primitives, total
from ..ir.builder import site
from ..types import MATRIX
from .arrays import Array, is_small, matrix, require_equal, vector
from .reductions import OF_TWO_VECTORS
from .registry import function
from .shapes import as_matrix, square_size

TOLERANCE = 1e-8  # Stan's, for symmetry, for sums that must be 1 and the like.


def in_buffer(x: Array) -> Buffer:
    """A matrix or vector as the primitives take it."""
    x = as_matrix(x)
    if x.buffer is not None:
        return x.buffer
    buffer = allocate("matrix", float, x.shape[::-1])
    for j, i in loops(buffer.shape):
        buffer[j, i] = x[i, j]
    return buffer


def from_buffer(buffer: Buffer, like: Array) -> Array:
    """The result of a primitive, as a matrix if `like` is one and else as its only column."""
    return (
        Array.over(MATRIX, buffer)
        if like.type == MATRIX
        else vector(buffer.shape[1], lambda i: buffer[0, i], True)
    )


def check_symmetric(x: Array, subject: str, *index: Expr) -> None:
    """`index` fills the `{}` of the subject."""
    message = f"{subject} must be symmetric, but its element [{{}},{{}}] is {{}} and [{{}},{{}}] is {{}}"
    for j in loop(square_size(x)):
        for i in loop(j):
            above, below = x[i, j], x[j, i]
            check(abs(above - below) <= TOLERANCE, message, *index, i + 1, j + 1, above, j + 1, i + 1, below)


def require_conformable(a: Array, b: Array) -> None:
    require_equal(a.shape[-1], b.shape[0], "the columns on the left must be as many as the rows on the right")


@function(*OF_TWO_VECTORS, "array[] real, array[] real -> real")
@function("row_vector, vector -> real", name="multiply")
def dot_product(a: Array, b: Array) -> Expr:
    require_equal(a.size, b.size)
    return total(a.size, lambda i: a[i] * b[i])


@function("vector, row_vector -> matrix", name="multiply")
def outer_product(a: Array, b: Array) -> Array:
    a, b = a.stored(), b.stored()
    return matrix(a.size, b.size, lambda i, j: a[i] * b[j])


@function("matrix, vector -> vector", "matrix, matrix -> matrix", name="multiply")
def matrix_product(a: Array, b: Array) -> Array:
    require_conformable(a, b)
    rows, inner = a.shape
    if not is_small(inner if b.type != MATRIX else inner * b.shape[1]):
        return from_buffer(primitives.matmul(in_buffer(a), in_buffer(b)), b)
    # Short sums stay lazy, so that they fuse with the loop that uses them.
    a, b = a.stored() if b.type == MATRIX else a, b.stored()
    return Array(b.type, (rows, *b.shape[1:]), lambda i, *j: total(inner, lambda k: a[i, k] * b[k, *j]))


@function("row_vector, matrix -> row_vector", name="multiply")
def row_times_matrix(a: Array, b: Array) -> Array:
    require_conformable(a, b)
    a = a.stored()
    return vector(b.shape[1], lambda j: total(a.size, lambda k: a[k] * b[k, j]))


@function("matrix -> matrix")
def cholesky_decompose(x: Array, subject: str | None = None, *index: Expr) -> Array:
    subject = subject or f"{site().function}: the matrix"
    x = Array.over(MATRIX, in_buffer(x))
    check_symmetric(x, subject, *index)
    factor = Array.over(MATRIX, primitives.cholesky(in_buffer(x)))
    for i in loop(x.shape[0]):
        check(factor[i, i] > 0, f"{subject} must be positive definite, but is not", *index)
    return factor


@function("matrix, vector -> vector", "matrix, matrix -> matrix")
def mdivide_left_tri_low(lower: Array, b: Array, transposed: bool = False) -> Array:
    square_size(lower)
    require_conformable(lower, b)
    return from_buffer(primitives.solve_lower(in_buffer(lower), in_buffer(b), transposed), b)
