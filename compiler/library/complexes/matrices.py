"""Complex linear systems, and what the decompositions share.

A decomposition iterates on detached values. Its derivatives are then attached by Newton steps of size zero,
so they depend neither on the path of the iteration nor on a tape of it.
"""

import math
from collections.abc import Callable

from ...ir import Expr, cell, detach, loop, maximum, select, sqrt
from ...types import COMPLEX_MATRIX, MATRIX
from ..algebra import matrix_product, require_conformable
from ..arrays import Array
from ..compounds import Compound
from ..domains import FINITE, check_within
from ..scalars import hypot
from ..shapes import as_matrix, square_size
from ..slices import append_col, append_row
from ..systems import mdivide_right
from .elementary import modulus
from .lifted import bilinear
from .numbers import (
    Complex,
    Complexes,
    complex_function,
    complex_matrix,
    complex_total,
    complex_vector,
    either,
)

EPSILON = 2.0**-52
_SAME = 1e-13  # Eigenvalues this close, in a matrix of unit scale, count as one.


def times(a: Complexes, b: Complexes) -> Complexes:
    re, im = bilinear(matrix_product, *(Compound(COMPLEX_MATRIX, (each.re, each.im)) for each in (a, b)))
    assert isinstance(re, Array) and isinstance(im, Array)
    return complex_matrix(*re.shape, lambda i, j: Complex(re[i, j], im[i, j]))


def adjoint(a: Complexes) -> Complexes:
    return complex_matrix(*a.shape[::-1], lambda i, j: a[j, i].conj())


@complex_function("complex_row_vector, complex_matrix -> complex_row_vector", name="mdivide_right")
@complex_function("complex_matrix, complex_matrix -> complex_matrix", name="mdivide_right")
def right_quotient(b: Complexes, a: Complexes) -> tuple[Array, ...]:
    """As a real system of twice the size."""
    n = square_size(a.re)
    require_conformable(b.re, a.re)
    minus_im = Array(MATRIX, a.shape, lambda i, j: -a.im[i, j])
    system = append_row(append_col(a.re, a.im), append_col(minus_im, a.re))
    both = mdivide_right(append_col(as_matrix(b.re), as_matrix(b.im)), system)

    def half(first: Expr) -> Array:
        return Array(b.re.type, b.shape, lambda *at: both[at[0] if at[1:] else 0, first + at[-1]], both.cheap)

    return half(0 * n), half(n)


def normalised(a: Complexes) -> tuple[Complexes, Expr]:
    """The matrix over a constant that makes its largest part 1, and that constant. It must be finite."""
    a, largest = Complexes(a.re.stored(), a.im.stored()), cell(0.0)
    for part in (a.re, a.im):
        check_within(0, "the matrix", FINITE, part)
    for index in a.re.indices():
        largest[()] = maximum(largest[()], a[index].detached().extent())
    scale = detach(select(largest[()] > 0, largest[()], 1.0))
    return complex_matrix(*a.shape, lambda i, j: a[i, j] / scale), scale


def above_identity(a: Complexes) -> Complexes:
    """A detached copy, and below it the identity, which gathers whatever is done to the columns."""
    rows, columns = a.shape
    work = Complexes.new(MATRIX, rows + columns, columns)
    for j in loop(columns):
        for i in loop(rows):
            work[i, j] = a[i, j].detached()
        work[rows + j, j] = Complex(1.0)
    return work


def rotation(x: Complex, y: Complex) -> tuple[Complex, Complex]:
    """The first column of a unitary 2 x 2 matrix, along (x, y)."""
    length = hypot(modulus(x), modulus(y))
    safe = select(length > 0, length, 1.0)
    return either(length > 0, x / safe, Complex(1.0)), y / safe


def rotate_columns(work: Complexes, first: Expr, second: Expr, c: Complex, s: Complex) -> None:
    for i in loop(work.shape[0]):
        p, q = work[i, first], work[i, second]
        work[i, first], work[i, second] = p * c + q * s, q * c.conj() - p * s.conj()


def following(a: Complexes, basis: Complexes, diagonal: Complexes, upper: Complexes | None = None) -> None:
    """Give a constant unitary basis, in which `a` is triangular, the derivatives that keep it so.

    `diagonal` and `upper` are that triangle. Each of the two steps makes one more order of derivatives right.
    """
    n = a.shape[0]
    for _ in loop(2):
        seen, lower = times(adjoint(basis), times(a, basis)), Complexes.new(MATRIX, n, n)
        for j in loop(n):
            for below in loop(n - 1 - j, backward=upper is not None):
                _turn(seen, diagonal, upper, lower, j + 1 + below, j)
        turn = complex_matrix(n, n, lambda i, j: lower[i, j] - lower[j, i].conj())  # noqa: B023
        change = times(basis, turn)
        bend = times(change, turn)
        basis.fill(lambda i, j: basis[i, j] + change[i, j] + bend[i, j] * 0.5)  # noqa: B023


def _turn(
    seen: Complexes, diagonal: Complexes, upper: Complexes | None, lower: Complexes, i: Expr, j: Expr
) -> None:
    """How far to turn column j towards column i, to cancel what has appeared at (i, j)."""
    residual, gap = seen[i, j], diagonal[j] - diagonal[i]
    residual -= residual.detached()
    if upper:
        residual += complex_total(upper.shape[0] - 1 - i, lambda k: upper[i, i + 1 + k] * lower[i + 1 + k, j])
        residual -= complex_total(j, lambda k: lower[i, k] * upper[k, j])
    is_apart = gap.extent() > _SAME
    lower[i, j] = residual * either(
        is_apart, Complex(1.0) / either(is_apart, gap, Complex(1.0)), Complex(0.0)
    )


def orientation(vectors: Complexes) -> Complexes:
    """A phase for each column, which makes positive a weighted sum that is 0 for no simple vector."""

    def phase(j: Expr) -> Complex:
        weighted = complex_total(vectors.shape[0], lambda i: vectors[i, j] / (i + math.pi))
        weighted = either(weighted.is_zero(), Complex(1.0), weighted)
        return weighted.conj() / sqrt(weighted.norm())

    return complex_vector(vectors.shape[1], phase)


def oriented(vectors: Complexes) -> Complexes:
    phases = orientation(vectors)
    return complex_matrix(*vectors.shape, lambda i, j: vectors[i, j] * phases[j])


def decomposition(build: Callable[[Complexes], tuple[object, ...]], **factors: str) -> None:
    """Register a function that returns a tuple, and one for each member, given by its name and type."""
    complex_function(f"complex_matrix -> tuple({', '.join(factors.values())})")(build)
    for k, (name, type) in enumerate(factors.items()):
        complex_function(f"complex_matrix -> {type}", name=name)(lambda a, k=k: build(a)[k])
