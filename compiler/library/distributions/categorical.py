"""Distributions of categories, of their counts and of their probabilities."""

import math

from ...ir import (
    Expr,
    cell,
    check,
    choose,
    draw,
    exp,
    lgamma,
    log,
    loop,
    real,
    require,
    select,
    total,
    when,
)
from ...ir.builder import quoted, site
from ...ir.values import Index
from ...types import INT
from ..arrays import Array, Value, at, require_equal, vector
from ..domains import COUNT, FINITE, POSITIVE, check_within
from ..reductions import log_sum_exp, max_, sum_
from ..registry import function
from ..special import lbeta, xlogy
from ..structures import check_simplex
from .arguments import case, cases, checked_vectors, sum_over
from .family import Terms
from .traits import describe


def category(y: Value, index: Index, count: Expr) -> Expr:
    """The 0-based position of an outcome, which must be one of `count` categories."""
    k, span = at(y, index), site().arguments[0]
    place = tuple(i + 1 for i in index) if isinstance(y, Array) else ()
    subject = "element [{}] of " * len(place) + quoted(span)
    message = f"{site().function}: the outcome must be between 1 and {{}}, but {subject} is {{}}"
    check((k >= 1) & (k <= count), message, count, *place, k, span=span)
    return k - 1


def tally(y: Array, count: Expr) -> Array:
    """How often each category occurs. For data this is done once, however many outcomes there are."""
    counts = Array.new(INT.array(), count, fill=0)
    for index in y.indices():
        counts.add(1, category(y, index, count))
    return counts


def _logits(position: int, beta: Array) -> Array:
    require(beta.size > 0, f"{site().function}: there must be at least one category")
    check_within(position, "beta", FINITE, beta := beta.stored())
    return beta


def _concentrations(position: int, alpha: Array) -> Array:
    require(alpha.shape[-1] > 0, f"{site().function}: there must be at least one category")
    check_within(position, "alpha", POSITIVE, alpha := alpha.stored())
    return alpha


def _counts(y: Array, weights: Array) -> Array:
    require_equal(y.size, weights.size)
    check_within(0, "a count", COUNT, y := y.stored())
    return y


def _of_probabilities(counts: Array, theta: Array) -> Expr:
    return total(theta.size, lambda k: xlogy(counts[k], theta[k]))


def _of_logits(counts: Array, beta: Array) -> Expr:
    normaliser = log_sum_exp(beta)
    return total(beta.size, lambda k: counts[k] * (beta[k] - normaliser))


def _orderings(counts: Array) -> Expr:
    return lgamma(sum_(counts) + 1) - total(counts.size, lambda k: lgamma(counts[k] + 1))


@function("ints, vector -> real")
def categorical_lpmf(y: Value, theta: Array) -> Expr:
    theta = checked_vectors(1, check_simplex, theta)
    if isinstance(y, Array):
        return _of_probabilities(tally(y, theta.size), theta)
    return log(theta[category(y, (), theta.size)])


@function("ints, vector -> real")
def categorical_logit_lpmf(y: Value, beta: Array) -> Expr:
    beta = _logits(1, beta)
    if isinstance(y, Array):
        return _of_logits(tally(y, beta.size), beta)
    return beta[category(y, (), beta.size)] - log_sum_exp(beta)


@function("array[] int, vector -> real")
def multinomial_lpmf(y: Array, theta: Array) -> Expr:
    y = _counts(y, theta)
    return _orderings(y) + _of_probabilities(y, checked_vectors(1, check_simplex, theta))


@function("array[] int, vector -> real")
def multinomial_logit_lpmf(y: Array, beta: Array) -> Expr:
    y = _counts(y, beta)
    return _orderings(y) + _of_logits(y, _logits(1, beta))


@function("vectors, vectors -> real")
def dirichlet_lpdf(theta: Array, alpha: Array) -> Expr:
    size = theta.shape[-1]
    require_equal(size, alpha.shape[-1])
    theta, alpha = checked_vectors(0, check_simplex, theta), _concentrations(1, alpha)

    def terms(index: Index) -> Terms:
        p, a = case(theta, index), case(alpha, index)
        return total(size, lambda k: xlogy(a[k] - 1, p[k])), lgamma(a.total()), -a.total(lgamma)

    return sum_over(cases(theta, alpha), terms)


@function("array[] int, vector -> real")
def dirichlet_multinomial_lpmf(y: Array, alpha: Array) -> Expr:
    def part(n: Expr, a: Expr) -> Expr:
        # Unlike a difference of log gammas, this keeps its digits when `a` is huge.
        return choose(n > 0, lambda: log(n) + lbeta(a, real(n)), lambda: 0.0)

    y, alpha = _counts(y, alpha), _concentrations(1, alpha)
    return part(sum_(y), alpha.total()) - total(y.size, lambda k: part(y[k], alpha[k]))


def exponentiated(logs: Array) -> Array:
    """Weights in the ratios that the logarithms give."""
    top = max_(logs := logs.stored())
    return vector(logs.size, lambda k: exp(logs[k] - top)).copy()


def draw_category(weights: Array) -> Expr:
    """From 0, and never one with no weight."""
    left, chosen = cell(draw("standard_uniform") * weights.total()), cell(0)
    for k in loop(weights.size):
        with when((left[()] >= 0) & (weights[k] > 0)):
            left[()], chosen[()] = left[()] - weights[k], k
    return chosen[()]


def _draw_counts(weights: Array, trials: Expr) -> Array:
    """Each category in turn takes a binomial share of what is left."""
    check_within(1, "N", COUNT, trials)
    shares, rest = Array.new(weights.type, weights.size), cell(0.0)
    for k in loop(weights.size, backward=True):
        rest[()] = rest[()] + weights[k]
        shares[k] = select(weights[k] > 0, weights[k] / rest[()], 0.0)
    counts, left = Array.new(INT.array(), weights.size), cell(trials)
    for k in loop(weights.size):
        counts[k] = draw("binomial", shares[k], left[()], kind=int)
        left[()] = left[()] - counts[k]
    return counts


@function("vector -> int")
def categorical_rng(theta: Array) -> Expr:
    return draw_category(checked_vectors(0, check_simplex, theta)) + 1


@function("vector -> int")
def categorical_logit_rng(beta: Array) -> Expr:
    return draw_category(exponentiated(_logits(0, beta))) + 1


@function("vector, int -> array[] int")
def multinomial_rng(theta: Array, trials: Expr) -> Array:
    return _draw_counts(checked_vectors(0, check_simplex, theta), trials)


@function("vector, int -> array[] int")
def multinomial_logit_rng(beta: Array, trials: Expr) -> Array:
    return _draw_counts(exponentiated(_logits(0, beta)), trials)


@function("vector -> vector")
def dirichlet_rng(alpha: Array) -> Array:
    def log_gamma_draw(k: Expr) -> Expr:
        # A gamma draw with a small shape would itself underflow.
        return log(draw("standard_gamma", alpha[k] + 1)) - draw("standard_exponential") / alpha[k]

    alpha = _concentrations(0, alpha)
    weights = exponentiated(vector(alpha.size, log_gamma_draw).copy())
    mass = weights.total()
    return vector(alpha.size, lambda k: weights[k] / mass)


@function("vector, int -> array[] int")
def dirichlet_multinomial_rng(alpha: Array, trials: Expr) -> Array:
    return _draw_counts(dirichlet_rng(alpha).stored(), trials)


describe(
    "categorical categorical_logit",
    support=(1, math.inf),
    ends=("1", "K"),
    classes=lambda weights: weights.size,
)
describe(
    "multinomial multinomial_logit dirichlet_multinomial",
    rng_arguments=lambda y, weights: (weights, y.total()),
)
describe("dirichlet", structure="simplex")
