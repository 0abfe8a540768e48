"""Covariance functions for Gaussian processes."""

from ..ir import Expr, exp
from .arrays import Array, matrix
from .domains import POSITIVE, check_within
from .registry import function


@function("array[] real, real, real -> matrix")
def gp_exp_quad_cov(x: Array, sigma: Expr, length_scale: Expr) -> Array:
    check_within(1, "sigma", POSITIVE, sigma)
    check_within(2, "length_scale", POSITIVE, length_scale)
    x, rate = x.stored(), -0.5 / length_scale**2
    return matrix(x.size, x.size, lambda i, j: sigma**2 * exp(rate * (x[i] - x[j]) ** 2))
