"""Which of a loop's writes threads may make in place, and which need a copy for each block."""

import math
from collections import defaultdict
from dataclasses import dataclass

from ..ir import statements as ir
from ..ir.analysis import defined
from ..ir.intervals import Interval, Intervals
from ..ir.linear import Linear
from ..ir.values import Buffer, Expr, Index

_SLACK = 64  # Two windows become one if that adds no more unused elements.

Place = tuple[Buffer, Index]


@dataclass(eq=False)
class Window:
    """A box of a buffer's elements that many iterations add to, and the indices by which they do."""

    buffer: Buffer
    axes: tuple[range, ...]
    indices: list[Index]

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes))


def contested(loop: ir.For, intervals: Intervals) -> list[Window] | None:
    """Apart from these, each iteration writes elements of its own. None if the loop must run in order."""
    own, stacks = defined((loop,)), set[type]()
    accesses: dict[Buffer, list[ir.Load | ir.Write]] = defaultdict(list)
    for statement in ir.walk(loop.body):
        if isinstance(statement, ir.Push | ir.Pop) and statement.channel is ir.TAPE:
            stacks.add(type(statement))
        elif isinstance(statement, ir.Effect | ir.Host):
            return None
        elif isinstance(statement, ir.Primitive):
            if not own.issuperset(loop.all_writes & {statement.output, *statement.inputs}):
                return None
        elif isinstance(statement, ir.Load | ir.Write) and statement.buffer in loop.all_writes - own:
            accesses[statement.buffer].append(statement)
    if len(stacks) == 1:  # Only a loop that holds its own reverse sweep leaves the tape as it was.
        return None

    footprints, windows = _Footprints(loop, intervals), list[Window]()
    for buffer, group in accesses.items():
        in_place: list[Index] = []
        only_adds = all(isinstance(access, ir.Accumulate) for access in group)
        for index in dict.fromkeys(access.index for access in group):
            if all(footprints.never_meet(index, other) for other in (index, *in_place)):
                in_place.append(index)
            elif only_adds and (window := _window(buffer, index, intervals)):
                windows = _joined(windows, window)
            else:
                return None
    return windows


class _Footprints:
    def __init__(self, loop: ir.For, intervals: Intervals) -> None:
        self.counter, self.own, self.intervals = loop.counter, defined(loop.body), intervals

    def never_meet(self, a: Index, b: Index) -> bool:
        """Whether no element is reached by `a` in one iteration and by `b` in another."""
        return any(map(self._apart, a, b, strict=True))

    def _apart(self, a: Expr, b: Expr) -> bool:
        (a_low, a_high), (b_low, b_high) = self.intervals.of(a), self.intervals.of(b)
        if a_high < b_low or b_high < a_low:
            return True
        (origin, (a_low, a_high)), (b_origin, (b_low, b_high)) = self._parts(a), self._parts(b)
        stride = abs(origin.get(self.counter, 0))
        return origin == b_origin and max(a_high, b_high) - min(a_low, b_low) < stride

    def _parts(self, position: Expr) -> tuple[dict[Expr, int], Interval]:
        """The terms that are fixed during an iteration, and the range of the rest."""
        form = Linear.of(position)
        moving = {term: k for term, k in form.terms.items() if term in self.own}
        fixed = {term: k for term, k in form.terms.items() if term not in moving}
        return fixed, self.intervals.of_sum(Linear(form.constant, moving))


def _window(buffer: Buffer, index: Index, intervals: Intervals) -> Window | None:
    axes = []
    for position, size in zip(index, buffer.shape, strict=True):
        (low, high), (least, most) = intervals.of(position), intervals.of(size)
        if least != most:
            return None
        axes.append(range(int(max(low, 0)), int(min(high + 1, most))))
    return Window(buffer, tuple(axes), [index])


def _joined(windows: list[Window], new: Window) -> list[Window]:
    for old in (each for each in windows if each.buffer is new.buffer):
        pairs = zip(old.axes, new.axes, strict=True)
        axes = tuple(range(min(a.start, b.start), max(a.stop, b.stop)) for a, b in pairs)
        both = Window(new.buffer, axes, old.indices + new.indices)
        if both.size <= old.size + new.size + _SLACK:
            return [both if each is old else each for each in windows]
    return [*windows, new]
