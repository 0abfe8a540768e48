"""Distributions of covariance and correlation matrices, and of their Cholesky factors."""

from collections.abc import Callable
from functools import partial

from ...ir import Expr, draw, lgamma, log, loop, require, sqrt, total
from ...ir.builder import site
from ...types import MATRIX
from ..algebra import matrix_product, mdivide_left_tri_low
from ..arrays import Array, matrix, require_equal, vector
from ..domains import FINITE, POSITIVE, check_argument, check_within
from ..factors import check_cholesky_factor, check_unit_diagonal
from ..fillers import identity_matrix
from ..products import tcrossprod
from ..registry import define, function
from ..shapes import square_size
from ..special import LOG_PI, LOG_TWO
from .arguments import Factoring, factor_of_matrix, log_diagonal, sum_over, validated
from .positive import lognormal
from .traits import describe


def _given_factor(position: int, x: Array) -> Array:
    square_size(x)
    validated(position, check_cholesky_factor, x := x.stored())
    return x


def _bartlett(size: Expr, freedom: Callable[[Expr], Expr]) -> Array:
    """A lower triangle of standard normals, with the roots of chi-squares on its diagonal."""
    result = Array.new(MATRIX, size, size, fill=0)
    for i in loop(size):
        result[i, i] = sqrt(draw("chisquare", freedom(i)))
        for j in loop(i):
            result[i, j] = draw("standard_normal")
    return result


def _lkj_constant(size: Expr, eta: Expr) -> Expr:
    first = lgamma(eta + 0.5 * (size - 1))
    return total(size - 1, lambda k: first - lgamma(eta + 0.5 * k) - 0.5 * (k + 1) * LOG_PI)


@function("matrix, real -> real")
def lkj_corr_lpdf(y: Array, eta: Expr) -> Expr:
    check_within(1, "eta", POSITIVE, eta)
    factor = factor_of_matrix(0, y := y.stored())
    validated(0, check_unit_diagonal, y)
    return _lkj_constant(y.shape[0], eta) + 2 * (eta - 1) * log_diagonal(factor)


@function("matrix, real -> real")
def lkj_corr_cholesky_lpdf(y: Array, eta: Expr) -> Expr:
    check_within(1, "eta", POSITIVE, eta)
    y, size = _given_factor(0, y), y.shape[0]
    powers = total(size - 1, lambda i: (2 * eta + (size - 4 - i)) * log(y[i + 1, i + 1]))
    return _lkj_constant(size, eta) + powers


@function("matrix, vector, vector, real -> real")
def lkj_cov_lpdf(y: Array, mu: Array, sigma: Array, eta: Expr) -> Expr:
    """As in Stan, the density is that of the correlations and the lognormal scales, with no Jacobian."""
    y, mu, sigma, size = y.stored(), mu.stored(), sigma.stored(), y.shape[0]
    factor = factor_of_matrix(0, y)
    for each in (mu, sigma):
        require_equal(each.size, size, "mu and sigma must have an element for each row")
    check_within(1, "mu", FINITE, mu)
    check_within(2, "sigma", POSITIVE, sigma)
    check_within(3, "eta", POSITIVE, eta)
    scales = sum_over((size,), lambda i: lognormal.terms(sqrt(y[*i, *i]), mu[i], sigma[i]))
    return scales + _lkj_constant(size, eta) + (eta - 1) * (2 * log_diagonal(factor) - log_diagonal(y))


@function("int, real -> matrix")
def lkj_corr_cholesky_rng(size: Expr, eta: Expr) -> Array:
    require(size > 0, f"{site().function}: the size must be positive, but is {{}}", size)
    check_within(1, "eta", POSITIVE, eta)
    rows = _bartlett(size, lambda i: 2 * eta + (size - 1 - i))
    norms = vector(size, lambda i: sqrt(total(size, lambda j: rows[i, j] ** 2))).copy()
    return matrix(size, size, lambda i, j: rows[i, j] / norms[i])


@function("int, real -> matrix")
def lkj_corr_rng(size: Expr, eta: Expr) -> Array:
    result = tcrossprod(lkj_corr_cholesky_rng(size, eta)).copy()
    for i in loop(size):
        result[i, i] = 1.0
    return result


def _check_freedom(position: int, nu: Expr, size: Expr) -> None:
    check_within(position, "nu", POSITIVE, nu)
    check_argument(position, nu > size - 1, "nu must be more than the number of rows less one", nu)


def _wishart_lpdf(factoring: Factoring, is_inverse: bool, y: Array, nu: Expr, scale: Array) -> Expr:
    y, scale, size = factoring(0, y), factoring(2, scale), y.shape[0]
    require_equal(size, scale.shape[0], "its matrices must have the same size")
    _check_freedom(1, nu, size)
    upper, lower = (scale, y) if is_inverse else (y, scale)
    trace = mdivide_left_tri_low(lower, upper).total(lambda each: each * each)
    gammas = total(size, lambda i: lgamma(0.5 * (nu - i)) + 0.5 * i * LOG_PI)
    density = nu * (log_diagonal(upper) - log_diagonal(lower) - 0.5 * LOG_TWO * size) - 0.5 * trace - gammas
    if factoring is _given_factor:  # With the Jacobian of the product of a factor and its transpose.
        return density + size * LOG_TWO - log_diagonal(y, lambda i: i + 1)
    return density - (size + 1) * log_diagonal(y)


def _wishart_rng(factoring: Factoring, is_inverse: bool, nu: Expr, scale: Array) -> Array:
    scale, size = factoring(1, scale), scale.shape[0]
    _check_freedom(0, nu, size)
    if is_inverse:  # With the degrees of freedom reversed it is B'B that is Wishart, so inv(B) is a factor.
        noise = mdivide_left_tri_low(_bartlett(size, lambda i: nu - (size - 1 - i)), identity_matrix(size))
    else:
        noise = _bartlett(size, lambda i: nu - i)
    factor = matrix_product(scale, noise)
    return factor if factoring is _given_factor else tcrossprod(factor)


for _suffix, _factoring in (("", factor_of_matrix), ("_cholesky", _given_factor)):
    for _name, _is_inverse in ((f"wishart{_suffix}", False), (f"inv_wishart{_suffix}", True)):
        define(
            f"{_name}_lpdf", "matrix, real, matrix -> real", partial(_wishart_lpdf, _factoring, _is_inverse)
        )
        define(f"{_name}_rng", "real, matrix -> matrix", partial(_wishart_rng, _factoring, _is_inverse))

describe("lkj_corr lkj_corr_cholesky", rng_arguments=lambda y, eta: (y.shape[0], eta))
describe("lkj_corr", structure="corr_matrix")
describe("lkj_corr_cholesky", structure="cholesky_factor_corr")
describe("wishart inv_wishart lkj_cov", structure="cov_matrix")
describe("wishart_cholesky inv_wishart_cholesky", structure="cholesky_factor_cov")
