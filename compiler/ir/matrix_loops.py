"""The matrix primitives as loops, for the sizes at which a call of BLAS or LAPACK would gain nothing.

Each fills its output, which starts as zeros; `matmul` adds to any.
`matrix[j, i]` is the element in column j and row i.
"""

from collections.abc import Callable, Iterator, Sequence

from .builder import allocate, cell, loop, loops, maximum, minimum, repeat, total
from .operations import integer, log, select, sqrt
from .statements import Primitive
from .values import Buffer, Const, Expr, apply, lift

SMALL = 16

Element = Callable[[Expr, Expr], Expr]


def dims(matrix: Buffer, transposed: bool = False) -> tuple[Expr, Expr]:
    columns, rows = matrix.shape
    return (columns, rows) if transposed else (rows, columns)


def elements(matrix: Buffer, transposed: bool = False) -> Element:
    """By row and then column."""
    return lambda i, j: matrix[i, j] if transposed else matrix[j, i]


def filled(rows: Expr, columns: Expr, element: Element) -> Buffer:
    result = allocate("matrix", float, (columns, rows))
    for j, i in loops(result.shape):
        result[j, i] = element(i, j)
    return result


def _is_short(count: Expr) -> bool:
    return isinstance(count, Const) and 0 < count.value <= SMALL


def _sum(terms: Sequence[Expr]) -> Expr:
    """In two chains if there are many terms, which halves the wait."""
    chains = [terms[::2], terms[1::2]] if len(terms) > 4 else [terms]
    return sum((sum(chain, lift(0.0)) for chain in chains), lift(0.0))


def _dot(count: Expr, term: Callable[[Expr], Expr]) -> Expr:
    """Written out if it is short, so that the loop around it can use SIMD."""
    return _sum([term(lift(k)) for k in range(int(count.low))]) if _is_short(count) else total(count, term)


def groups(count: Expr, size: int) -> Iterator[list[Expr]]:
    """Loop over the numbers below `count`, several at a time."""
    if _is_short(count):
        yield [lift(k) for k in range(int(count.low))]
        return
    whole = apply("quotient", count, size)
    for group in loop(whole):
        yield [size * group + k for k in range(size)]
    for k in loop(count - size * whole):
        yield [size * whole + k]


def stretches(count: Expr, size: int) -> Iterator[tuple[Expr, Expr]]:
    """Loop over the start and length of each stretch of the numbers below `count`."""
    if count.high <= size:
        yield Const(0), count
        return
    is_even = isinstance(count, Const) and count.value % size == 0
    for k in loop(apply("quotient", count + (size - 1), size)):
        yield size * k, Const(size) if is_even else minimum(count - size * k, size)


def _after(j: Expr, n: Expr) -> Iterator[Expr]:
    for step in loop(n - 1 - j):
        yield j + 1 + step


def matmul(call: Primitive) -> None:
    (a, b), (flip_a, flip_b), c = call.inputs, call.transposed, call.output
    (rows, inner), columns = dims(a, flip_a), c.shape[0]
    if flip_a and _is_short(inner) and _is_short(rows):
        a, flip_a = filled(rows, inner, elements(a, True)), False
    left, right = elements(a, flip_a), elements(b, flip_b)
    # The innermost loop runs along the memory of `a`, and through several of its columns at once.
    for j in loop(columns):
        if flip_a:
            for group in groups(rows, 4):
                for k in loop(inner):
                    for i in group:
                        c.add(left(i, k) * right(k, j), j, i)
        else:
            for group in groups(inner, 8):
                for i in loop(rows):
                    c.add(_sum([left(i, k) * right(k, j) for k in group]), j, i)


def cholesky(call: Primitive) -> None:
    (a,), factor, n = call.inputs, call.output, call.output.shape[0]
    for j in loop(n):
        column = allocate("column", float, (n,))
        for i in loop(n):  # The columns from j on are still zero.
            column[i] = a[j, i] - _dot(n, lambda k: factor[k, i] * factor[k, j])  # noqa: B023
        inverse = 1 / sqrt(column[j])
        for i in loop(n):
            factor[j, i] = select(i < j, 0.0, column[i] * inverse)


def cholesky_adjoint(call: Primitive) -> None:
    """Undoes the elimination of each column, last first. The result so far is the trailing block's."""
    (factor, seed), result, n = call.inputs, call.output, call.output.shape[0]
    for j in loop(n, backward=True):
        inverse, column, overlap = 1 / factor[j, j], allocate("column", float, (n,)), cell(0.0)
        for i in loop(n):
            share = 0.5 * seed[j, i] - _dot(n, lambda k: result[k, i] * factor[j, k])  # noqa: B023
            column[i] = below = select(i > j, share * inverse, 0.0)
            overlap.add(below * factor[j, i])
        for i in _after(j, n):
            result[j, i] = result[i, j] = column[i]
        result[j, j] = (0.5 * seed[j, j] - overlap[()]) * inverse


def solve_lower(call: Primitive) -> None:
    (lower, b), (transposed,), x = call.inputs, call.transposed, call.output
    (n, count), element = dims(b), elements(lower, transposed)
    if count == Const(1):
        _solve_for_vector(lower, b, transposed, x)
        return
    # Each row of the solution is contiguous here, so that all right-hand sides advance together.
    solved = allocate("solved", float, (n, count))
    for i in loop(n, backward=transposed):
        row = allocate("row", float, (count,))
        for j in loop(count):
            row[j] = b[j, i]
        for k in _after(i, n) if transposed else loop(i):
            for j in loop(count):
                row.add(-element(i, k) * solved[k, j], j)
        for j in loop(count):
            solved[i, j] = x[j, i] = row[j] * (1 / lower[i, i])


def _solve_for_vector(lower: Buffer, b: Buffer, transposed: bool, x: Buffer) -> None:
    n = lower.shape[0]
    for j in loop(n, backward=transposed):
        rest, inverse = cell(b[0, j]), 1 / lower[j, j]
        if n.high <= SMALL:  # One scalar at a time, the newest last, so that the rows overlap in time.
            for step in loop(n - 1 - j if transposed else j):
                k = n - 1 - step if transposed else step
                rest[()] = rest[()] - elements(lower, transposed)(j, k) * x[0, k]
            x[0, j] = rest[()] * inverse
        elif transposed:
            for i in _after(j, n):
                rest.add(-lower[j, i] * x[0, i])
            x[0, j] = rest[()] * inverse
        else:
            x[0, j] = solved = (rest[()] + x[0, j]) * inverse
            for i in _after(j, n):
                x.add(-lower[j, i] * solved, 0, i)


def _eliminate(rows: Buffer) -> Expr:
    """Make the leading square upper triangular, with partial pivoting. Gives the sign of the permutation."""
    (n, width), sign = rows.shape, cell(1.0)
    for j in loop(n):
        best = cell(j)
        for i in _after(j, n):
            best[()] = select(abs(rows[i, j]) > abs(rows[best[()], j]), i, best[()])
        chosen = best[()]
        sign[()] = select(chosen.eq(j), sign[()], -sign[()])
        for k in loop(width):
            rows[j, k], rows[chosen, k] = rows[chosen, k], rows[j, k]
        pivot = select(rows[j, j].eq(0), 1.0, rows[j, j])
        for i in _after(j, n):
            ratio = rows[i, j] / pivot
            for k in _after(j, width):
                rows[i, k] = rows[i, k] - ratio * rows[j, k]
    return sign[()]


def solve(call: Primitive) -> None:
    (a, b), (transposed,), x = call.inputs, call.transposed, call.output
    n, count = dims(b)
    rows = allocate("rows", float, (n, n + count))
    for i in loop(n):
        for j in loop(n):
            rows[i, j] = elements(a, transposed)(i, j)
        for j in loop(count):
            rows[i, n + j] = b[j, i]
    _eliminate(rows)
    for j in loop(count):
        for i in loop(n, backward=True):
            rest = cell(rows[i, n + j])
            for k in _after(i, n):
                rest[()] = rest[()] - rows[i, k] * x[j, k]
            x[j, i] = rest[()] / rows[i, i]


def multiply_pivots(triangle: Buffer, sign: Expr, result: Buffer) -> None:
    result[0, 1] = sign
    for j in loop(triangle.shape[0]):
        result.add(log(abs(triangle[j, j])), 0, 0)
        result[0, 1] = select(triangle[j, j] < 0, -result[0, 1], result[0, 1])


def log_determinant(call: Primitive) -> None:
    (a,) = call.inputs
    rows = filled(*dims(a), elements(a))
    multiply_pivots(rows, _eliminate(rows), call.output)


def eigen(call: Primitive) -> None:
    """Jacobi's method: sweeps of rotations, each of which zeroes one pair of elements."""
    (given,), result, n = call.inputs, call.output, call.output.shape[1]
    largest = cell(2.0**-1000)
    for index in loops(given.shape):
        largest[()] = maximum(largest[()], abs(given[index]))
    scale = largest[()]
    a = filled(n, n, lambda i, j: given[j, i] / scale)
    vectors = filled(n, n, lambda i, j: select(i.eq(j), 1.0, 0.0))
    with repeat() as going:
        removed = cell(0.0)
        for q in loop(n):
            for p in loop(q):
                removed.add(a[p, q] ** 2)
                _rotate(a, vectors, p, q)
        going[()] = removed[()] > 1e-32
    for j in loop(n):
        place = total(n, lambda k: integer((a[k, k] < a[j, j]) | (a[k, k].eq(a[j, j]) & (k < j))), int)  # noqa: B023
        result[n, place] = scale * a[j, j]
        for i in loop(n):
            result[place, i] = vectors[j, i]


def _rotate(a: Buffer, vectors: Buffer, p: Expr, q: Expr) -> None:
    first, second, off = a[p, p], a[q, q], a[p, q]
    half_gap = 0.5 * (second - first)
    square = half_gap**2 + off**2
    radius = sqrt(select(square.eq(0), 1.0, square))
    tangent = off / (half_gap + select(half_gap < 0, -radius, radius))
    cosine = 1 / sqrt(1 + tangent**2)
    sine = tangent * cosine
    for k in loop(a.shape[0]):
        for each in (a, vectors):
            u, v = each[p, k], each[q, k]
            each[p, k], each[q, k] = cosine * u - sine * v, sine * u + cosine * v
    a[p, p], a[q, q], a[p, q], a[q, p] = first - tangent * off, second + tangent * off, 0.0, 0.0
    for k in loop(a.shape[0]):
        a[k, p], a[k, q] = a[p, k], a[q, k]


def orthonormal(call: Primitive) -> None:
    """Householder's method. Each reflection's normal, scaled to length sqrt(2), takes its column's place."""
    (a,), q = call.inputs, call.output
    (m, n), normals = dims(a), filled(*dims(a), elements(a))

    def reflect(j: Expr, x: Buffer, column: Expr) -> None:
        overlap = total(m, lambda i: normals[j, i] * x[column, i])
        for i in loop(m):
            x[column, i] = x[column, i] - overlap * normals[j, i]

    for j in loop(n):
        square, first = total(m - j, lambda i: normals[j, j + i] ** 2), normals[j, j]  # noqa: B023
        length = sqrt(select(square.eq(0), 1.0, square))
        shift = select(first < 0, -length, length)
        scale = select(square.eq(0), 0.0, 1 / sqrt(shift * (shift + first)))
        for i in loop(m):
            normals[j, i] = select(i < j, 0.0, scale * select(i.eq(j), first + shift, normals[j, i]))
        for column in _after(j, n):
            reflect(j, normals, column)
    for column in loop(n):
        q[column, column] = 1.0
        for j in loop(column + 1, backward=True):
            reflect(j, q, column)
