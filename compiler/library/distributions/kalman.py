"""The Gaussian dynamic linear model, whose states are integrated out by a Kalman filter."""

from ...ir import Expr, cell, check, detach, loop, primitives, select
from ...ir.builder import site
from ...types import MATRIX
from ..algebra import check_symmetric, cholesky_decompose, in_buffer, matrix_product, mdivide_left_tri_low
from ..arrays import Array, require_equal, vector
from ..domains import FINITE, check_within
from ..registry import function
from ..shapes import diag_matrix, symmetrised, transpose
from ..special import LOG_SQRT_TWO_PI
from .arguments import log_diagonal, validated

_ROUNDING = 1e-12  # The share by which a diagonal may fall short of making its matrix semidefinite.


def _check_semidefinite(x: Array, subject: str) -> None:
    def lifted(i: Expr, j: Expr) -> Expr:
        return detach(select(i.eq(j), x[i, j] * (1 + _ROUNDING) + 1e-300, x[i, j]))

    check_symmetric(x, subject)
    factor = primitives.cholesky(in_buffer(Array(MATRIX, x.shape, lifted)))
    for i in loop(x.shape[0]):
        check(factor[i, i] > 0, f"{subject} must be positive semidefinite, but is not")


def _spread(transform: Array, carried: Array, noise: Array) -> Array:
    """`A C A' + noise`, where `carried` is `A C`."""
    product = matrix_product(carried, transpose(transform))
    return symmetrised(Array(MATRIX, noise.shape, lambda *index: product[index] + noise[index]))


@function(
    *(f"matrix, matrix, matrix, {noise}, matrix, vector, matrix -> real" for noise in ("matrix", "vector"))
)
def gaussian_dlm_obs_lpdf(*arguments: Array) -> Expr:
    y, design, transition, noise, drift, start, doubt = arguments = tuple(each.stored() for each in arguments)
    (outputs, times), states = y.shape, start.size
    noise = noise if noise.type == MATRIX else diag_matrix(noise)
    square = (states, states)
    shapes = y.shape, (states, outputs), square, (outputs, outputs), square, start.shape, square
    names = "y", "F", "G", "V", "W", "m0", "C0"
    for position, (name, x, shape) in enumerate(zip(names, arguments, shapes, strict=True)):
        for size, wanted in zip(x.shape, shape, strict=False):
            require_equal(size, wanted, f"the sizes of {name} must suit those of y and m0")
        check_within(position, name, FINITE, x)
    for position, x in ((3, noise), (4, drift), (6, doubt)):
        validated(position, _check_semidefinite, x)

    observe = transpose(design)
    mean, covariance, density = start.copy("mean"), doubt.copy("covariance"), cell(0.0, "sum")
    for t in loop(times):
        predicted = matrix_product(transition, mean).copy()
        prior = _spread(transition, matrix_product(transition, covariance), drift).copy()
        expected, shared = matrix_product(observe, predicted), matrix_product(observe, prior).stored()
        subject = f"{site().function}: the covariance of column {{}} of y"
        factor = cholesky_decompose(_spread(observe, shared, noise), subject, t + 1)
        surprise = mdivide_left_tri_low(factor, vector(outputs, lambda i: y[i, t] - expected[i]))  # noqa: B023
        gain = mdivide_left_tri_low(factor, shared)
        shift, learnt = (matrix_product(transpose(gain), each) for each in (surprise, gain))
        for index in mean.indices():
            mean[index] = predicted[index] + shift[index]
        for index in covariance.indices():
            covariance[index] = prior[index] - learnt[index]
        density.add(-0.5 * surprise.total(lambda z: z * z) - log_diagonal(factor) - outputs * LOG_SQRT_TWO_PI)
    return density[()]
