"""The matrix primitives: work that is better done, and differentiated, whole than element by element.

A matrix of r rows and c columns lives in a buffer of shape (c, r), which is the layout of BLAS.
"""

from collections.abc import Callable
from dataclasses import dataclass

from . import matrix_loops
from .builder import allocate, emit, site
from .matrix_loops import Element, dims, elements, filled
from .operations import select
from .statements import Primitive
from .values import Buffer, Const, Expr, Scalar

Adjoints = tuple[Callable[[], Element], ...]


def _call(name: str, rows: Scalar, columns: Scalar, inputs: tuple[Buffer, ...], *transposed: bool) -> Buffer:
    output = allocate(name, float, (columns, rows), fill=0)
    emit(Primitive(name, output, inputs, transposed, site().span))
    return output


def matmul(a: Buffer, b: Buffer, transpose_a: bool = False, transpose_b: bool = False) -> Buffer:
    return _call("matmul", dims(a, transpose_a)[0], dims(b, transpose_b)[1], (a, b), transpose_a, transpose_b)


def cholesky(a: Buffer) -> Buffer:
    """The lower factor of a symmetric matrix. If there is none, its diagonal is not all positive."""
    return _call("cholesky", *dims(a), (a,))


def solve_lower(lower: Buffer, b: Buffer, transposed: bool = False) -> Buffer:
    """The solution x of `L x = b` or `L' x = b`, where L is the lower triangle of `lower`."""
    return _call("solve_lower", *dims(b), (lower, b), transposed)


def solve(a: Buffer, b: Buffer, transposed: bool = False) -> Buffer:
    """The solution x of `a x = b` or `a' x = b`. It is not finite if `a` is singular."""
    return _call("solve", *dims(b), (a, b), transposed)


def log_determinant(a: Buffer) -> tuple[Expr, Expr]:
    """The logarithm of the determinant's absolute value, and its sign."""
    both = _call("log_determinant", 2, 1, (a,))
    return both[0, 0], both[0, 1]


def eigen(a: Buffer) -> Buffer:
    """The eigenvectors of a finite symmetric matrix, and in one more column its eigenvalues, which rise."""
    return _call("eigen", a.shape[0], a.shape[0] + 1, (a,))


def orthonormal(a: Buffer) -> Buffer:
    """The Q of `a = Q R`, in the shape of `a`, which has no more columns than rows. Its signs are free."""
    return _call("orthonormal", *dims(a), (a,))


def free_axis(product: Primitive, operand: int) -> int:
    """The axis of a factor's buffer that the product does not sum over."""
    return int(product.transposed[operand] == bool(operand))


def _product(a: Buffer, b: Buffer, flip_a: bool = False, flip_b: bool = False) -> Element:
    """For elements that are read once: an outer product is then never stored."""
    if dims(a, flip_a)[1] == Const(1):
        return lambda i, j: elements(a, flip_a)(i, Const(0)) * elements(b, flip_b)(Const(0), j)
    return elements(matmul(a, b, flip_a, flip_b))


def _matmul_adjoints(call: Primitive, seed: Buffer) -> Adjoints:
    (a, b), (flip_a, flip_b) = call.inputs, call.transposed
    return (
        lambda: _product(b, seed, flip_b, True) if flip_a else _product(seed, b, False, not flip_b),
        lambda: _product(seed, a, True, flip_a) if flip_b else _product(a, seed, not flip_a, False),
    )


def _cholesky_adjoints(call: Primitive, seed: Buffer) -> Adjoints:
    return (lambda: elements(_call("cholesky_adjoint", *dims(seed), (call.output, seed))),)


def _solve_adjoints(call: Primitive, seed: Buffer) -> Adjoints:
    (a, _), (transposed,), x = call.inputs, call.transposed, call.output
    of_b = _call(call.name, *dims(seed), (a, seed), not transposed)

    def of_a() -> Element:
        product = _product(x, of_b, False, True) if transposed else _product(of_b, x, False, True)
        return lambda i, j: select((i < j) & (call.name == "solve_lower"), 0.0, -product(i, j))

    return of_a, lambda: elements(of_b)


def _log_determinant_adjoints(call: Primitive, seed: Buffer) -> Adjoints:
    (a,), weight = call.inputs, seed[0, 0]
    return (lambda: elements(solve(a, filled(*dims(a), lambda i, j: select(i.eq(j), weight, 0.0)), True)),)


def _eigen_adjoints(call: Primitive, seed: Buffer) -> Adjoints:
    both, n = call.output, seed.shape[1]
    vectors = filled(n, n, elements(both))
    turns = elements(matmul(vectors, filled(n, n, elements(seed)), True))

    def in_eigenbasis(i: Expr, j: Expr) -> Expr:
        # Only the symmetric part is divided: near equal eigenvalues the rest is huge, and cancels badly.
        twist = 0.5 * (turns(i, j) - turns(j, i))
        return select(i.eq(j), seed[n, j], select(twist.eq(0), 0.0, twist / (both[n, j] - both[n, i])))

    return (lambda: _product(matmul(vectors, filled(n, n, in_eigenbasis)), vectors, False, True),)


def _orthonormal_adjoints(call: Primitive, seed: Buffer) -> Adjoints:
    (a,), q, (m, n) = call.inputs, call.output, dims(seed)
    turns = elements(matmul(seed, q, True))
    within = _product(q, filled(n, n, lambda i, j: select(i < j, turns(j, i), turns(i, j))))
    free = filled(n, m, lambda j, i: seed[j, i] - within(i, j))
    return (lambda: elements(solve_lower(matmul(a, q, True), free, True), True),)


@dataclass(frozen=True, slots=True)
class Rules:
    loops: Callable[[Primitive], None]  # The work itself, for sizes too small to be worth a call of BLAS.
    # From the output's adjoint, what each input's gains; computed only for the inputs that have one.
    adjoints: Callable[[Primitive, Buffer], Adjoints]


PRIMITIVES = {
    "matmul": Rules(matrix_loops.matmul, _matmul_adjoints),
    "cholesky": Rules(matrix_loops.cholesky, _cholesky_adjoints),
    "cholesky_adjoint": Rules(matrix_loops.cholesky_adjoint, lambda call, seed: ()),  # Only in derivatives.
    "solve_lower": Rules(matrix_loops.solve_lower, _solve_adjoints),
    "solve": Rules(matrix_loops.solve, _solve_adjoints),
    "log_determinant": Rules(matrix_loops.log_determinant, _log_determinant_adjoints),
    "eigen": Rules(matrix_loops.eigen, _eigen_adjoints),
    "orthonormal": Rules(matrix_loops.orthonormal, _orthonormal_adjoints),
}
