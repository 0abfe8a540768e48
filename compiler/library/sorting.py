"""Sorting, ranks and quantiles."""

from functools import partial

from ..ir import Expr, apply, cell, integer, loop, maximum, minimum, repeat, require, select, total
from ..types import INT
from .arrays import Array, Value, mapped
from .domains import NUMBER, PROBABILITY, check_within
from .registry import function
from .shapes import each_of

_SORTABLE = ("array[] int", "array[] real", "V")


def _order(x: Array, descending: bool) -> Array:
    """The 0-based positions in the order of their elements, and equal ones as they came. A merge sort."""
    n, width = x.size, cell(1)
    order = Array(INT.array(), x.shape, lambda i: i).copy()
    with repeat() as going:
        run, merged = width[()], Array.new(INT.array(), n, fill=0)
        for pair in loop(apply("quotient", n + 2 * run - 1, 2 * run)):
            start = 2 * run * pair
            middle, end = minimum(start + run, n), minimum(start + 2 * run, n)
            left, right = cell(start), cell(middle)
            for k in loop(end - start):
                i, j = left[()], right[()]
                a, b = order[minimum(i, n - 1)], order[minimum(j, n - 1)]
                takes_right = (i >= middle) | ((j < end) & (x[a] < x[b] if descending else x[b] < x[a]))
                merged.add(select(takes_right, b, a), start + k)  # Added, so that the pairs are independent.
                left[()], right[()] = i + 1 - integer(takes_right), j + integer(takes_right)
        for i in loop(n):
            order[i] = merged[i]
        width[()], going[()] = 2 * run, 2 * run < n
    return order


def sort(x: Array, descending: bool = False) -> Array:
    check_within(0, "the elements", NUMBER, x := x.stored())
    order = _order(x, descending)
    return Array(x.type, x.shape, lambda i: x[order[i]], cheap=True)


def _sort_indices(x: Array, descending: bool) -> Array:
    order = _order(x.stored(), descending)
    return Array(order.type, x.shape, lambda i: order[i] + 1, cheap=True)


for _suffix, _descending in (("asc", False), ("desc", True)):
    function(*each_of(_SORTABLE, "C -> C"), name=f"sort_{_suffix}")(partial(sort, descending=_descending))
    function(*each_of(_SORTABLE, "C -> array[] int"), name=f"sort_indices_{_suffix}")(
        partial(_sort_indices, descending=_descending)
    )


@function(*each_of(_SORTABLE, "C, int -> int"))
def rank(x: Array, position: Expr) -> Expr:
    """How many elements are below the one at a position."""
    message = "rank: the position must be between 1 and {}, but is {}"
    require((position >= 1) & (position <= x.size), message, x.size, position)
    own = x[position - 1]
    return total(x.size, lambda i: integer(x[i] < own), int)


@function(*each_of(("array[] real", "V"), "C, real -> real"))
@function(*each_of(("array[] real", "V"), "C, array[] real -> array[] real"))
def quantile(x: Array, p: Value) -> Value:
    """Interpolated between the order statistics, which stand at equal steps from 0 to 1."""
    check_within(1, "p", PROBABILITY, p)
    require(x.size > 0, "quantile: its first argument has no elements")
    ordered, last = sort(x), x.size - 1

    def interpolated(share: Expr) -> Expr:
        place = share * last
        below = maximum(minimum(integer(place), last), 0)
        low, high, part = ordered[below], ordered[minimum(below + 1, last)], place - below
        return select(part.eq(0), low, (1 - part) * low + part * high)

    return mapped(interpolated, p)
