"""The sets that arguments must lie in, and the checks that name the argument which does not."""

import math
from dataclasses import dataclass

from bmod.grammar.source import Span

from ..ir import Expr, Scalar, check
from ..ir.builder import quoted, site
from ..ir.values import TRUE, Index, Kind
from .arrays import Array, Value


@dataclass(frozen=True, slots=True)
class Domain:
    """An interval. An open end at infinity excludes the infinity; NaN is in no domain."""

    description: str
    low: float = -math.inf
    high: float = math.inf
    ends: str = "[]"
    kind: Kind = float
    # Of a distribution's outcome: the names of the parameters, if any, that are its limits.
    floor: str = ""
    ceiling: str = ""

    def holds(self, x: Expr) -> Expr:
        if (self.low, self.high) == (-math.inf, math.inf) and self.ends in ("[]", "()"):
            return x.eq(x) if self.ends == "[]" else abs(x) < math.inf
        above: Expr = TRUE
        below: Expr = TRUE
        if self.low > -math.inf or self.ends[0] == "(":
            above = x >= self.low if self.ends[0] == "[" else x > self.low
        if self.high < math.inf or self.ends[1] == ")":
            below = x <= self.high if self.ends[1] == "]" else x < self.high
        return above & below


NUMBER = Domain("a number")
FINITE = Domain("finite", ends="()")
POSITIVE = Domain("positive and finite", 0, ends="()")
NONNEGATIVE = Domain("zero or more", 0)
FINITE_NONNEGATIVE = Domain("finite and zero or more", 0, ends="[)")
PROBABILITY = Domain("between 0 and 1", 0, 1)
OPEN_PROBABILITY = Domain("strictly between 0 and 1", 0, 1, "()")
BELOW_INFINITY = Domain("below infinity", ends="[)")
INTEGER = Domain("an integer", kind=int)
POSITIVE_COUNT = Domain("one or more", 1, kind=int)
COUNT = Domain("zero or more", 0, kind=int)
BINARY = Domain("0 or 1", 0, 1, kind=int)


def named(span: Span | None, index: Index = ()) -> str:
    """An expression or an element of it, with a `{}` for each index."""
    whole = quoted(span) if span else "it"
    return f"element [{','.join(['{}'] * len(index))}] of {whole}" if index else whole


def check_that(holds: Expr, message: str, *values: Scalar) -> None:
    """Reject in the name of the function that is being called: for a relation between its arguments."""
    here = site()
    if here.element:
        position, index = here.element
        message += f", at {named(here.arguments[position], index)}"
        values += tuple(i + 1 for i in index)
    check(holds, f"{here.function}: {message}", *values)


def check_argument(position: int, holds: Expr, demand: str, value: Expr, index: Index = ()) -> None:
    """Reject unless `holds`, as in "normal: sigma must be positive, but element 3 of 's' is -1"."""
    here = site()
    span = here.arguments[position] if position < len(here.arguments) else None
    message = f"{here.function}: {demand}, but {named(span, index)} is {{}}"
    check(holds, message, *(i + 1 for i in index), value, span=span)


def check_within(position: int, name: str, domain: Domain, value: Value, index: Index = ()) -> None:
    """Check a scalar, which is the element at `index` if there is one, or all of a container."""
    if isinstance(value, Array):
        for each in value.indices():
            check_within(position, name, domain, value[each], each)
    else:
        demand = f"{name.rstrip('_')} must be {domain.description}"
        check_argument(position, domain.holds(value), demand, value, index)
