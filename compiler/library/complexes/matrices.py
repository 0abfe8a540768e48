"""Complex linear systems, and what the decompositions share.

A decomposition iterates on detached values. Its derivatives are then attached by Newton steps of size zero,
so they depend neither on the path of the iteration nor on a tape of it.
"""

import math
from collections.abc import Callable

from ...ir import Expr, cell, detach, loop, maximum, select, sqrt
from ...ir.values import Index
from ...types import MATRIX
from ..algebra import matrix_product, require_conformable
from ..arrays import Array
from ..domains import FINITE, check_within
from ..scalars import hypot
from ..shapes import as_matrix, square_size, transpose
from ..systems import mdivide_left
from .elementary import modulus
from .numbers import (
    Complex,
    Complexes,
    complex_function,
    complex_matrix,
    complex_total,
    complex_vector,
    either,
    tabulated,
)

EPSILON = 2.0**-52
_SAME = 1e-13  # Eigenvalues this close, in a matrix of unit scale, count as one.


def stacked(b: Complexes) -> Array:
    """A real matrix with two rows for each: the real parts, and below them the imaginary ones."""
    result = Array.new(MATRIX, 2 * b.shape[0], b.shape[1], fill=0)
    for i, j in b.re.indices():
        result.add(b.re[i, j], 2 * i, j)  # Added, so that the iterations are independent.
        result.add(b.im[i, j], 2 * i + 1, j)
    return result


def unstacked(x: Array, shape: Index, step: int = 1) -> Complexes:
    x = x.stored()
    return Complexes(
        Array(MATRIX, shape, lambda i, j: x[2 * i, step * j], cheap=True),
        Array(MATRIX, shape, lambda i, j: x[2 * i + 1, step * j], cheap=True),
    )


def embedded(a: Complexes) -> Array:
    """The real matrix that does to stacked columns what `a` does to complex ones."""
    result = Array.new(MATRIX, 2 * a.shape[0], 2 * a.shape[1], fill=0)
    for i, j in a.re.indices():
        for k, z in enumerate((own := a[i, j], own.times_i())):
            result.add(z.re, 2 * i, 2 * j + k)
            result.add(z.im, 2 * i + 1, 2 * j + k)
    return result


def times(a: Complexes, b: Complexes) -> Complexes:
    """By one real product, which makes less code than four."""
    return unstacked(matrix_product(embedded(a), stacked(b)), (a.shape[0], b.shape[1]))


def transposed(a: Complexes) -> Complexes:
    return Complexes(transpose(as_matrix(a.re)), transpose(as_matrix(a.im)))


def adjoint(a: Complexes) -> Complexes:
    return transposed(Complexes(a.re, Array(MATRIX, a.shape, lambda i, j: -a.im[i, j], a.im.cheap)))


@complex_function("complex_row_vector, complex_matrix -> complex_row_vector", name="mdivide_right")
@complex_function("complex_matrix, complex_matrix -> complex_matrix", name="mdivide_right")
def right_quotient(b: Complexes, a: Complexes) -> Complexes:
    square_size(a.re)
    require_conformable(b.re, a.re)
    sides = transposed(b)
    x = transposed(unstacked(mdivide_left(embedded(transposed(a)), stacked(sides)), sides.shape))
    return x if b.shape[1:] else complex_vector(b.shape[0], lambda j: x[0, j])


def normalised(a: Complexes) -> tuple[Complexes, Expr]:
    """The matrix over a constant that makes its largest part 1, and that constant. It must be finite."""
    a, largest = Complexes(a.re.stored(), a.im.stored()), cell(0.0)
    for part in (a.re, a.im):
        check_within(0, "the matrix", FINITE, part)
    for index in a.re.indices():
        largest[()] = maximum(largest[()], a[index].detached().extent())
    scale = detach(select(largest[()] > 0, largest[()], 1.0))
    return tabulated(MATRIX, a.shape, lambda i, j: a[i, j] / scale), scale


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
    is_sure = length > 1e-290  # Subnormal numbers have too few digits to give a unit vector.
    return either(is_sure, x / length, Complex(1.0)), either(is_sure, y / length, Complex(0.0))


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
    return tabulated(MATRIX, vectors.shape, lambda i, j: vectors[i, j] * phases[j])


def decomposition(build: Callable[[Complexes], tuple[object, ...]], **factors: str) -> None:
    """Register a function that returns a tuple, and one for each member, given by its name and type."""
    complex_function(f"complex_matrix -> tuple({', '.join(factors.values())})")(build)
    for k, (name, type) in enumerate(factors.items()):
        complex_function(f"complex_matrix -> {type}", name=name)(lambda a, k=k: build(a)[k])
