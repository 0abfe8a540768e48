"""Covariance functions for Gaussian processes."""

import math
from collections.abc import Callable
from functools import partial

from ..ir import Expr, Scalar, exp, lift, sin, total
from .algebra import matrix_product
from .arrays import Array, Value, matrix, require_equal
from .domains import FINITE, FINITE_NONNEGATIVE, NUMBER, POSITIVE, Domain, check_within
from .products import tcrossprod
from .reductions import root
from .registry import define
from .shapes import as_matrix, transpose

Kernel = Callable[..., Expr]


def _points(arguments: tuple[Value, ...], domain: Domain) -> tuple[list[Array], tuple[Value, ...]]:
    """The one or two sets of points that lead the arguments, each with a row for a point; and the rest."""
    count, sets = 1 + isinstance(arguments[1], Array), []
    for position, given in enumerate(arguments[:count]):
        assert isinstance(given, Array)
        check_within(position, "the points", domain, points := given.stored())
        sets.append(as_matrix(points))
    require_equal(sets[0].shape[1], sets[-1].shape[1], "all points must have the same size")
    return sets, arguments[count:]


def _in_units(points: Array, scales: Array) -> Array:
    require_equal(points.shape[1], scales.size, "there must be a length scale for each dimension")
    return Array(points.type, points.shape, lambda i, k: points[i, k] / scales[k]).copy()


def _stationary(kernel: Kernel, *arguments: Value) -> Array:
    """`kernel` takes a squared distance, the inverse of the length scale and any further arguments."""
    sets, (sigma, scale, *others) = _points(arguments, NUMBER)
    names = ("sigma", "length_scale", "period")
    for position, value in enumerate((sigma, scale, *others)):
        check_within(len(sets) + position, names[position], POSITIVE, value)
    assert isinstance(sigma, Expr)
    if isinstance(scale, Array):
        sets, scale = [_in_units(points, scale.stored()) for points in sets], lift(1.0)
    a, b, rate, variance = sets[0], sets[-1], 1 / scale, sigma**2

    def element(i: Expr, j: Expr) -> Scalar:
        return variance * kernel(total(a.shape[1], lambda k: (a[i, k] - b[j, k]) ** 2), rate, *others)

    return matrix(a.shape[0], b.shape[0], element)


def _matern32(square: Expr, rate: Expr) -> Expr:
    r = math.sqrt(3) * rate * root(square)
    return (1 + r) * exp(-r)


def _matern52(square: Expr, rate: Expr) -> Expr:
    r = math.sqrt(5) * rate * root(square)
    return (1 + r + r * r * (1 / 3)) * exp(-r)


def _periodic(square: Expr, rate: Expr, period: Expr) -> Expr:
    return exp(-2 * rate**2 * sin(math.pi / period * root(square)) ** 2)


def _dot_product(*arguments: Value) -> Array:
    sets, (sigma,) = _points(arguments, FINITE)
    check_within(len(sets), "sigma", FINITE_NONNEGATIVE, sigma)
    assert isinstance(sigma, Expr)
    a, b = sets[0], sets[-1]
    products = tcrossprod(a) if len(sets) == 1 else matrix_product(a, transpose(b))
    return Array(products.type, products.shape, lambda i, j: sigma**2 + products[i, j])


_KERNELS: dict[str, Kernel] = {
    "exp_quad": lambda square, rate: exp(-0.5 * rate**2 * square),
    "exponential": lambda square, rate: exp(-rate * root(square)),
    "matern32": _matern32,
    "matern52": _matern52,
}

for _type in ("array[] real", "array[] vector", "array[] row_vector"):
    for _sets in (_type, f"{_type}, {_type}"):
        define("gp_dot_prod_cov", f"{_sets}, real -> matrix", _dot_product)
        define("gp_periodic_cov", f"{_sets}, real, real, real -> matrix", partial(_stationary, _periodic))
        for _name, _kernel in _KERNELS.items():
            for _scale in ("real",) if _type == "array[] real" else ("real", "array[] real"):
                define(f"gp_{_name}_cov", f"{_sets}, real, {_scale} -> matrix", partial(_stationary, _kernel))
