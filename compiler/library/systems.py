"""Linear systems, inverses, determinants and functions of a square matrix."""

import math

from ..ir import (
    Expr,
    apply,
    cell,
    check,
    detach,
    exp,
    integer,
    log,
    loop,
    maximum,
    primitives,
    repeat,
    when,
)
from ..ir.builder import site
from ..types import MATRIX
from .algebra import (
    cholesky_decompose,
    from_buffer,
    in_buffer,
    matrix_product,
    mdivide_left_tri_low,
    require_conformable,
)
from .arrays import Array, vector
from .factors import check_lower_triangular
from .fillers import identity_matrix
from .products import crossprod
from .registry import function
from .shapes import diagonal, square_size, transpose

_LEFT = ("matrix, vector -> vector", "matrix, matrix -> matrix")
_RIGHT = ("row_vector, matrix -> row_vector", "matrix, matrix -> matrix")


@function(*_LEFT)
def mdivide_left(a: Array, b: Array, transposed: bool = False) -> Array:
    square_size(a)
    require_conformable(a, b)
    return from_buffer(primitives.solve(in_buffer(a), in_buffer(b), transposed), b)


@function(*_LEFT)
def mdivide_left_spd(a: Array, b: Array) -> Array:
    factor = cholesky_decompose(a)
    return mdivide_left_tri_low(factor, mdivide_left_tri_low(factor, b), transposed=True)


def _as_columns(b: Array, a: Array) -> Array:
    """The right-hand sides of `x a = b`, as those of `a' x' = b'`."""
    require_conformable(b, a)
    return transpose(b) if b.type == MATRIX else vector(b.size, b.__getitem__, b.cheap)


@function(*_RIGHT)
def mdivide_right(b: Array, a: Array) -> Array:
    return transpose(mdivide_left(a, _as_columns(b, a), transposed=True))


@function(*_RIGHT)
def mdivide_right_spd(b: Array, a: Array) -> Array:
    return transpose(mdivide_left_spd(a, _as_columns(b, a)))


@function(*_RIGHT)
def mdivide_right_tri_low(b: Array, lower: Array) -> Array:
    return transpose(mdivide_left_tri_low(lower, _as_columns(b, lower), transposed=True))


@function("matrix -> matrix")
def inverse(a: Array) -> Array:
    return mdivide_left(a, identity_matrix(a.shape[0]))


def _inverse_of_product(factor: Array) -> Array:
    return crossprod(mdivide_left_tri_low(factor, identity_matrix(factor.shape[0])))


@function("matrix -> matrix")
def inverse_spd(a: Array) -> Array:
    return _inverse_of_product(cholesky_decompose(a))


@function("matrix -> matrix")
def chol2inv(factor: Array) -> Array:
    check_lower_triangular(factor := factor.stored(), "chol2inv: the matrix")
    return _inverse_of_product(factor)


@function("matrix -> real")
def log_determinant(a: Array) -> Expr:
    square_size(a)
    return primitives.log_determinant(in_buffer(a))[0]


@function("matrix -> real")
def determinant(a: Array) -> Expr:
    square_size(a)
    logarithm, sign = primitives.log_determinant(in_buffer(a))
    return sign * exp(logarithm)


@function("matrix -> real")
def log_determinant_spd(a: Array) -> Expr:
    return 2 * diagonal(cholesky_decompose(a)).total(log)


def _times(a: Array, b: Array) -> Array:
    """The product, stored at once."""
    return Array.over(MATRIX, primitives.matmul(in_buffer(a), in_buffer(b)))


def _overwrite(variable: Array, value: Array) -> None:
    for index in variable.indices():
        variable[index] = value[index]


@function("matrix, int -> matrix")
def matrix_power(a: Array, exponent: Expr) -> Array:
    check(exponent >= 0, "matrix_power: the exponent cannot be negative, but is {}", exponent)
    result, square, rest = identity_matrix(square_size(a)).copy(), a.copy(), cell(exponent)
    with repeat() as going:
        half = apply("quotient", rest[()], 2)
        with when(rest[()] > 2 * half):
            _overwrite(result, _times(result, square))
        with when(half > 0):
            _overwrite(square, _times(square, square))
        rest[()], going[()] = half, half > 0
    return result


_PADE = [math.comb(7, k) / math.perm(14, k) for k in range(8)]  # Of the [7/7] approximant of exp.
_PADE_REACH = 0.95  # The 1-norm up to which that is exact to rounding.


@function("matrix -> matrix")
def matrix_exp(a: Array) -> Array:
    """Padé's approximant for the matrix over a power of two, squared that many times."""
    n, a, norm = square_size(a), a.stored(), cell(_PADE_REACH)
    for _, column in transpose(a).parts(1):
        size = column.total(lambda each: abs(detach(each)))
        check(size < math.inf, f"{site().function}: the matrix must be finite, but is not")
        norm[()] = maximum(norm[()], size)
    halvings = apply("ceil", log(norm[()] / _PADE_REACH) / math.log(2))
    scale = apply("power", 0.5, halvings)
    x = Array(MATRIX, a.shape, lambda i, j: scale * a[i, j]).copy()
    second = _times(x, x)
    fourth = _times(second, second)
    powers = identity_matrix(n), second, fourth, _times(second, fourth)

    def polynomial(weights: list[float]) -> Array:
        return Array(
            MATRIX, a.shape, lambda *at: sum(w * p[at] for w, p in zip(weights, powers, strict=True))
        )

    even, odd = polynomial(_PADE[::2]).copy(), _times(x, polynomial(_PADE[1::2]))
    below, above = (Array(MATRIX, a.shape, lambda *at, s=sign: even[at] + s * odd[at]) for sign in (-1, 1))
    result = mdivide_left(below, above).copy()
    for _ in loop(integer(halvings)):
        _overwrite(result, _times(result, result))
    return result


@function("matrix, matrix -> matrix")
def matrix_exp_multiply(a: Array, b: Array) -> Array:
    return matrix_product(matrix_exp(a), b)


@function("real, matrix, matrix -> matrix")
def scale_matrix_exp_multiply(t: Expr, a: Array, b: Array) -> Array:
    return matrix_exp_multiply(Array(MATRIX, a.shape, lambda i, j: t * a[i, j]), b)
