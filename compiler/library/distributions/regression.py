"""The `_glm` forms: a family, one of whose parameters is a linear predictor."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

from ...ir import Expr, detach, draw, exp, log, loops, maximum
from ...ir.builder import at_site, site
from ...ir.values import Index
from ...types import INT, MATRIX, VECTOR
from ..algebra import dot_product, matrix_product, row_times_matrix
from ..arrays import Array, Value, at, common_shape, mapped, require_equal, shape_of, vector
from ..domains import FINITE, check_within
from ..registry import define, function
from .arguments import sum_over
from .categorical import categorical_logit_lpmf, category
from .continuous import normal
from .discrete import bernoulli_logit, binomial_logit, neg_binomial_2_log, poisson_log
from .family import Terms
from .ordinal import ordered_logistic_lpmf
from .traits import describe


def _checked(first: int, **arguments: Value) -> list[Any]:
    values = [each.stored() if isinstance(each, Array) else each for each in arguments.values()]
    for position, (name, value) in enumerate(zip(arguments, values, strict=True), first):
        check_within(position, name, FINITE, value)
    return values


def _product(x: Array, beta: Array) -> Value:
    require_equal(x.shape[-1], beta.size, "beta must have an element for each column of x")
    return matrix_product(x, beta) if x.type == MATRIX else dot_product(x, beta)


def _with_intercept(first: int, x: Array, alpha: Value, beta: Array) -> Value:
    x, alpha, beta = _checked(first, x=x, alpha=alpha, beta=beta)
    return mapped(operator.add, alpha, _product(x, beta))


def _without_intercept(first: int, x: Array, beta: Array) -> Value:
    return _product(*_checked(first, x=x, beta=beta))


def _glm(
    name: str, before: str, predictor: str, after: str, plain: Callable[..., Any], result: str = "real"
) -> None:
    """The three texts are the types of the arguments; `plain` takes the middle ones as one."""
    first, end = len(before.split()), len(f"{before} {predictor}".split())
    combine: Callable[..., Value] = _with_intercept if predictor == _AFFINE else _without_intercept

    def build(*values: Value) -> Any:
        eta, here = combine(first, *values[first:end]), site()
        spans = here.arguments
        merged = replace(spans[first], end=spans[end - 1].end)
        spans, values = (*spans[:first], merged, *spans[end:]), (*values[:first], eta, *values[end:])
        with at_site(replace(here, arguments=spans, shapes=tuple(map(shape_of, values)))):
            return plain(*values)

    for types in product(*(word.split("|") for word in f"{before} {predictor} {after}".split())):
        define(name, f"{', '.join(types)} -> {result}", build)


_AFFINE, _LINEAR = "matrix|row_vector real|vector vector", "matrix|row_vector vector"

_glm("normal_id_glm_lpdf", "real|vector", _AFFINE, "real|vector", normal.density)
_glm("bernoulli_logit_glm_lpmf", "ints", _AFFINE, "", bernoulli_logit.density)
_glm("binomial_logit_glm_lpmf", "ints ints", _AFFINE, "", binomial_logit.density)
_glm("poisson_log_glm_lpmf", "ints", _AFFINE, "", poisson_log.density)
_glm("neg_binomial_2_log_glm_lpmf", "ints", _AFFINE, "real|vector", neg_binomial_2_log.density)
_glm("ordered_logistic_glm_lpmf", "ints", _LINEAR, "vector", ordered_logistic_lpmf)


@function("matrix, vector, vector -> array[] int", "row_vector, vector, vector -> array[] int")
def bernoulli_logit_glm_rng(x: Array, alpha: Array, beta: Array) -> Array:
    eta = _with_intercept(0, x, alpha, beta)
    return Array(INT.array(), alpha.shape, lambda n: draw("logistic", 0.0, 1.0) < at(eta, (n,))).copy()


@function("ints, matrix, vector, matrix -> real", "ints, row_vector, vector, matrix -> real")
def categorical_logit_glm_lpmf(y: Value, x: Array, alpha: Array, beta: Array) -> Expr:
    x, alpha, beta = _checked(1, x=x, alpha=alpha, beta=beta)
    require_equal(x.shape[-1], beta.shape[0], "beta must have a row for each column of x")
    require_equal(alpha.size, beta.shape[1], "alpha must have an element for each column of beta")
    if x.type != MATRIX:
        effects = row_times_matrix(x, beta)
        return categorical_logit_lpmf(y, vector(alpha.size, lambda k: alpha[k] + effects[k]))

    # The rows are the inner loops, which are long and run in SIMD.
    effects, rows = matrix_product(x, beta).stored(), x.shape[0]
    top, mass = Array.new(VECTOR, rows, fill=-math.inf), Array.new(VECTOR, rows, fill=0)
    for k, n in loops((alpha.size, rows)):
        top[n] = maximum(top[n], detach(alpha[k] + effects[n, k]))
    for k, n in loops((alpha.size, rows)):
        mass.add(exp(alpha[k] + effects[n, k] - top[n]), n)

    def terms(index: Index) -> Terms:
        k = category(y, index, alpha.size)
        return alpha[k] + effects[*index, k] - top[index], -log(mass[index])

    return sum_over(common_shape(y, top), terms)


describe("categorical_logit_glm ordered_logistic_glm", support=(1, math.inf))
