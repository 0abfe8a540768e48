"""Ordinary differential equations, solved in IR so that the engines differentiate through the steps.

Each step is tried on detached values and, if it is accurate, taken again with derivatives; so a trial
that overflows cannot spoil the gradient. A trial also carries the derivative along one direction in which
the initial state and all arguments change. Its error is held down too, which keeps gradients right where
the state itself is easy to follow, as in an equilibrium.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...ir import (
    Const,
    Expr,
    cell,
    check,
    detach,
    exp,
    lift,
    log,
    loop,
    maximum,
    minimum,
    real,
    repeat,
    require,
    select,
    when,
)
from ...ir.builder import site
from ...types import REAL, VECTOR
from ..arrays import Array, Value, at, require_equal
from ..domains import FINITE, POSITIVE, check_argument, check_within
from ..registry import define
from ..special import is_finite
from .steps import CASH_KARP, DORMAND_PRINCE, Extrapolation, Method
from .systems import PACKED, PACKED_TYPES, Function, System, largest
from .tangents import Direction, detached, nudge

_FINEST_SENSITIVITY = 1e-7  # A derivative keeps to the tolerance too, but to no finer a share than this.


@dataclass(frozen=True)
class Control:
    relative: Expr
    absolute: Value
    most_steps: Expr  # Between two times of output.

    def check(self, *positions: int) -> Control:
        check_within(positions[0], "the relative tolerance", POSITIVE, self.relative)
        check_within(positions[1], "the absolute tolerance", POSITIVE, self.absolute)
        check_within(positions[2], "max_num_steps", POSITIVE, real(self.most_steps))
        return self


class _Integration:
    def __init__(self, method: Method, system: System, start: Array, t0: Expr, control: Control) -> None:
        self.method, self.system, self.control = method, system, control
        self.y, self.t = start.copy("state"), cell(t0, "time")
        self.direction = Direction()
        self.nudged = system.nudged(self.direction)
        scale = largest(start.size, lambda i: detach(self.y[i]))
        self.sensitivity = nudge(detached(self.y), 0, select(scale > 0, scale, 1.0)).copy("sensitivity")
        self.proposal = cell(math.inf, "step")

    def advance(self, end: Expr) -> None:
        steps = cell(0, "steps")
        with repeat() as going:
            t, proposal = self.t[()], self.proposal[()]
            is_last = t + 1.05 * proposal >= end
            h = select(is_last, end - t, proposal)
            message = f"{site().function}: the solution cannot be followed past the time {{}}"
            check(is_last | (t + h > t), message, t)
            error = self.attempt(t, h)
            is_accepted = error <= 1
            with when(is_accepted):
                self.t[()], steps[()], going[()] = select(is_last, end, t + h), steps[()] + 1, ~is_last
            check(
                steps[()] <= self.control.most_steps,
                f"{site().function}: the time {{}} is not reached in {{}} steps",
                end,
                self.control.most_steps,
                hint="raise max_num_steps or, if the system is stiff, use ode_bdf",
            )
            factor = 0.9 * exp(-log(maximum(error, 1e-12)) * (1 / self.method.order))
            following = detach(h) * select(factor > 0.1, minimum(factor, 10.0), 0.1)
            # A step that was cut short says little about longer ones.
            self.proposal[()] = select(is_accepted & is_last, maximum(proposal, following), following)

    def attempt(self, t: Expr, h: Expr) -> Expr:
        """Take the step if its error, which is returned as a share of the tolerance, is at most 1."""
        y = self.direction.moving(self.y, self.sensitivity)
        step = self.method.near(self.system.frozen(), detach(t), detach(h), y)
        (new, sensitivity), *errors = self.direction.follow(
            lambda: step(self.nudged, detach(t), detach(h), y, True)
        )

        def share_of_tolerance(i: Expr) -> Expr:
            size, absolute = maximum(abs(y[i]), abs(new[i])), at(self.control.absolute, (i,))
            of_value = sum(abs(error[i]) for error, _ in errors) / (absolute + self.control.relative * size)
            size += maximum(abs(self.sensitivity[i]), abs(sensitivity[i]))
            relative = maximum(self.control.relative, _FINEST_SENSITIVITY)
            of_slope = abs(errors[0][1][i]) / (absolute + relative * size)
            # A derivative that is not finite is passed over: it may be one with respect to data.
            return select(is_finite(new[i]), maximum(of_value, of_slope), math.inf)

        error = largest(y.size, share_of_tolerance)
        with when(error <= 1):
            result = step(self.system, t, h, self.y, False)[0].copy()
            for i in loop(y.size):
                self.y[i] = result[i]
                self.sensitivity[i] = select(is_finite(sensitivity[i]), sensitivity[i], 0.0)
        return error


def _check_problem(start: Array, t0: Expr, times: Array) -> None:
    require(start.size > 0, f"{site().function}: the initial state has no elements")
    require(times.size > 0, f"{site().function}: there are no times of output")
    check_within(1, "the initial state", FINITE, start)
    check_within(2, "the initial time", FINITE, t0)
    check_within(3, "the times", FINITE, times)
    check_argument(3, times[0] > t0, "the times must be after the initial time", times[0], (Const(0),))
    for k in loop(times.size - 1):
        check_argument(3, times[k + 1] >= times[k], "the times must not decrease", times[k + 1], (k + 1,))


def solve(
    method: Callable[[Expr], Method], system: System, start: Array, t0: Expr, times: Array, control: Control
) -> Array:
    start, times = start.stored(), times.stored()
    _check_problem(start, t0, times)
    integration = _Integration(method(control.relative), system, start, t0, control)
    integration.proposal[()] = detach(0.1 * (times[0] - t0))
    result = Array.new(start.type.array(), times.size, start.size)
    for k in loop(times.size):
        integration.advance(times[k])
        for i in loop(start.size):
            result[k, i] = integration.y[i]
    return result


def _variadic(name: str, controls: str, build: Callable[..., Array]) -> None:
    fixed = f"function, vector, real, array[] real, {controls}"
    count = fixed.count(",")
    define(
        name, f"{fixed}... -> array[] vector", build, callee=lambda t: ((REAL, VECTOR, *t[count:]), VECTOR)
    )


def _packed(name: str, controls: str, build: Callable[..., Array]) -> None:
    reals = REAL.array()
    define(
        name,
        f"function, array[] real, real, array[] real, array[] real, {PACKED}{controls} -> array[,] real",
        build,
        callee=lambda _: ((REAL, reals, reals, *PACKED_TYPES), reals),
    )


def _register(name: str, method: Callable[[Expr], Method], tolerance: float, steps: int, *older: str) -> None:
    usual = Control(lift(tolerance), lift(tolerance), lift(steps))

    def plain(f: Function, start: Array, t0: Expr, times: Array, *further: Value) -> Array:
        return solve(method, System.of(f, further), start, t0, times, usual)

    def controlled(f: Function, start: Array, t0: Expr, times: Array, *rest: Any) -> Array:
        return solve(method, System.of(f, rest[3:]), start, t0, times, Control(*rest[:3]).check(4, 5, 6))

    def controlled_last(f: Function, start: Array, t0: Expr, times: Array, *rest: Any) -> Array:
        return solve(method, System.of(f, rest[:3]), start, t0, times, Control(*rest[3:]).check(7, 8, 9))

    _variadic(name, "", plain)
    _variadic(f"{name}_tol", "data real, data real, int, ", controlled)
    for spelling in older:
        _packed(spelling, "", plain)
        _packed(spelling, ", data real" * 3, controlled_last)


def _adjoint(f: Function, start: Array, t0: Expr, times: Array, *rest: Any) -> Array:
    """Every solver here has an adjoint, and needs none of the controls of a backward solve."""
    control = Control(rest[0], rest[1].stored(), rest[6]).check(4, 5, 10)
    require_equal(rest[1].size, start.size, "there must be an absolute tolerance for each state")
    method = DORMAND_PRINCE if rest[9] == Const(1) else Extrapolation
    return solve(method, System.of(f, rest[11:]), start, t0, times, control)


_register("ode_rk45", DORMAND_PRINCE, 1e-6, 10**6, "integrate_ode_rk45", "integrate_ode")
_register("ode_ckrk", CASH_KARP, 1e-6, 10**6)
_register("ode_adams", DORMAND_PRINCE, 1e-10, 10**8, "integrate_ode_adams")
_register("ode_bdf", Extrapolation, 1e-10, 10**8, "integrate_ode_bdf")
_variadic("ode_adjoint_tol_ctl", "data real, data vector, " * 2 + "data real, " * 2 + "int, " * 5, _adjoint)
