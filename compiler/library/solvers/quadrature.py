"""Integrals of one variable, by double-exponential quadrature. The nodes move with the limits."""

import math
from typing import Any

from ...ir import (
    Expr,
    apply,
    cell,
    check,
    choose,
    detach,
    exp,
    integer,
    lift,
    loop,
    maximum,
    minimum,
    repeat,
    select,
    when,
)
from ...ir.builder import site
from ...types import REAL
from ..arrays import Array, Value, at
from ..domains import COUNT, NONNEGATIVE, NUMBER, check_argument, check_within
from ..registry import define
from ..special import inv_logit_tail, is_finite
from .systems import PACKED, PACKED_TYPES, Function, System
from .tangents import Direction

_REACH = 6  # Nodes lie up to this far from 0, which comes within 1e-275 of a limit.
_INTERIOR = 2.5  # Beyond this, an integrand that overflows or meets its singularity is passed over.
_FEWEST_LEVELS, _LEVELS_FOR_SLOPE, _MOST_LEVELS = 3, 6, 30
_LEVELS_FOR_NOTHING = 11  # Where every node gives 0, a narrow peak may lie between them.
_USUAL_TOLERANCE, _USUAL_LEVELS = 2.0**-26, 15


def _node(t: Expr, a: Expr, b: Expr) -> tuple[Expr, Expr, Expr]:
    """The point, its distance to the nearer limit, and its weight. At most one limit is infinite."""
    z, rate = math.pi * apply("sinh", t), math.pi * apply("cosh", t)
    is_bounded = is_finite(a) & is_finite(b)
    width, tail, ray = select(is_bounded, b - a, 0.0), inv_logit_tail(z), exp(0.5 * z)
    from_start = select(is_bounded, t < 0, is_finite(a))
    offset = select(from_start, -1.0, 1.0) * select(is_bounded, width * tail, ray)
    weight = rate * select(is_bounded, width * tail * (1 - tail), 0.5 * ray)
    return select(from_start, a, b) - offset, select(is_bounded, offset, math.nan), weight


def _piece(system: System, a: Expr, b: Expr, relative: Expr, absolute: Expr, most_levels: Expr) -> Expr:
    def integrand(of: System, x: Value, xc: Value) -> Expr:
        return at(of.function(x, xc, *of.arguments), ())

    def probe(x: Expr, xc: Expr) -> tuple[Expr, Expr]:
        """The detached integrand, and its derivative as the point and all arguments change."""
        point = direction.nudged(x, 0)
        [(value, slope)] = direction.follow(
            lambda: [Array(REAL, (), lambda: integrand(nudged, point, detach(xc)))]
        )
        return value[()], slope[()]

    direction = Direction()
    nudged = system.nudged(direction)
    # The sums for the integral and for its derivative along a direction, and those of their magnitudes.
    sums, norms = (Array.new(REAL.array(), 2, fill=0) for _ in range(2))
    result, level, nodes = cell(0.0, "sum"), cell(0, "level"), cell(2 * _REACH, "nodes")
    with repeat() as going:
        is_first, before = level[()].eq(0), sums.copy()
        spacing = 2.0 * _REACH / nodes[()]
        for k in loop(nodes[()]):
            t = (k + select(is_first, 0.0, 0.5)) * spacing - _REACH
            x, xc, weight = _node(t, a, b)
            value, slope = probe(x, xc)
            terms, is_interior = [each * detach(weight) for each in (value, slope)], abs(t) <= _INTERIOR
            message = f"{site().function}: the integrand is {{}} at {{}}"
            check(is_finite(terms[0]) | ~is_interior, message, value, x)
            with when(is_finite(terms[0])):
                for which, term in enumerate(terms):
                    sums.add(select(is_finite(term), term, 0.0), which)
                    norms.add(select(is_finite(term), abs(term), 0.0), which)
                is_smooth = is_finite(terms[1]) | (is_interior & terms[0].ne(0))
                result.add(choose(is_smooth, lambda: weight * integrand(system, x, xc), lambda: terms[0]))  # noqa: B023
        nodes[()] = nodes[()] * select(is_first, 1, 2)
        spacing = 2.0 * _REACH / nodes[()]
        errors = [spacing * abs(sums[which] - 2 * before[which]) for which in range(2)]
        is_met = [errors[which] <= maximum(relative * spacing * norms[which], absolute) for which in range(2)]
        message = f"{site().function}: the estimated error is still {{}} after {{}} refinements"
        check(is_met[0] | (level[()] < most_levels), message, errors[0], level[()])
        # The derivative may be one with respect to data, so it has no right to a rejection.
        fewest = select(is_met[1], _FEWEST_LEVELS, _LEVELS_FOR_SLOPE)
        is_done = is_met[0] & (level[()] >= select(norms[0] + norms[1] > 0, fewest, _LEVELS_FOR_NOTHING))
        going[()], level[()] = ~is_done & (level[()] < most_levels), level[()] + 1
    return result[()] * (2.0 * _REACH / nodes[()])


def _integrate(system: System, a: Expr, b: Expr, relative: Expr, absolute: Expr, most_levels: Expr) -> Expr:
    check_within(1, "the lower limit", NUMBER, a)
    check_argument(2, b >= a, "the upper limit must not be below the lower", b)
    check_argument(2, (a < b) | is_finite(b), "equal limits must be finite", b)
    result, is_split = cell(0.0, "sum"), (a < 0) & (b > 0)
    for piece in loop(integer(a < b) + integer(is_split)):
        start, end = select(piece.eq(0), a, 0.0), select(is_split & piece.eq(0), 0.0, b)
        result.add(_piece(system, start, end, relative, absolute, minimum(most_levels, _MOST_LEVELS)))
    return result[()]


def _plain(f: Function, a: Expr, b: Expr, *further: Value) -> Expr:
    return _integrate(System.of(f, further), a, b, lift(_USUAL_TOLERANCE), lift(0.0), lift(_USUAL_LEVELS))


def _controlled(f: Function, a: Expr, b: Expr, *rest: Any) -> Expr:
    check_within(3, "the relative tolerance", NONNEGATIVE, rest[0])
    check_within(4, "the absolute tolerance", NONNEGATIVE, rest[1])
    check_within(5, "max_refinements", COUNT, rest[2])
    return _integrate(System.of(f, rest[3:]), a, b, *rest[:3])


def _controlled_last(f: Function, a: Expr, b: Expr, *rest: Any) -> Expr:
    check_within(6, "the relative tolerance", NONNEGATIVE, rest[3])
    return _integrate(System.of(f, rest[:3]), a, b, rest[3], lift(0.0), lift(_USUAL_LEVELS))


for _controls, _build in (("", _plain), (", data real", _controlled_last)):
    define(
        "integrate_1d",
        f"function, real, real, array[] real, {PACKED}{_controls} -> real",
        _build,
        callee=lambda _: ((REAL, REAL, REAL.array(), *PACKED_TYPES), REAL),
    )
define(
    "integrate_1d_double_exponential",
    "function, real, real, ... -> real",
    _plain,
    callee=lambda types: (types[1:], REAL),
)
define(
    "integrate_1d_double_exponential_tol",
    "function, real, real, data real, data real, int, ... -> real",
    _controlled,
    callee=lambda types: ((REAL, REAL, *types[6:]), REAL),
)
