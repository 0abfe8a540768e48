"""One step of an ODE solver: explicit Runge-Kutta pairs, and a linearly implicit method for stiff systems."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

from ...ir import Const, Expr, cell, detach, integer, log, loop, loops, maximum, minimum, real, select
from ...types import MATRIX, VECTOR
from ..arrays import Array, matrix, vector
from ..special import is_finite
from .systems import System, applied, inverted
from .tangents import detached, jacobian

# From a system, the time, the step's length, the state and whether errors are wanted:
# the new state, and then any estimates of its error.
Step = Callable[[System, Expr, Expr, Array, bool], list[Array]]

_FEWEST = 2  # Substeps. After only one, the derivative of a stiff state has not yet settled.
_TYPICAL_MISS = 0.01  # The share of a step for which a missed change of slope is taken to last.


class Method(Protocol):
    order: Expr  # The power of a step's length with which its estimated error grows.

    def near(self, system: System, t: Expr, h: Expr, y: Array) -> Step:
        """The step, once any work that needs no derivative is done."""


@dataclass(frozen=True)
class Tableau:
    """Rows of fractions: the inputs of the stages after the first, the result, and one of lower order."""

    stages: tuple[str, ...]
    result: str
    embedded: str

    def __call__(self, tolerance: Expr) -> Method:
        return _RungeKutta(self)


DORMAND_PRINCE = Tableau(
    (
        "1/5",
        "3/40 9/40",
        "44/45 -56/15 32/9",
        "19372/6561 -25360/2187 64448/6561 -212/729",
        "9017/3168 -355/33 46732/5247 49/176 -5103/18656",
    ),
    "35/384 0 500/1113 125/192 -2187/6784 11/84",
    "5179/57600 0 7571/16695 393/640 -92097/339200 187/2100 1/40",
)
CASH_KARP = Tableau(
    (
        "1/5",
        "3/40 9/40",
        "3/10 -9/10 6/5",
        "-11/54 5/2 -70/27 35/27",
        "1631/55296 175/512 575/13824 44275/110592 253/4096",
    ),
    "37/378 0 250/621 125/594 0 512/1771",
    "2825/27648 0 18575/48384 13525/55296 277/14336 1/4",
)


class _RungeKutta:
    """Each stage adds its slope to the inputs of all the others at once, which is one SIMD operation."""

    order: Expr = Const(5)

    def __init__(self, tableau: Tableau) -> None:
        rows = [
            [*map(Fraction, row.split())] for row in ("", *tableau.stages, tableau.result, tableau.embedded)
        ]
        self.stages, self.with_error = len(rows[-2]), len(rows[-1])  # A last stage may start from the result.
        rows = [row + [Fraction(0)] * (self.with_error - len(row)) for row in rows]
        rows[-1] = [a - b for a, b in zip(rows[-2], rows[-1], strict=True)]
        self.weights = Array.new(MATRIX, len(rows), self.with_error, fill=0)
        self.nodes = Array.new(VECTOR, len(rows))
        for i, row in enumerate(rows):
            self.nodes[i] = float(sum(row))
            for j, weight in enumerate(row):
                if weight:
                    self.weights[i, j] = float(weight)

    def near(self, system: System, t: Expr, h: Expr, y: Array) -> Step:
        return self.step

    def step(self, system: System, t: Expr, h: Expr, y: Array, with_errors: bool) -> list[Array]:
        rows = self.nodes.size
        sums = Array.new(MATRIX, rows, y.size, fill=0)

        def state(stage: Expr | int) -> Array:
            return vector(y.size, lambda i: y[i] + sums[stage, i])

        for stage in loop(self.with_error if with_errors else self.stages):
            slope = system(t + self.nodes[stage] * h, state(stage).retyped(y.type))
            for i in loop(y.size):
                change = h * slope[i]
                for row in loop(rows):
                    sums.add(self.weights[row, stage] * change, row, i)
        return [state(self.stages), *[vector(y.size, lambda i: sums[rows - 1, i])] * with_errors]


class Extrapolation:
    """Linearly implicit Euler steps of h/2, h/3, ..., extrapolated to a length of zero.

    Its order holds for any matrix in place of the Jacobian, so that one needs no derivative.
    """

    def __init__(self, tolerance: Expr) -> None:
        # About one column for every two digits that are wanted.
        self.order = integer(minimum(maximum(2.5 - 0.22 * log(tolerance), 3.0), 8.0))
        self.weights = Array.new(VECTOR, self.order)
        for j in loop(self.order):
            weight = cell(1.0)
            for i in loop(self.order):
                weight[()] = weight[()] * select(i.eq(j), 1.0, real(j + _FEWEST) / (j - i))
            self.weights[j] = weight[()]

    def near(self, system: System, t: Expr, h: Expr, y: Array) -> Step:
        n = y.size
        first, slopes = jacobian(lambda state: system(t, state), y)
        inverses = Array.new(MATRIX.array(), self.order, n, n)
        for column in loop(self.order):
            length = h / (column + _FEWEST)

            def shifted(i: Expr, j: Expr, length: Expr = length) -> Expr:
                return select(i.eq(j), 1.0, 0.0) - length * select(is_finite(slopes[i, j]), slopes[i, j], 0.0)

            inverse = inverted(matrix(n, n, shifted))
            for j, i in loops((n, n)):
                inverses[column, i, j] = inverse[i, j]
        return lambda *arguments: self._step(inverses, first, *arguments)

    def _step(
        self, inverses: Array, first: Array, system: System, t: Expr, h: Expr, y: Array, with_errors: bool
    ) -> list[Array]:
        n = y.size
        change, error, at_start, at_end = (Array.new(VECTOR, n, fill=0) for _ in range(4))
        for column in loop(self.order):
            weight, share, moved = self.weights[column], 1 / (column + _FEWEST), Array.new(VECTOR, n, fill=0)
            for substep in loop(column + _FEWEST):
                state = vector(n, lambda i: y[i] + moved[i]).retyped(y.type)  # noqa: B023
                slope = system(t + (substep + 1) * share * h, state).stored()
                increment = applied(inverses.part(column), slope)
                for i in loop(n):
                    moved.add(share * h * increment[i], i)
                    at_start.add(select(substep.eq(1), weight * detach(slope[i]), 0.0), i)
                    at_end.add(select(substep.eq(column + _FEWEST - 2), weight * detach(slope[i]), 0.0), i)
            for i in loop(n):
                change.add(weight * moved[i], i)
                error.add(weight * (_FEWEST * share) * moved[i], i)
        result = vector(n, lambda i: y[i] + change[i])
        if not with_errors:
            return [result]

        # Extrapolation moves a jump or kink in the first or last substep to the very end, without a trace.
        # It shows only as a slope there that is not the one to which the neighbouring substeps point.
        def missed(seen: Array, actual: Array) -> Array:
            gap = vector(n, lambda i: (seen[i] - actual[i]) * (_TYPICAL_MISS * h))
            damping = inverses.part(self.order - 1)  # Twice, since a stiff state soon forgets.
            return applied(damping, applied(damping, gap))

        last = system.frozen()(t + h, detached(result).retyped(y.type))
        return [result, error, missed(at_start, first), missed(at_end, last)]
