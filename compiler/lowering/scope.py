"""What lowering knows at a point of the program."""

from dataclasses import dataclass, field

from ..checking.typed import Function, Symbol
from ..ir import Buffer, Expr
from ..ir.statements import Procedure
from ..library.arrays import Value
from ..library.compounds import settled
from .passing import Result


@dataclass(frozen=True, slots=True)
class Exit:
    """A loop or function that a jump may leave. The IR has no jumps: these cells guard what follows one."""

    live: Buffer | None  # True until a jump skips the rest of this iteration or call.
    going: Buffer | None = None  # Of a loop: whether there is another iteration.


@dataclass(frozen=True, slots=True)
class Scope:
    # A variable that may change is a mutable array, which for a scalar has no axes.
    values: dict[Symbol, Value]
    target: Buffer
    jacobian: Buffer  # Where Jacobians go: to the target, unless they are to be left out.
    procedures: dict[Function, Procedure] = field(default_factory=dict)
    exits: tuple[Exit, ...] = ()
    result: Result | None = None  # Where `return` leaves its value.
    in_procedure: bool = False
    counters: tuple[tuple[str, Expr], ...] = ()  # The variables of the enclosing `for` loops, for messages.

    def read(self, symbol: Symbol) -> Value:
        return settled(self.values[symbol])
