"""The moments and quantiles of a count, from nothing but its mass function."""

from collections.abc import Callable
from dataclasses import dataclass

from ..ir import Expr, Scalar, cell, exp, lift, repeat, require, select

_LEFT_OUT, _TOLERANCE = 1e-10, 1e-6
_LARGEST = 10**6


@dataclass(frozen=True)
class Enumeration:
    name: str
    first: Scalar  # The least value.
    log_mass: Callable[[Expr], Expr]

    def moments(self) -> tuple[Expr, Expr]:
        mean, square = cell(0.0), cell(0.0)

        def add(k: Expr, mass: Expr) -> None:
            mean.add(mass * k)
            square.add(mass * k * k)

        self._visit(add)
        return mean[()], abs(square[()] - mean[()] * mean[()])

    def quantile(self, level: Expr) -> Expr:
        """It goes on to the end, to be sure that this is a distribution."""
        found, below = cell(lift(self.first)), cell(0.0)

        def add(k: Expr, mass: Expr) -> None:
            found[()] = select(below[()] < level, k, found[()])
            below[()] = below[()] + mass

        self._visit(add)
        return found[()]

    def _visit(self, visit: Callable[[Expr, Expr], None]) -> None:
        value, total = cell(lift(self.first)), cell(0.0)
        with repeat() as going:
            visit(k := value[()], mass := exp(self.log_mass(k)))
            value[()], total[()] = k + 1, total[()] + mass
            going[()] = (total[()] < 1 - _LEFT_OUT) & (k < _LARGEST)
        message = (
            f"'{self.name}' cannot be drawn: the probabilities of its values up to {{}} sum to {{}}, not 1"
        )
        require(abs(total[()] - 1) < _TOLERANCE, message, value[()] - 1, total[()])
