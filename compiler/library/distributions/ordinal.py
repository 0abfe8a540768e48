"""Ordered categories: a category is the interval between cutpoints in which `eta` plus noise falls."""

import math
from collections.abc import Callable

from ...ir import Expr, choose, draw, integer, loop, select, total
from ...ir.values import Index
from ...types import VECTOR
from ..arrays import Array, Value, at, common_shape, require_equal
from ..domains import FINITE, check_within
from ..registry import function
from ..special import log1m_exp, log_diff_exp, log_inv_logit, log_phi
from ..structures import check_ordered
from .arguments import case, cases, checked_vectors, sum_over
from .categorical import category, tally
from .family import Terms
from .traits import describe

_DENSITIES = (
    "int, real, vector -> real",
    *(
        f"array[] int, {eta}, {array}vector -> real"
        for eta in ("real", "vector")
        for array in ("", "array[] ")
    ),
)


def _cutpoints(position: int, cuts: Array) -> Array:
    check_within(position, "a cutpoint", FINITE, cuts := cuts.stored())
    return checked_vectors(position, check_ordered, cuts)


def _edges(cuts: Array) -> Array:
    """The cutpoints between the two infinities."""
    edges = Array.new(VECTOR, cuts.size + 2)
    edges[0], edges[cuts.size + 1] = -math.inf, math.inf
    for k in loop(cuts.size):
        edges[k + 1] = cuts[k]
    return edges


def _summed(y: Value, eta: Value, cuts: Array, terms: Callable[[Expr, Expr, Expr], Terms]) -> Expr:
    """`terms` takes `eta` and the edges of the outcome's category."""
    shape, shared = common_shape(y, eta), None if cuts.type.dims else _edges(cuts)
    for size in cases(cuts):
        require_equal(shape[0], size, "there must be cutpoints for each outcome")

    def of_row(index: Index) -> Terms:
        edges, location = shared or _edges(case(cuts, index)), at(eta, index)
        check_within(1, "eta", FINITE, location, index * isinstance(eta, Array))
        k = category(y, index, cuts.shape[-1] + 1)
        return terms(location, edges[k], edges[k + 1])

    return sum_over(shape, of_row)


@function(*_DENSITIES)
def ordered_logistic_lpmf(y: Value, eta: Value, cuts: Array) -> Expr:
    # The difference of two logistic CDFs is a product, whose factors lose no digits in any tail.
    def sides(eta: Expr, low: Expr, high: Expr) -> Terms:
        return log_inv_logit(eta - low), log_inv_logit(high - eta)

    cuts = _cutpoints(2, cuts)
    if not isinstance(y, Array) or cuts.type.dims:
        return _summed(y, eta, cuts, lambda eta, low, high: (*sides(eta, low, high), log1m_exp(low - high)))
    counts = tally(y := y.stored(), cuts.size + 1)
    widths = total(cuts.size - 1, lambda k: counts[k + 1] * log1m_exp(cuts[k] - cuts[k + 1]))
    return _summed(y, eta, cuts, sides) + widths


@function(*_DENSITIES)
def ordered_probit_lpmf(y: Value, eta: Value, cuts: Array) -> Expr:
    def terms(eta: Expr, low: Expr, high: Expr) -> Terms:
        # Mirrored into the lower tail, where the CDF keeps its digits.
        is_above = low - eta > eta - high
        near, far = select(is_above, eta - low, high - eta), select(is_above, eta - high, low - eta)
        upto = choose(near < math.inf, lambda: log_phi(near), lambda: 0.0)
        return (choose(far > -math.inf, lambda: log_diff_exp(upto, log_phi(far)), lambda: upto),)

    return _summed(y, eta, _cutpoints(2, cuts), terms)


def _drawn(eta: Expr, cuts: Array, noise: Expr) -> Expr:
    check_within(0, "eta", FINITE, eta)
    cuts = _cutpoints(1, cuts)
    return 1 + total(cuts.size, lambda k: integer(cuts[k] < eta + noise), int)


@function("real, vector -> int")
def ordered_logistic_rng(eta: Expr, cuts: Array) -> Expr:
    return _drawn(eta, cuts, draw("logistic", 0.0, 1.0))


@function("real, vector -> int")
def ordered_probit_rng(eta: Expr, cuts: Array) -> Expr:
    return _drawn(eta, cuts, draw("standard_normal"))


describe(
    "ordered_logistic ordered_probit",
    support=(1, math.inf),
    ends=("1", "K + 1"),
    classes=lambda _, cuts: cuts.size + 1,
    is_ordered=True,
)
