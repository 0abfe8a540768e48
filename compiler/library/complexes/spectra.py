"""The Schur decomposition, and from it the eigenvalues and eigenvectors of any square matrix.

The order of the eigenvalues and the phases of the vectors are fixed, so that they move smoothly.
"""

from ...ir import Expr, apply, branch, cell, check, loop, loops, maximum, repeat, select, sqrt, total, when
from ...ir.builder import site
from ...types import MATRIX
from ..algebra import TOLERANCE
from ..arrays import vector
from ..compounds import is_zero
from ..shapes import square_size
from .elementary import sqrt_
from .matrices import (
    EPSILON,
    above_identity,
    adjoint,
    decomposition,
    following,
    normalised,
    oriented,
    rotate_columns,
    rotation,
    times,
)
from .numbers import Complex, Complexes, complex_matrix, complex_total, complex_vector, either, tabulated

_MOST_STEPS = 300  # For one eigenvalue.
_TIE_BREAK = 2.0**-20  # Eigenvalues rise by their real part, and a conjugate pair by its imaginary part.
_ROUNDING = 8 * EPSILON  # For each row of a matrix of unit scale.
_HUGE = 1e50
_ZERO = Complex(0.0)


class _Iteration:
    """The shifted QR algorithm, made of plane rotations alone. T lies above U in `work`."""

    def __init__(self, a: Complexes) -> None:
        n, t = self.n, self.work = a.shape[0], above_identity(a)
        for j in loop(n - 2):  # To Hessenberg form.
            for k in loop(n - 2 - j, backward=True):
                self._rotate(i := j + 1 + k, t[i, j], t[i + 1, j])
                t[i + 1, j] = _ZERO
        with when(n > 1):
            self._converge()
        for _, k in loops((n - 1, n - 1)):  # A rotation onto the later eigenvector swaps two neighbours.
            rise = t[k + 1, k + 1] - t[k, k]
            with when(rise.re + _TIE_BREAK * rise.im < 0):
                self._rotate(k, t[k, k + 1], rise)
                t[k + 1, k] = _ZERO

    def _rotate(self, k: Expr, x: Complex, y: Complex) -> None:
        """Change basis in the plane of k and k + 1, so that (x, y) there lies along the first."""
        (c, s), t = rotation(x, y), self.work
        for j in loop(self.n):
            p, q = t[k, j], t[k + 1, j]
            t[k, j], t[k + 1, j] = p * c.conj() + q * s.conj(), q * c - p * s
        rotate_columns(t, k, k + 1, c, s)

    def _converge(self) -> None:
        t, end, steps = self.work, cell(self.n - 1, "end"), cell(0, "steps")

        def deflate() -> None:
            end[()], steps[()] = last - 1, 0

        def step() -> None:
            steps[()] = count = steps[()] + 1
            check(count <= _MOST_STEPS, f"{site().function}: the eigenvalues do not converge")
            self._sweep(first, last, self._shift(last, count))

        with repeat() as going:
            start, last = cell(0, "start"), end[()]
            for k in loop(last):
                with when(t[k + 1, k].extent() <= EPSILON):
                    t[k + 1, k], start[()] = _ZERO, k + 1
            first = start[()]
            branch(first.eq(last), deflate, step)
            going[()] = end[()] > 0

    def _shift(self, last: Expr, count: Expr) -> Complex:
        """Wilkinson's, but every tenth is knocked aside to break a cycle."""
        t = self.work
        corner, below = t[last, last], t[last, last - 1]
        half, coupling = (t[last - 1, last - 1] - corner) * 0.5, below * t[last - 1, last]
        root = sqrt_(half * half + coupling)
        far = half + either((half * root.conj()).re < 0, -root, root)
        is_tenth = count.eq(10 * apply("quotient", count, 10))
        knock = Complex(0.75, 0.4) * select(is_tenth, below.extent(), 0.0)
        return corner + knock - either(far.is_zero(), _ZERO, coupling / far)

    def _sweep(self, first: Expr, last: Expr, shift: Complex) -> None:
        """The first rotation makes a bulge, and the others chase it off the end."""
        t = self.work
        for done in loop(last - first):
            k = first + done
            column = maximum(k - 1, first)
            self._rotate(k, t[k, column] - either(done.eq(0), shift, _ZERO), t[k + 1, column])
            with when(done > 0):
                t[k + 1, column] = _ZERO


def _schur(a: Complexes, is_hermitian: bool = False) -> tuple[Complexes, Complexes, Expr]:
    """U, T of the matrix over a scale, and that scale. Below its diagonal, T has rounding errors."""
    n, (a, scale) = square_size(a.re), normalised(a)
    work = _Iteration(a).work
    u, values = complex_matrix(n, n, lambda i, j: work[n + i, j]), complex_vector(n, lambda i: work[i, i])
    following(a, u, values, None if is_hermitian else complex_matrix(n, n, lambda i, j: work[i, j]))
    u = oriented(u)
    return u, times(adjoint(u), times(a, u)), scale


def complex_schur_decompose(a: Complexes) -> tuple[Complexes, Complexes]:
    u, t, scale = _schur(a)
    return u, tabulated(MATRIX, t.shape, lambda i, j: either(i > j, _ZERO, t[i, j] * scale))


def _triangular_vectors(t: Complexes) -> Complexes:
    """The eigenvectors of an upper triangle, by back substitution."""
    n = t.shape[0]
    own = Complexes.new(MATRIX, n, n)
    for j in loop(n):
        own[j, j] = Complex(1.0)
        for i in loop(j, backward=True):
            gap = t[j, j] - t[i, i]
            pull = complex_total(j - i, lambda k: t[i, i + 1 + k] * own[i + 1 + k, j])  # noqa: B023
            # Of equal eigenvalues, a coupling that is only rounding must not mix the vectors.
            is_equal, is_coupled = gap.extent() <= _ROUNDING * n, pull.extent() > _ROUNDING * n
            own[i, j] = either(is_equal & ~is_coupled, _ZERO, pull / either(is_equal, Complex(EPSILON), gap))
            with when(own[i, j].extent() > _HUGE):  # As a long Jordan block makes it.
                for k in loop(n):
                    own[k, j] = own[k, j] / _HUGE
    return own


def eigendecompose(a: Complexes) -> tuple[Complexes, Complexes]:
    n, (u, t, scale) = a.shape[0], _schur(a)
    vectors = times(u, _triangular_vectors(t))
    lengths = vector(n, lambda j: sqrt(total(n, lambda i: vectors[i, j].norm()))).copy()

    def value(i: Expr) -> Complex:
        """Rounding must not put a real eigenvalue of a real matrix on either side of a branch cut."""
        is_real = (abs(t.im[i, i]) <= _ROUNDING * n) & is_zero(a.im)
        return Complex(t.re[i, i], select(is_real, 0.0, t.im[i, i])) * scale

    return oriented(complex_matrix(n, n, lambda i, j: vectors[i, j] / lengths[j])), complex_vector(n, value)


def eigendecompose_sym(a: Complexes) -> tuple[Complexes, Complexes]:
    n, a = square_size(a.re), Complexes(a.re.stored(), a.im.stored())
    message = site().function + ": the matrix must be Hermitian, but [{},{}] is not the conjugate of [{},{}]"
    for j in loop(n):
        for i in loop(j + 1):
            check((a[i, j] - a[j, i].conj()).extent() <= TOLERANCE, message, i + 1, j + 1, j + 1, i + 1)
    u, t, scale = _schur(
        complex_matrix(n, n, lambda i, j: (a[i, j] + a[j, i].conj()) * 0.5), is_hermitian=True
    )
    return u, complex_vector(n, lambda i: Complex(t.re[i, i] * scale))


decomposition(eigendecompose, eigenvectors="complex_matrix", eigenvalues="complex_vector")
decomposition(eigendecompose_sym, eigenvectors_sym="complex_matrix", eigenvalues_sym="complex_vector")
decomposition(
    complex_schur_decompose,
    complex_schur_decompose_u="complex_matrix",
    complex_schur_decompose_t="complex_matrix",
)
