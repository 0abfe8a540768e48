"""The least and greatest value of an integer, for when more is known than there was at lowering."""

import math
from collections.abc import Callable

from . import statements as ir
from .linear import Linear
from .values import Buffer, Counter, Expr, Op

Interval = tuple[float, float]
Values = Callable[[Buffer], range | None]  # A range that holds every element of a buffer, if one is known.


class Intervals:
    def __init__(
        self, block: ir.Block, values: Values, given: Callable[[Expr], Interval | None] = lambda _: None
    ) -> None:
        """For the integers of `block`. `given` may know some outright."""
        self._values, self._given = values, given
        self._buffers = {each.result: each.buffer for each in ir.walk(block) if isinstance(each, ir.Load)}
        self._found: dict[Expr, Interval] = {}

    def of(self, value: Expr) -> Interval:
        if value not in self._found:
            low, high = self._given(value) or self._derived(value)
            self._found[value] = max(low, value.low), min(high, value.high)
        return self._found[value]

    def of_sum(self, form: Linear) -> Interval:
        ends = [sorted(k * end for end in self.of(term)) for term, k in form.terms.items()]
        return form.constant + sum(low for low, _ in ends), form.constant + sum(high for _, high in ends)

    def _derived(self, value: Expr) -> Interval:
        match value:
            case Counter():
                return 0, max(self.of(value.count)[1] - 1, 0)
            case Op("linear"):
                return self.of_sum(Linear.of(value))
            case Op("select", (condition, then, otherwise)):
                lows, highs = zip(self.of(then), self.of(otherwise), strict=True)
                is_minimum = isinstance(condition, Op) and (condition.name, condition.arguments) == (
                    "less",
                    (then, otherwise),
                )
                return min(lows), min(highs) if is_minimum else max(highs)
            case Op("multiply", (a, b)):
                corners = [x * y if x and y else 0 for x in self.of(a) for y in self.of(b)]
                return min(corners), max(corners)
            case Op("quotient", (a, b)) if self.of(a)[0] >= 0 and self.of(b)[0] >= 1:
                most = self.of(a)[1]
                return 0, most // self.of(b)[0] if most < math.inf else most
        held = self._values(self._buffers[value]) if value in self._buffers else None
        return (held[0], held[-1]) if held else (-math.inf, math.inf)
