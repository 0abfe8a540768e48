"""Functions that measure, fill and rearrange containers."""

from ..ir import Expr, Scalar, require, select
from ..ir.builder import site
from .arrays import Array, matrix, vector
from .registry import function


def checked_size(size: Expr) -> Expr:
    require(size >= 0, f"{site().function}: a size cannot be negative, but one is {{}}", size)
    return size


@function("real, int -> vector", name="rep_vector")
@function("real, int -> row_vector", name="rep_row_vector")
def repeated(value: Scalar, size: Expr) -> Array:
    return vector(checked_size(size), lambda _: value, cheap=True)


@function("vector -> row_vector", "row_vector -> vector", "matrix -> matrix")
def transpose(x: Array) -> Array:
    return Array(x.type, x.shape[::-1], lambda *index: x[index[::-1]], x.cheap)


@function("vector -> matrix")
def diag_matrix(x: Array) -> Array:
    x = x.stored()
    return matrix(x.size, x.size, lambda i, j: select(i.eq(j), x[j], 0.0), cheap=True)
