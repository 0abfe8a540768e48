"""The transforms of correlation and covariance matrices and of their Cholesky factors, and their tests.

The tests take a subject for messages, and the values of its `{}`.
"""

from collections.abc import Callable

from ..ir import Buffer, Expr, apply, cell, check, exp, log, log1p, loop, minimum, require, select, sqrt, tanh
from ..types import MATRIX, VECTOR
from .algebra import TOLERANCE, cholesky_decompose
from .arrays import Array, matrix
from .products import tcrossprod
from .shapes import square_size
from .special import LOG_TWO

Position = Callable[[Expr, Expr], Expr]  # Of element [i, j] among the unconstrained values.


def pairs(n: Expr) -> Expr:
    return apply("quotient", n * (n - 1), 2)


def _by_row(i: Expr, j: Expr) -> Expr:
    return pairs(i) + j


def _by_column(size: Expr) -> Position:
    return lambda i, j: j * (size - 1) - pairs(j) + i - j - 1


def _unit_rows(
    free: Array, target: Buffer, size: Expr, position: Position, weight: Callable[[Expr, Expr], Expr]
) -> Array:
    """Each element takes the share tanh(y) of its row's remaining length, and leaves the share sech(y).

    The log Jacobian is the sum of log sech(y) times `weight`. Nothing is found as 1 - tanh(y)^2, which
    would round to 0.
    """
    taken, left, log_left = (Array.new(VECTOR, free.size) for _ in range(3))
    for k in loop(free.size):
        minus_size = select(free[k] > 0, -free[k], free[k])
        decay = exp(minus_size)
        taken[k], left[k] = tanh(free[k]), 2 * decay / (1 + decay * decay)
        log_left[k] = LOG_TWO + minus_size - log1p(decay * decay)
    factor = Array.new(MATRIX, size, size, fill=0)
    for i in loop(size):
        length = cell(1.0)
        for j in loop(i):
            factor[i, j] = length[()] * taken[position(i, j)]
            length[()] = length[()] * left[position(i, j)]
            target.add(weight(i, j) * log_left[position(i, j)])
        factor[i, i] = length[()]
    return factor


def _from_unit_rows(factor: Array, position: Position) -> Array:
    free = Array.new(VECTOR, pairs(factor.shape[0]))
    for i in loop(factor.shape[0]):
        rest = cell(factor[i, i] ** 2)
        for j in loop(i, backward=True):
            free[position(i, j)] = apply("asinh", factor[i, j] / sqrt(rest[()]))
            rest[()] = rest[()] + factor[i, j] ** 2
    return free


def correlation_factor(free: Array, target: Buffer, size: Expr, _: Expr) -> Array:
    return _unit_rows(free, target, size, _by_row, lambda i, j: i - j + 1)


def from_correlation_factor(x: Array) -> Array:
    return _from_unit_rows(x, _by_row)


def correlation(free: Array, target: Buffer, size: Expr, _: Expr) -> Array:
    product = tcrossprod(_unit_rows(free, target, size, _by_column(size), lambda _, j: size - j))
    return matrix(size, size, lambda i, j: select(i.eq(j), 1.0, product[i, j]))


def from_correlation(x: Array) -> Array:
    return _from_unit_rows(cholesky_decompose(x, "a correlation matrix"), _by_column(x.shape[0]))


def _row_start(i: Expr, columns: Expr) -> Expr:
    """How many elements of a lower trapezoid lie above row `i`."""
    triangle = minimum(i, columns)
    return pairs(triangle + 1) + (i - triangle) * columns


def trapezoid_size(rows: Expr, columns: Expr) -> Expr:
    message = "a Cholesky factor cannot have more columns than rows, but one has {} and {}"
    require(columns <= rows, message, columns, rows)
    return _row_start(rows, columns)


def covariance_factor(free: Array, target: Buffer, rows: Expr, columns: Expr) -> Array:
    factor = Array.new(MATRIX, rows, columns, fill=0)
    for i in loop(rows):
        for j in loop(minimum(i, columns)):
            factor[i, j] = free[_row_start(i, columns) + j]
    for j in loop(columns):
        factor[j, j] = exp(logarithm := free[pairs(j + 1) + j])
        target.add(logarithm)
    return factor


def from_covariance_factor(x: Array) -> Array:
    rows, columns = x.shape
    free = Array.new(VECTOR, trapezoid_size(rows, columns))
    for i in loop(rows):
        for j in loop(minimum(i + 1, columns)):
            free[_row_start(i, columns) + j] = select(i.eq(j), log(x[i, j]), x[i, j])
    return free


def covariance(free: Array, target: Buffer, size: Expr, _: Expr) -> Array:
    for j in loop(size):
        target.add(LOG_TWO + (size - j) * free[pairs(j + 1) + j])
    return tcrossprod(covariance_factor(free, target, size, size))


def from_covariance(x: Array) -> Array:
    return from_covariance_factor(cholesky_decompose(x, "a covariance matrix"))


def check_lower_triangular(x: Array, subject: str, *index: Expr) -> None:
    trapezoid_size(*x.shape)
    for j in loop(x.shape[1]):
        for i in loop(j):
            message = f"{subject} must be lower triangular, but its element [{{}},{{}}] is {{}}"
            check(x[i, j].eq(0), message, *index, i + 1, j + 1, x[i, j])


def check_cholesky_factor(x: Array, subject: str, *index: Expr) -> None:
    check_lower_triangular(x, subject, *index)
    for j in loop(x.shape[1]):
        message = f"{subject} must have a positive diagonal, but its element [{{}},{{}}] is {{}}"
        check(x[j, j] > 0, message, *index, j + 1, j + 1, x[j, j])


def check_correlation_factor(x: Array, subject: str, *index: Expr) -> None:
    square_size(x)
    check_cholesky_factor(x, subject, *index)
    for (i,), row in x.parts(1):
        square = row.total(lambda each: each * each)
        message = f"{subject} must have rows of length 1, but row {{}} has length {{}}"
        check(abs(square - 1) <= TOLERANCE, message, *index, i + 1, sqrt(square))


def check_unit_diagonal(x: Array, subject: str, *index: Expr) -> None:
    for i in loop(square_size(x)):
        message = f"{subject} must have ones on its diagonal, but its element [{{}},{{}}] is {{}}"
        check(abs(x[i, i] - 1) <= TOLERANCE, message, *index, i + 1, i + 1, x[i, i])


def check_covariance(x: Array, subject: str, *index: Expr) -> None:
    cholesky_decompose(x, subject, *index)


def check_correlation(x: Array, subject: str, *index: Expr) -> None:
    check_unit_diagonal(x, subject, *index)
    check_covariance(x, subject, *index)
