"""The matrix primitives: work that is better done, and differentiated, whole than element by element.

A matrix of r rows and c columns lives in a buffer of shape (c, r), which is the layout of BLAS.
"""

from collections.abc import Callable
from dataclasses import dataclass

from .builder import allocate, emit, loop, loops, site, total
from .operations import select, sqrt
from .statements import Primitive
from .values import Buffer, Expr

Element = Callable[[Expr, Expr], Expr]


def _dims(matrix: Buffer, transposed: bool = False) -> tuple[Expr, Expr]:
    columns, rows = matrix.shape
    return (columns, rows) if transposed else (rows, columns)


def _elements(matrix: Buffer, transposed: bool = False) -> Element:
    return lambda i, j: matrix[i, j] if transposed else matrix[j, i]


def _filled(like: Buffer, element: Element) -> Buffer:
    result = allocate("matrix", float, like.shape)
    for j, i in loops(like.shape):
        result[j, i] = element(i, j)
    return result


def _call(name: str, rows: Expr, columns: Expr, inputs: tuple[Buffer, ...], *transposed: bool) -> Buffer:
    output = allocate(name, float, (columns, rows), fill=0)
    emit(Primitive(name, output, inputs, transposed, site().span))
    return output


def matmul(a: Buffer, b: Buffer, transpose_a: bool = False, transpose_b: bool = False) -> Buffer:
    return _call(
        "matmul", _dims(a, transpose_a)[0], _dims(b, transpose_b)[1], (a, b), transpose_a, transpose_b
    )


def cholesky(a: Buffer) -> Buffer:
    """The lower factor of a symmetric matrix. If there is none, its diagonal is not all positive."""
    return _call("cholesky", *_dims(a), (a,))


def solve_lower(lower: Buffer, b: Buffer, transposed: bool = False) -> Buffer:
    """The solution x of `L x = b` or `L' x = b`, where L is the lower triangle of `lower`."""
    return _call("solve_lower", *_dims(b), (lower, b), transposed)


def _matmul_loops(call: Primitive) -> None:
    (a, b), (flip_a, flip_b), c = call.inputs, call.transposed, call.output
    left, right, (rows, inner) = _elements(a, flip_a), _elements(b, flip_b), _dims(a, flip_a)
    # The innermost loop runs along the memory of `a`.
    for j, outer in loops((c.shape[0], rows if flip_a else inner)):
        if flip_a:
            c[j, outer] = total(inner, lambda k: left(outer, k) * right(k, j))  # noqa: B023
        else:
            for i in loop(rows):
                c.add(left(i, outer) * right(outer, j), j, i)


def _matmul_adjoints(call: Primitive, seed: Buffer) -> tuple[Callable[[], Element], ...]:
    (a, b), (flip_a, flip_b) = call.inputs, call.transposed
    return (
        lambda: _elements(matmul(b, seed, flip_b, True) if flip_a else matmul(seed, b, False, not flip_b)),
        lambda: _elements(matmul(seed, a, True, flip_a) if flip_b else matmul(a, seed, not flip_a, False)),
    )


def _cholesky_loops(call: Primitive) -> None:
    (a,), factor, n = call.inputs, call.output, call.output.shape[0]
    for j in loop(n):
        column = allocate("column", float, (n,))
        for i in loop(n):
            column[i] = a[j, i]
        for k in loop(j):
            for i in loop(n):
                column.add(-factor[k, i] * factor[k, j], i)
        inverse = 1 / sqrt(column[j])
        for i in loop(n):
            factor[j, i] = select(i < j, 0.0, column[i] * inverse)


def _cholesky_adjoints(call: Primitive, seed: Buffer) -> tuple[Callable[[], Element], ...]:
    def adjoint() -> Element:
        # With P the lower triangle of L' seed, mirrored and halved, the adjoint is inv(L') P inv(L).
        factor, of_seed = call.output, _elements(seed)
        lower = _filled(seed, lambda i, j: select(i < j, 0.0, of_seed(i, j)))
        product = _elements(matmul(factor, lower, True))
        mirrored = _filled(seed, lambda i, j: 0.5 * select(i < j, product(j, i), product(i, j)))
        half = solve_lower(factor, mirrored, True)
        return _elements(solve_lower(factor, _filled(half, _elements(half, True)), True))

    return (adjoint,)


def _solve_loops(call: Primitive) -> None:
    (lower, b), (transposed,), x = call.inputs, call.transposed, call.output
    (n, count), element = _dims(b), _elements(lower, transposed)
    # Each row of the solution is contiguous here, so that all right-hand sides advance together.
    solved = allocate("solved", float, (n, count))
    for i in loop(n, backward=transposed):
        row = allocate("row", float, (count,))
        for j in loop(count):
            row[j] = b[j, i]
        for step in loop(n - 1 - i if transposed else i):
            k = i + 1 + step if transposed else step
            for j in loop(count):
                row.add(-element(i, k) * solved[k, j], j)
        for j in loop(count):
            solved[i, j] = x[j, i] = row[j] * (1 / lower[i, i])


def _solve_adjoints(call: Primitive, seed: Buffer) -> tuple[Callable[[], Element], ...]:
    (lower, _), (transposed,), x = call.inputs, call.transposed, call.output
    of_b = solve_lower(lower, seed, not transposed)

    def of_lower() -> Element:
        product = _elements(matmul(x, of_b, False, True) if transposed else matmul(of_b, x, False, True))
        return lambda i, j: select(i < j, 0.0, -product(i, j))

    return of_lower, lambda: _elements(of_b)


@dataclass(frozen=True, slots=True)
class Rules:
    loops: Callable[[Primitive], None]  # The work itself, for sizes too small to be worth a call of BLAS.
    # From the output's adjoint, what each input's gains; computed only for the inputs that have one.
    adjoints: Callable[[Primitive, Buffer], tuple[Callable[[], Element], ...]]


PRIMITIVES = {
    "matmul": Rules(_matmul_loops, _matmul_adjoints),
    "cholesky": Rules(_cholesky_loops, _cholesky_adjoints),
    "solve_lower": Rules(_solve_loops, _solve_adjoints),
}
