"""The symmetric eigendecomposition, the QR decomposition, and the SVD that is made of those two.

The signs that the mathematics leaves free are fixed here, so that every engine and size gives the same.
"""

import math

from ..ir import Expr, Scalar, detach, maximum, minimum, primitives, select, total
from ..ir.builder import site
from ..types import MATRIX
from .algebra import check_symmetric, in_buffer, matrix_product
from .arrays import Array, matrix, vector
from .domains import FINITE, check_within
from .products import columns_dot_product, diag_post_multiply
from .registry import function
from .shapes import transpose
from .slices import append_col, append_row


def _signs(numbers: Array) -> Array:
    return vector(numbers.size, lambda j: select(numbers[j] < 0, -1.0, 1.0)).copy()


def _orientation(vectors: Array) -> Array:
    """A sign for each column, from a weighted sum that is 0 for no simple vector."""
    rows, columns = vectors.shape
    return _signs(vector(columns, lambda j: total(rows, lambda i: detach(vectors[i, j]) / (i + math.pi))))


def _eigen(a: Array) -> tuple[Array, Array]:
    n, both = a.shape[0], Array.over(MATRIX, primitives.eigen(in_buffer(a)))
    return matrix(n, n, both.element, cheap=True), vector(n, lambda j: both[j, n], cheap=True)


def _checked_eigen(a: Array) -> tuple[Array, Array]:
    a = Array.over(MATRIX, in_buffer(a))
    check_within(0, "the matrix", FINITE, a)
    check_symmetric(a, f"{site().function}: the matrix")
    return _eigen(a)


@function("matrix -> vector")
def eigenvalues_sym(a: Array) -> Array:
    return _checked_eigen(a)[1]


@function("matrix -> tuple(matrix, vector)")
def eigendecompose_sym(a: Array) -> tuple[Array, Array]:
    vectors, values = _checked_eigen(a)
    return diag_post_multiply(vectors, _orientation(vectors)), values


function("matrix -> matrix", name="eigenvectors_sym")(lambda a: eigendecompose_sym(a)[0])


@function("matrix -> matrix", name="qr_thin_Q")
def thin_q(a: Array) -> Array:
    """With the signs that leave no negative element on the diagonal of R."""
    leading = in_buffer(matrix(a.shape[0], minimum(*a.shape), a.element))
    q = Array.over(MATRIX, primitives.orthonormal(leading))
    return diag_post_multiply(q, _signs(columns_dot_product(q, Array.over(MATRIX, leading))))


def _factors(q: Array, a: Array) -> tuple[Array, Array]:
    product = matrix_product(transpose(q), a)
    return q, Array(MATRIX, product.shape, lambda i, j: select(i > j, 0.0, product[i, j]))


@function("matrix -> tuple(matrix, matrix)")
def qr_thin(a: Array) -> tuple[Array, Array]:
    return _factors(thin_q(a := a.stored()), a)


@function("matrix -> matrix", name="qr_thin_R")
def thin_r(a: Array) -> Array:
    return qr_thin(a)[1]


@function("matrix -> matrix", name="qr_Q")
def full_q(a: Array) -> Array:
    """Householder's further columns. Their derivative follows their span, but no turning within it."""
    a, (m, n) = a.stored(), a.shape
    further = maximum(m - n, 0)
    padded = append_col(matrix(m, n, lambda i, j: detach(a[i, j])), matrix(m, further, lambda i, j: 0.0))
    basis = thin_q(padded)
    return thin_q(append_col(a, matrix(m, further, lambda i, j: basis[i, n + j])))


@function("matrix -> matrix", name="qr_R")
def full_r(a: Array) -> Array:
    m, n = a.shape
    return append_row(thin_r(a), matrix(maximum(m - n, 0), n, lambda i, j: 0.0))


@function("matrix -> tuple(matrix, matrix)")
def qr(a: Array) -> tuple[Array, Array]:
    return _factors(full_q(a := a.stored()), a)


class _Singular:
    """The SVD of whichever is tall of a matrix and its transpose.

    With that one as Q R, the eigenvalues of [[0, R], [R', 0]] are plus and minus the singular values, and
    each eigenvector stacks a left on a right singular vector. Unlike R'R, this keeps the small values.
    """

    def __init__(self, a: Array) -> None:
        check_within(0, "the matrix", FINITE, a := a.stored())
        self.shape, self.is_wide = a.shape, a.shape[0] < a.shape[1]
        k = self.count = minimum(*a.shape)
        tall = matrix(
            maximum(*a.shape), k, lambda i, j: a[select(self.is_wide, j, i), select(self.is_wide, i, j)]
        )
        self.q = thin_q(tall := tall.copy()).copy()
        r = matrix_product(transpose(self.q), tall)
        stacked = Array.new(MATRIX, 2 * k, 2 * k, fill=0)
        for i, j in r.indices():
            stacked.add(r[i, j], i, k + j)  # Added, so that the iterations are independent.
            stacked.add(r[i, j], k + j, i)
        self.vectors, values = _eigen(stacked)
        self.values = vector(k, lambda j: abs(values[2 * k - 1 - j]))

    def sides(self) -> tuple[Array, Array]:
        """U and V of the matrix itself."""
        k = self.count

        def half(first: Scalar) -> Array:
            """Made orthonormal, because the halves of a zero value's eigenvector can be anything."""
            return thin_q(matrix(k, k, lambda i, j: self.vectors[first + i, 2 * k - 1 - j])).copy()

        upper, short = half(0), half(k)
        signs, both = _orientation(short), append_row(matrix_product(self.q, upper), short)
        long = self.q.shape[0]
        u_start, v_start = select(self.is_wide, long, 0), select(self.is_wide, 0, long)
        return (
            matrix(self.shape[0], k, lambda i, j: both[u_start + i, j] * signs[j]),
            matrix(self.shape[1], k, lambda i, j: both[v_start + i, j] * signs[j]),
        )


function("matrix -> vector", name="singular_values")(lambda a: _Singular(a).values)
function("matrix -> matrix", name="svd_U")(lambda a: _Singular(a).sides()[0])
function("matrix -> matrix", name="svd_V")(lambda a: _Singular(a).sides()[1])


@function("matrix -> tuple(matrix, vector, matrix)")
def svd(a: Array) -> tuple[Array, Array, Array]:
    singular = _Singular(a)
    u, v = singular.sides()
    return u, singular.values.copy(), v


@function("matrix -> matrix")
def generalized_inverse(a: Array) -> Array:
    u, values, v = svd(a)

    def reciprocal(j: Expr) -> Expr:
        is_null = values[j] <= 2.0**-50 * maximum(*a.shape) * values[0]
        return select(is_null, 0.0, 1 / select(is_null, 1.0, values[j]))

    return matrix_product(diag_post_multiply(v, vector(values.size, reciprocal)), transpose(u))
