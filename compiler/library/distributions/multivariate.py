"""Distributions of vectors."""

from ...ir import Expr, log, total
from ..algebra import mdivide_left_tri_low
from ..arrays import Array, require_equal, vector
from ..registry import function
from ..special import LOG_SQRT_TWO_PI


@function("vector, vector, matrix -> real")
def multi_normal_cholesky_lpdf(y: Array, mu: Array, factor: Array) -> Expr:
    require_equal(y.size, mu.size)
    z = mdivide_left_tri_low(factor, vector(y.size, lambda i: y[i] - mu[i]))
    return total(y.size, lambda i: -0.5 * z[i] ** 2 - log(factor[i, i]) - LOG_SQRT_TWO_PI)
