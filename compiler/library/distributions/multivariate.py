"""The normal and Student t distributions of vectors, and of the rows of a matrix."""

from collections.abc import Callable
from functools import partial

from ...ir import Const, Expr, Scalar, draw, lgamma, lift, log, log1p, loop, loops, sqrt, total
from ...ir.values import Index
from ...types import VECTOR, Type
from ..algebra import matrix_product, mdivide_left_tri_low
from ..arrays import Array, matrix, require_equal, vector
from ..domains import FINITE, NUMBER, POSITIVE, check_within
from ..registry import Types, define, function
from ..shapes import square_size, transpose
from ..special import LOG_PI, LOG_SQRT_TWO_PI
from .arguments import Factoring, case, cases, factor_of_matrix, log_diagonal, sum_over
from .traits import describe

_MOST_WRITTEN_OUT = 6  # Up to this size a solve is straight-line code, so that a loop of them runs in SIMD.


def _squared_norms(x: Array) -> Callable[[Index], Expr]:
    """Of the columns of a matrix; no index stands for the first."""
    return lambda index: total(x.shape[0], lambda i: x[i, index[0] if index else 0] ** 2)


def _distances(residuals: Array, factor: Array) -> Callable[[Index], Expr]:
    """The squared Mahalanobis length of each column."""
    size = factor.shape[0]
    if not (isinstance(size, Const) and size.value <= _MOST_WRITTEN_OUT):
        return _squared_norms(mdivide_left_tri_low(factor, residuals))

    def distance(index: Index) -> Expr:
        solved: list[Expr] = []
        for i in range(int(size.value)):
            known = sum(factor[i, j] * z for j, z in enumerate(solved))
            solved.append((residuals[i, index[0] if index else 0] - known) * (1 / factor[i, i]))
        return lift(sum((z * z for z in solved), 0.0))

    return distance


def _as_given(position: int, factor: Array) -> Array:
    """As in Stan, a density reads only the lower triangle, and a draw may use any square root."""
    square_size(factor)
    return factor.stored()


def _log_scale(position: int, factor: Array) -> Expr:
    for i in loop(factor.shape[0]):
        check_within(position, "the diagonal", POSITIVE, factor[i, i], (i, i))
    return log_diagonal(factor)


def _location(position: int, mu: Array, factor: Array) -> Array:
    require_equal(mu.shape[-1], factor.shape[0], "mu must have an element for each row of the matrix")
    check_within(position, "mu", FINITE, mu := mu.stored())
    return mu


def _residuals(y: Array, position: int, mu: Array, factor: Array) -> tuple[Index, Array]:
    """The shape of the cases, and a column for each."""
    mu, y, shape = _location(position, mu, factor), y.stored(), cases(y, mu)
    require_equal(y.shape[-1], mu.shape[-1], "y and mu must have the same size")
    check_within(0, "y", NUMBER, y)
    return shape, matrix(
        y.shape[-1], shape[0] if shape else 1, lambda i, n: case(y, (n,))[i] - case(mu, (n,))[i]
    )


def _normal(shape: Index, size: Expr, distance: Callable[[Index], Expr], log_scale: Expr) -> Expr:
    return sum_over(shape, lambda index: (-0.5 * distance(index), -log_scale, -size * LOG_SQRT_TWO_PI))


def _normal_lpdf(factoring: Factoring, y: Array, mu: Array, spread: Array) -> Expr:
    factor = factoring(2, spread)
    shape, residuals = _residuals(y, 1, mu, factor)
    return _normal(shape, factor.shape[0], _distances(residuals, factor), _log_scale(2, factor))


@function("vectors, vectors, matrix -> real")
def multi_normal_prec_lpdf(y: Array, mu: Array, precision: Array) -> Expr:
    factor = factor_of_matrix(2, precision)
    shape, residuals = _residuals(y, 1, mu, factor)
    distance = _squared_norms(matrix_product(transpose(factor), residuals))
    return _normal(shape, factor.shape[0], distance, -log_diagonal(factor))


def _student_t_lpdf(factoring: Factoring, y: Array, nu: Expr, mu: Array, spread: Array) -> Expr:
    check_within(1, "nu", POSITIVE, nu)
    factor = factoring(3, spread)
    shape, residuals = _residuals(y, 2, mu, factor)
    size, distance, log_scale = factor.shape[0], _distances(residuals, factor), _log_scale(3, factor)
    power = 0.5 * (nu + size)
    constant = lgamma(power) - lgamma(0.5 * nu) - 0.5 * size * (log(nu) + LOG_PI)
    return sum_over(shape, lambda index: (-power * log1p(distance(index) * (1 / nu)), -log_scale, constant))


def _process_lpdf(factoring: Factoring, y: Array, kernel: Array, w: Array) -> Expr:
    factor, y, w = factoring(1, kernel), y.stored(), w.stored()
    require_equal(y.shape[0], w.size, "w must have an element for each row of y")
    require_equal(y.shape[1], factor.shape[0], "the kernel matrix must have a row for each column of y")
    check_within(0, "y", FINITE, y)
    check_within(2, "w", POSITIVE, w)
    size, distance = factor.shape[0], _distances(transpose(y), factor)
    unscaled = _normal(w.shape, size, lambda index: w[index] * distance(index), _log_scale(1, factor))
    return unscaled + 0.5 * size * w.total(log)


def _draws(mu: Array, factor: Array, scale: Callable[[], Scalar]) -> Array:
    shape, size = cases(mu), factor.shape[0]
    result = Array.new(VECTOR.array(len(shape)), *shape, size)
    for index in loops(shape):
        stretch = scale()
        noise = vector(size, lambda _: draw("standard_normal")).copy()
        for i in loop(size):
            offset = total(size, lambda j: factor[i, j] * noise[j])  # noqa: B023
            result[*index, i] = case(mu, index)[i] + stretch * offset
    return result


def _normal_rng(factoring: Factoring, mu: Array, spread: Array) -> Array:
    factor = factoring(1, spread)
    return _draws(_location(0, mu, factor), factor, lambda: 1.0)


def _student_t_rng(factoring: Factoring, nu: Expr, mu: Array, spread: Array) -> Array:
    check_within(0, "nu", POSITIVE, nu)
    factor = factoring(2, spread)
    return _draws(_location(1, mu, factor), factor, lambda: sqrt(nu / draw("chisquare", nu)))


def _like_location(types: Types) -> Type:
    return VECTOR.array(types[-2].dims)


for _suffix, _factoring in (("", factor_of_matrix), ("_cholesky", _as_given)):
    for _name, _signature, _build in (
        ("multi_normal{}_lpdf", "vectors, vectors, matrix -> real", _normal_lpdf),
        ("multi_student_t{}_lpdf", "vectors, real, vectors, matrix -> real", _student_t_lpdf),
        ("multi_gp{}_lpdf", "matrix, matrix, vector -> real", _process_lpdf),
    ):
        define(_name.format(_suffix), _signature, partial(_build, _factoring))
    define(f"multi_normal{_suffix}_rng", "vectors, matrix", partial(_normal_rng, _factoring), _like_location)
    define(
        f"multi_student_t{_suffix}_rng",
        "real, vectors, matrix",
        partial(_student_t_rng, _factoring),
        _like_location,
    )

describe("multi_normal", element_variance=lambda spread, k: spread[k, k])
describe(
    "multi_normal_cholesky",
    element_variance=lambda factor, k: total(factor.shape[1], lambda j: factor[k, j] ** 2),
)
