"""What the solvers share: a user's function of a state, and detached linear algebra."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...ir import Expr, cell, loop, loops, maximum, require, select, when
from ...ir.builder import site
from ...types import INT, MATRIX, REAL, VECTOR
from ..arrays import Array, Value, vector
from ..registry import Types
from .tangents import Direction, frozen

Function = Callable[..., Value]

# The older interfaces pack their further arguments like this.
PACKED = "data array[] real, data array[] int"
PACKED_TYPES: Types = (REAL.array(), INT.array())


@dataclass(frozen=True)
class System:
    """A user's function with its further arguments. Each call inlines it once more."""

    function: Function
    arguments: Sequence[Value]

    @staticmethod
    def of(function: Function, arguments: Sequence[Value]) -> System:
        return System(function, [each.stored() if isinstance(each, Array) else each for each in arguments])

    def __call__(self, *leading: Value) -> Array:
        """The last of the leading arguments is the state, whose size the result must have."""
        state, result = leading[-1], self.function(*leading, *self.arguments)
        assert isinstance(state, Array) and isinstance(result, Array)
        message = f"{site().function}: the function returns {{}} values for a state of size {{}}"
        require(result.size.eq(state.size), message, result.size, state.size)
        return vector(state.size, result.element, result.cheap)

    def frozen(self) -> System:
        return replace(self, arguments=frozen(self.arguments))

    def nudged(self, direction: Direction) -> System:
        return replace(
            self, arguments=[direction.nudged(each, k) for k, each in enumerate(self.arguments, 1)]
        )


def largest(size: Expr, term: Callable[[Expr], Expr]) -> Expr:
    """The largest magnitude among the terms, which is NaN if any is."""
    result = cell(0.0)
    for i in loop(size):
        value = abs(term(i))
        result[()] = select(value.eq(value), maximum(result[()], value), value)
    return result[()]


def applied(a: Array, x: Array) -> Array:
    """A square matrix times a vector."""
    result = Array.new(VECTOR, x.size, fill=0)
    for j in loop(x.size):
        factor = x[j]
        for i in loop(x.size):
            result.add(a[i, j] * factor, i)
    return result


def inverted(a: Array) -> Array:
    """By Gauss-Jordan elimination on columns, with pivoting. A singular matrix has no finite result."""
    n = a.shape[0]
    work = Array.new(MATRIX, 2 * n, n)  # The matrix, above what becomes its inverse.
    for j, i in loops((n, n)):
        work[i, j], work[n + i, j] = a[i, j], select(i.eq(j), 1.0, 0.0)
    for k in loop(n):
        for j in loop(n):
            with when((j > k) & (abs(work[k, j]) > abs(work[k, k]))):
                for i in loop(2 * n):
                    work[i, j], work[i, k] = work[i, k], work[i, j]
        scale = 1 / work[k, k]
        pivot = vector(2 * n, lambda i: work[i, k] * scale).copy()  # noqa: B023
        for j in loop(n):
            factor = work[k, j]
            for i in loop(2 * n):
                work[i, j] = select(j.eq(k), pivot[i], work[i, j] - factor * pivot[i])
    return Array(MATRIX, (n, n), lambda i, j: work[n + i, j], cheap=True)
