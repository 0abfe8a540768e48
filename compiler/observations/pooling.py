"""Sums over the draws, made as they go by, so that no array has both a draw and a row."""

import math
from dataclasses import dataclass
from functools import partial

from ..ir import (
    Buffer,
    Const,
    Expr,
    allocate,
    branch,
    exp,
    integer,
    log,
    loop,
    loops,
    maximum,
    require,
    select,
    when,
)
from ..ir import statements as ir
from ..ir.builder import building, emit
from ..ir.values import FALSE, TRUE, Index
from ..passes import simplify
from .laws import moments_of_classes
from .measuring import HAS_SPREAD, LEVELS, Draft

_LOWEST = -1e300


@dataclass(frozen=True)
class Pooling:
    """Each draw is measured `repeats` times. With m for its mean, and d for m less the "centre", there are:

    - "first" and "second": the sums over the draws of d's average over the repeats, and of its square;
    - "squares" and "variance": those of the averages of d squared and of the variance;
    - "probabilities" and "entropy": those of the average probabilities and of their entropy;
    - "density": the sum of all densities, in units of exp("top");
    - "spread": along its last axis, the values of those draws whose levels are not NaN.

    Where the moments are not known, a "draw" stands for the mean.
    """

    repeats: int
    spread: int  # How many values of the "spread" there are in all.
    class_values: tuple[float, ...] = ()  # For the moments, in place of the numbers of the classes.

    def applied(self, draft: Draft) -> Draft:
        pooled = Draft(given=draft.given, is_pooled=True)
        results, share = draft.results, 1 / self.repeats
        mean = results.get("mean") or results["draw"]
        total = partial(pooled.result, shape=mean.shape)
        with building() as block:
            seen = pooled.result("seen", (Const(1),))
            is_first = seen[0].eq(0)
            seen.add(1.0, 0)
            average = allocate("average", float, mean.shape, fill=0)
            if classes := results.get("probabilities"):
                probabilities = allocate("probabilities", float, classes.shape, fill=0)
            for repeat in loop(self.repeats):
                self._measure(draft, pooled, repeat)
                if classes and self.class_values:
                    self._revalue(classes, mean, results["variance"])
                with when(is_first & repeat.eq(0)):
                    for index in loops(mean.shape):
                        total("centre")[index] = select(abs(m := mean[index]) < math.inf, m, 0.0)
                for index in loops(mean.shape):
                    average.add(share * (d := mean[index] - total("centre")[index]), *index)
                    if self.repeats > 1:
                        total("squares").add(share * d * d, *index)
                    if "variance" in results:
                        total("variance").add(share * results["variance"][index], *index)
                if classes:
                    for index in loops(classes.shape):
                        probabilities.add(share * classes[index], *index)
                if "log_density" in results:
                    _add_density(
                        results["log_density"], total("top"), total("density"), is_first & repeat.eq(0)
                    )
            for index in loops(mean.shape):
                total("first").add(d := average[index], *index)
                total("second").add(d * d, *index)
            if classes:
                for index in loops(classes.shape):
                    pooled.result("probabilities", classes.shape).add(p := probabilities[index], *index)
                    total("entropy").add(-p * log(maximum(p, 1e-300)), *index[1:])
        pooled.block = tuple(block)
        return pooled

    def _revalue(self, probabilities: Buffer, mean: Buffer, variance: Buffer) -> None:
        values = allocate("values", float, (len(self.class_values),))
        for k, value in enumerate(self.class_values):
            values[k] = value
        require(probabilities.shape[0] <= values.shape[0], "there are more classes than levels")
        for index in loops(mean.shape):
            chance = partial(_along_first, probabilities, index)
            mean[index], variance[index] = moments_of_classes(
                probabilities.shape[0], chance, values.__getitem__
            )

    def _measure(self, draft: Draft, pooled: Draft, repeat: Expr) -> None:
        """Only the first repeat has a spread."""
        emit(*(ir.Allocate(buffer, Const(math.nan)) for buffer in draft.results.values()))
        if not (spread := draft.results.get("spread")):
            return emit(*draft.block)
        (count, *shape), filled = spread.shape, pooled.result("filled", (Const(1),))
        kept, level = pooled.result("spread", (*shape, Const(self.spread))), draft.given[LEVELS][0]

        def with_spread() -> None:
            emit(*simplify(draft.block, {HAS_SPREAD: TRUE}))
            require((start := integer(filled[0])) + count <= self.spread, "too many draws have levels")
            for *index, r in loops((*shape, count)):
                kept[*index, start + r] = spread[r, *index]
            filled.add(count, 0)

        is_wanted = level.eq(level) & repeat.eq(0)
        return branch(is_wanted, with_spread, lambda: emit(*simplify(draft.block, {HAS_SPREAD: FALSE})))


def _along_first(buffer: Buffer, rest: Index, k: Expr) -> Expr:
    return buffer[k, *rest]


def _add_density(values: Buffer, top: Buffer, total: Buffer, is_first: Expr) -> None:
    for index in loops(values.shape):
        value, highest = values[index], select(is_first, _LOWEST, top[index])
        ratio, is_higher = exp(-abs(value - highest)), value > highest
        total[index] = select(is_higher, total[index] * ratio + 1, total[index] + ratio)
        top[index] = select(is_higher, value, highest)
