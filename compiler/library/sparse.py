"""Matrices in compressed sparse rows: values `w`, their columns `v`, and where each row starts, `u`."""

from collections.abc import Iterator

from ..ir import Expr, cell, integer, loop, loops, require, total, when
from ..ir.builder import site
from ..types import INT, MATRIX, VECTOR
from .arrays import Array, require_equal
from .registry import function
from .shapes import checked_size


def _entries(m: Expr, n: Expr, w: Array, v: Array, u: Array) -> Iterator[tuple[Expr, Expr, Expr]]:
    """Loop over the row, column and value of each entry."""
    name = site().function
    require_equal(w.size, v.size, "w and v must have the same size")
    require(u.size.eq(m + 1), f"{name}: u must have size {{}} for {{}} rows, but has {{}}", m + 1, m, u.size)
    require(u[m].eq(w.size + 1), f"{name}: u must end in {{}}, but ends in {{}}", w.size + 1, u[m])
    for i in loop(m):
        first, end = u[i], u[i + 1]
        message = f"{name}: u must rise from 1 to {{}}, but has {{}} and then {{}}"
        require((first >= 1) & (first <= end) & (end <= w.size + 1), message, w.size + 1, first, end)
        for step in loop(end - first):
            column = v[first - 1 + step]
            message = f"{name}: a column must be between 1 and {{}}, but element {{}} of v is {{}}"
            require((column >= 1) & (column <= n), message, n, first + step, column)
            yield i, column - 1, w[first - 1 + step]


@function("int, int, vector, array[] int, array[] int -> matrix")
def csr_to_dense_matrix(m: Expr, n: Expr, w: Array, v: Array, u: Array) -> Array:
    result = Array.new(MATRIX, checked_size(m), checked_size(n), fill=0)
    for i, j, value in _entries(m, n, w, v, u):
        result.add(value, i, j)
    return result


@function("int, int, vector, array[] int, array[] int, vector -> vector")
def csr_matrix_times_vector(m: Expr, n: Expr, w: Array, v: Array, u: Array, b: Array) -> Array:
    require_equal(n, b.size, "the vector must have an element for each column")
    result, b = Array.new(VECTOR, checked_size(m), fill=0), b.stored()
    for i, j, value in _entries(m, n, w, v, u):
        result.add(value * b[j], i)
    return result


@function("matrix -> array[] int")
def csr_extract_u(a: Array) -> Array:
    starts = Array.new(INT.array(), a.shape[0] + 1, fill=1)
    for i in loop(a.shape[0]):
        starts[i + 1] = starts[i] + total(a.shape[1], lambda j: integer(a[i, j].ne(0)), int)  # noqa: B023
    return starts


@function("matrix -> tuple(vector, array[] int, array[] int)")
def csr_extract(a: Array) -> tuple[Array, Array, Array]:
    starts, count = csr_extract_u(a := a.stored()), cell(0)
    values, columns = (Array.new(type, starts[a.shape[0]] - 1) for type in (VECTOR, INT.array()))
    for i, j in loops(a.shape):
        with when(a[i, j].ne(0)):
            values[count[()]], columns[count[()]] = a[i, j], j + 1
            count[()] = count[()] + 1
    return values, columns, starts


function("matrix -> vector", name="csr_extract_w")(lambda a: csr_extract(a)[0])
function("matrix -> array[] int", name="csr_extract_v")(lambda a: csr_extract(a)[1])
