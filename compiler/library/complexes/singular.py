"""The singular value decomposition of a complex matrix, by Jacobi's one-sided method."""

from ...ir import Buffer, Expr, cell, lift, loop, maximum, minimum, repeat, select, total, when
from ..arrays import Array, vector
from ..decompositions import thin_q
from ..reductions import root
from ..scalars import hypot
from .elementary import modulus, polar
from .matrices import (
    EPSILON,
    above_identity,
    adjoint,
    decomposition,
    embedded,
    following,
    normalised,
    oriented,
    rotate_columns,
    rotation,
    times,
    unstacked,
)
from .numbers import Complex, Complexes, complex_matrix, complex_total, complex_vector, either

_MOST_SWEEPS = 60  # It needs about ten; only columns of mere rounding errors may never settle.


def _squared_length(a: Complexes, rows: Expr, j: Expr) -> Expr:
    return total(rows, lambda i: a[i, j].norm())


def _orthogonalise(work: Complexes, rows: Expr, p: Expr, q: Expr, changed: Buffer) -> None:
    """Rotate two columns until they are orthogonal, with the longer one first."""
    first, second = _squared_length(work, rows, p), _squared_length(work, rows, q)
    overlap = complex_total(rows, lambda i: work[i, p].conj() * work[i, q])
    lead, slack = 0.5 * (first - second), EPSILON * (2 + root(1.0 * rows))
    is_askew = overlap.norm() > slack * slack * first * second
    with when(is_askew | (lead < -slack * second)):
        reach = Complex(abs(lead) + hypot(lead, modulus(overlap)))
        direction = either(lead < 0, overlap, reach), either(lead < 0, reach, overlap.conj())
        rotate_columns(work, p, q, *rotation(*direction))
        changed[()] = True


def _right_vectors(tall: Complexes) -> Complexes:
    (rows, k), work, sweeps = tall.shape, above_identity(tall), cell(0, "sweeps")
    with repeat() as going:
        changed = cell(False, "changed")
        for p in loop(k):
            for later in loop(k - 1 - p):
                _orthogonalise(work, rows, p, p + 1 + later, changed)
        sweeps[()] = count = sweeps[()] + 1
        going[()] = changed[()] & (count < _MOST_SWEEPS)
    v = complex_matrix(k, k, lambda i, j: work[rows + i, j])
    squares = complex_vector(k, lambda j: Complex(_squared_length(work, rows, j)))
    following(times(adjoint(tall), tall), v, squares)
    return oriented(v)


def _left_vectors(images: Complexes, values: Array) -> Complexes:
    """The images made orthonormal: the real QR of an embedded matrix is its embedded QR."""
    rows, k = images.shape

    def filled(i: Expr, j: Expr) -> Complex:
        """In place of an image that is mere rounding, a vector that lies in no simple subspace."""
        is_null = values[j] <= 16 * EPSILON * k * values[0]
        return either(is_null, polar(lift(1.0), 1.0 * (i + 1) * (i + 1) * (j + 1)), images[i, j])

    return unstacked(thin_q(embedded(complex_matrix(rows, k, filled))), (rows, k), step=2)


def svd(a: Complexes) -> tuple[Complexes, Array, Complexes]:
    (m, n), (a, scale) = a.shape, normalised(a)
    is_wide, rows, k = m < n, maximum(m, n), minimum(m, n)

    def upright(i: Expr, j: Expr) -> Complex:
        z = a[select(is_wide, j, i), select(is_wide, i, j)]
        return either(is_wide, z.conj(), z)

    short = _right_vectors(tall := complex_matrix(rows, k, upright))
    images = times(tall, short)
    values = vector(k, lambda j: root(_squared_length(images, rows, j))).copy()
    long = _left_vectors(images, values)

    def side(size: Expr, is_short: Expr) -> Complexes:
        return complex_matrix(size, k, lambda i, j: either(is_short, short[minimum(i, k - 1), j], long[i, j]))

    return side(m, is_wide), vector(k, lambda j: values[j] * scale), side(n, ~is_wide)


decomposition(svd, svd_U="complex_matrix", singular_values="vector", svd_V="complex_matrix")
