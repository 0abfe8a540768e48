"""Products with a structure: of rows and columns, with a diagonal, with a transpose, and quadratic forms."""

from ..ir import Expr, primitives, total
from ..ir.builder import site
from ..types import MATRIX
from .algebra import check_symmetric, in_buffer, matrix_product, require_conformable
from .arrays import Array, common_shape, require_equal, vector
from .registry import function
from .shapes import (
    ALGEBRAIC,
    as_matrix,
    diagonal,
    each_of,
    lower_triangle,
    square_size,
    symmetrised,
    transpose,
)


@function(*each_of(ALGEBRAIC, "C, C -> row_vector"))
def columns_dot_product(a: Array, b: Array) -> Array:
    a, b = as_matrix(a), as_matrix(b)
    rows, columns = common_shape(a, b)
    return vector(columns, lambda j: total(rows, lambda i: a[i, j] * b[i, j]))


@function(*each_of(ALGEBRAIC, "C, C -> vector"))
def rows_dot_product(a: Array, b: Array) -> Array:
    return columns_dot_product(transpose(as_matrix(a)), transpose(as_matrix(b)))


@function(*each_of(ALGEBRAIC, "C -> row_vector"))
def columns_dot_self(x: Array) -> Array:
    return columns_dot_product(x, x)


@function(*each_of(ALGEBRAIC, "C -> vector"))
def rows_dot_self(x: Array) -> Array:
    return rows_dot_product(x, x)


@function("V, matrix -> matrix")
def diag_pre_multiply(scales: Array, x: Array) -> Array:
    require_equal(scales.size, x.shape[0], "the vector must have an element for each row")
    scales = scales.stored()
    return Array(MATRIX, x.shape, lambda i, j: scales[i] * x[i, j])


@function("matrix, V -> matrix")
def diag_post_multiply(x: Array, scales: Array) -> Array:
    require_equal(scales.size, x.shape[1], "the vector must have an element for each column")
    scales = scales.stored()
    return Array(MATRIX, x.shape, lambda i, j: x[i, j] * scales[j])


@function("matrix, V -> matrix")
def quad_form_diag(x: Array, scales: Array) -> Array:
    require_equal(scales.size, square_size(x), "the vector must have an element for each row")
    scales = scales.stored()
    return Array(MATRIX, x.shape, lambda i, j: x[i, j] * (scales[i] * scales[j]))


def _gram(x: Array, of_columns: bool) -> Array:
    buffer = in_buffer(x)
    return symmetrised(Array.over(MATRIX, primitives.matmul(buffer, buffer, of_columns, not of_columns)))


@function("matrix -> matrix")
def crossprod(x: Array) -> Array:
    return _gram(x, of_columns=True)


@function("matrix -> matrix")
def tcrossprod(x: Array) -> Array:
    return _gram(x, of_columns=False)


@function("matrix -> matrix")
def multiply_lower_tri_self_transpose(x: Array) -> Array:
    return tcrossprod(lower_triangle(x))


def _sum_of_products(a: Array, b: Array) -> Expr:
    return Array(a.type, common_shape(a, b), lambda *index: a[index] * b[index]).total()


@function("matrix -> real")
def trace(x: Array) -> Expr:
    return diagonal(x).total()


@function("matrix, matrix -> real")
def trace_dot(a: Array, b: Array) -> Expr:
    """The trace of `a * b`."""
    return _sum_of_products(transpose(a), b)


@function("matrix, vector -> real", name="quad_form trace_quad_form")
@function("matrix, matrix -> real")
def trace_quad_form(a: Array, b: Array) -> Expr:
    square_size(a)
    b = b.stored()
    return _sum_of_products(b, matrix_product(a, b))


@function("matrix, matrix, matrix -> real")
def trace_gen_quad_form(d: Array, a: Array, b: Array) -> Expr:
    return trace_dot(d, quad_form(a, b))


@function("matrix, matrix -> matrix")
def quad_form(a: Array, b: Array) -> Array:
    square_size(a)
    require_conformable(a, b)
    outer = in_buffer(b)
    return Array.over(MATRIX, primitives.matmul(outer, primitives.matmul(in_buffer(a), outer), True))


@function("matrix, matrix -> matrix", "matrix, vector -> real")
def quad_form_sym(a: Array, b: Array) -> Array | Expr:
    check_symmetric(a := a.stored(), f"{site().function}: the first matrix")
    return symmetrised(quad_form(a, b)) if b.type == MATRIX else trace_quad_form(a, b)
