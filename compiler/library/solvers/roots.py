"""Algebraic equations: solved on detached values, and differentiated by the implicit function theorem."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ...ir import Expr, cell, check, detach, lift, loop, real, repeat, select, sqrt, when
from ...ir.builder import site
from ...types import MATRIX, VECTOR
from ..arrays import Array, Value, vector
from ..domains import FINITE, NONNEGATIVE, POSITIVE, check_within
from ..reductions import dot_self
from ..registry import define
from ..shapes import transpose
from ..special import is_finite
from .systems import PACKED, PACKED_TYPES, Function, System, applied, inverted, largest
from .tangents import detached, jacobian

_SETTLED = 1e-14  # A Newton step that is this share of every unknown ends the search.
_SHORTEST = 1e-18  # The least share of a step that is tried.

# From the share of a step, and an element of Newton's step and of the best one straight downhill.
Path = Callable[[Expr, Expr, Expr], Expr]


def _straight(share: Expr, newton: Expr, downhill: Expr) -> Expr:
    return share * newton


def _dogleg(share: Expr, newton: Expr, downhill: Expr) -> Expr:
    """A curve that sets out downhill and ends at Newton's point."""
    return share * (share * newton + 2 * (1 - share) * downhill)


def _improve(path: Path, system: System, y: Array, value: Array, slopes: Array, inverse: Array) -> Expr:
    """Move `y` to a smaller residual, and say whether that was possible."""
    n, newton = y.size, applied(inverse, value)
    gradient = applied(transpose(slopes), value)
    length = dot_self(gradient) / dot_self(applied(slopes, gradient))
    is_regular = is_finite(largest(n, newton.__getitem__))
    share, improved = cell(1.0, "share"), cell(False, "improved")

    def moved(i: Expr) -> Expr:
        downhill = length * gradient[i]
        return y[i] - path(share[()], select(is_regular, newton[i], downhill), downhill)

    with when(~(largest(n, lambda i: newton[i] / (abs(y[i]) + 1e-300)) <= _SETTLED)), repeat() as going:
        trial = vector(n, moved).copy()
        going[()] = is_finite(largest(n, trial.__getitem__))
        with when(going[()]):
            improved[()] = dot_self(system(trial)) < dot_self(value)
            share[()], going[()] = 0.5 * share[()], ~improved[()] & (share[()] > _SHORTEST)
        with when(improved[()]):
            for i in loop(n):
                y[i] = trial[i]
    return improved[()]


def _solve(path: Path, system: System, guess: Array, tolerance: Expr, most_steps: Expr) -> Array:
    check_within(1, "the guess", FINITE, guess := guess.stored())
    n, name, y, steps = guess.size, site().function, detached(guess).copy(), cell(0, "steps")
    residual, inverse = Array.new(VECTOR, n), Array.new(MATRIX, n, n)
    with repeat() as going:
        value, slopes = jacobian(system.frozen(), y)
        found = inverted(slopes)
        for index in inverse.indices():
            inverse[index] = found[index]
        for i in loop(n):
            residual[i] = value[i]
        going[()], steps[()] = steps[()] < most_steps, steps[()] + 1
        with when(going[()]):
            going[()] = _improve(path, system.frozen(), y, value, slopes, inverse)
    norm = sqrt(dot_self(residual))
    message = f"{name}: no solution is found; after {{}} steps the norm of the function is {{}}"
    check(norm <= tolerance, message, steps[()] - 1, norm, hint="try a better guess, or more steps")
    check(is_finite(inverse.total(abs)), f"{name}: the Jacobian is singular at the solution")

    # These steps have length 0, and each makes one more order of derivatives right.
    root = detached(y).copy("root")
    for _ in loop(2):
        change = applied(inverse, vector(n, partial(_variation, system(root))))
        for i in loop(n):
            root[i] = root[i] - change[i]
    return root


def _variation(x: Array, i: Expr) -> Expr:
    return (element := x[i]) - detach(element)


def _register(path: Path, name: str, older: str) -> None:
    def plain(f: Function, guess: Array, *further: Value) -> Array:
        return _solve(path, System.of(f, further), guess, lift(1e-6), lift(200))

    def controlled(first: int, f: Function, guess: Array, *rest: Any) -> Array:
        """The search always goes on to full precision, so the tolerance for steps is only checked."""
        of_step, of_function, most_steps = rest[first : first + 3]
        check_within(first + 2, "the tolerance", NONNEGATIVE, of_step)
        check_within(first + 3, "the tolerance", NONNEGATIVE, of_function)
        check_within(first + 4, "max_steps", POSITIVE, real(most_steps))
        return _solve(path, System.of(f, rest[:first] + rest[first + 3 :]), guess, of_function, most_steps)

    define(name, "function, vector, ... -> vector", plain, callee=lambda types: (types[1:], VECTOR))
    define(
        f"{name}_tol",
        "function, vector, data real, data real, int, ... -> vector",
        partial(controlled, 0),
        callee=lambda types: ((VECTOR, *types[5:]), VECTOR),
    )
    for controls, build in (("", plain), (", data real" * 3, partial(controlled, 3))):
        define(
            older,
            f"function, vector, vector, {PACKED}{controls} -> vector",
            build,
            callee=lambda _: ((VECTOR, VECTOR, *PACKED_TYPES), VECTOR),
        )


_register(_straight, "solve_newton", "algebra_solver_newton")
_register(_dogleg, "solve_powell", "algebra_solver")
