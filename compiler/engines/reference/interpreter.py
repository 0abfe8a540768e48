"""Runs a block with NumPy. An independent loop runs once, with a lane for each iteration; any other runs
as a Python loop. A branch runs on just the lanes that take it, so no untaken side can spoil a gradient."""

from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import autograd.numpy as anp
import numpy as np
from autograd.tracer import getval

from bmod.grammar.errors import EvaluationError

from ...ir import statements as ir
from ...ir.analysis import Name, is_independent
from ...ir.values import Buffer, Expr
from ..faults import Printer, describe
from .frames import Frame
from .functions import NUMPY
from .matrices import matrix_primitive

_INDEPENDENT: WeakKeyDictionary[ir.For, bool] = WeakKeyDictionary()


class _Rejected(Exception):
    pass


def evaluate(
    block: ir.Block,
    prepared: Mapping[Name, Any],
    position: Buffer,
    x: Any,
    target: Buffer,
    poll: Callable[[], None],
) -> Any:
    """What the block adds to the target, or -inf. `poll` is called often, and may raise to stop the work."""
    try:
        total = Interpreter[Frame](poll).total(block, Frame(), prepared, position, x, target)
    except _Rejected:
        total = -np.inf
    except RecursionError:
        raise EvaluationError("the model's recursion is too deep for the autograd engine") from None
    # The empty sum ties a constant result to `x`, where autograd would warn that it is not.
    return (total if np.isfinite(getval(total)) else -np.inf) + anp.sum(x[:0])


class Interpreter[F: Frame]:
    """The JAX engine is a subclass, with frames and loops of its own."""

    most_lanes = 2**22  # Past this, a nested loop runs in steps, to bound the memory.

    def __init__(self, poll: Callable[[], None] = lambda: None) -> None:
        self.poll, self.printer = poll, Printer()
        self.passed: list[Any] = []

    def total(
        self,
        block: ir.Block,
        frame: F,
        prepared: Mapping[Name, Any],
        position: Buffer,
        x: Any,
        target: Buffer,
    ) -> Any:
        for name, value in {**prepared, position: np.zeros(len(x)), target: np.zeros(1)}.items():
            if isinstance(name, Buffer):
                frame.bind(name, value)
            else:
                frame.values[name] = value
        frame.store(position, np.arange(len(x)), x)
        with np.errstate(all="ignore"):
            self.run(block, frame)
        return frame.load(target, 0)

    def run(self, block: ir.Block, frame: F | None) -> None:
        self.poll()
        for statement in block if frame else ():
            assert frame
            self.statement(statement, frame)

    def statement(self, statement: ir.Statement, frame: F) -> None:
        match statement:
            case ir.Let(result):
                frame.values[result] = self.operation(
                    result.name, *[frame[each] for each in result.arguments]
                )
            case ir.Load(result, buffer, index):
                frame.values[result] = frame.load(buffer, frame.locate(buffer, index))
            case ir.Store(buffer, index, value):
                frame.store(buffer, frame.locate(buffer, index), frame[value])
            case ir.Accumulate(buffer, index, value):
                frame.add(buffer, frame.locate(buffer, index), frame[value])
            case ir.Allocate(buffer, fill):
                self.allocate(buffer, 0 if fill is None else fill.value, frame)
            case ir.Check():
                self.check(statement, frame)
            case ir.If(condition, then, otherwise):
                self.run(then, frame.where(frame[condition]))
                self.run(
                    otherwise, frame.where(self.operation("not", frame[condition])) if otherwise else None
                )
            case ir.For():
                self.count(statement, frame)
            case ir.While():
                self.repeat(statement, frame)
            case ir.Primitive(name, output, inputs, transposed):
                result = self.primitive(name, [self.matrix(each, frame) for each in inputs], transposed)
                frame.store(output, np.arange(result.size), result.T.reshape(-1))
            case ir.Push(_, values):
                self.passed.append([frame[each] for each in values])
            case ir.Pop(_, results):
                frame.values.update(zip(results, self.passed.pop(), strict=True))
            case ir.Print(value=value):
                self.printer.write(statement, 0 if value is None else getval(frame[value]))
            case ir.Call(_, procedure):
                self.call(procedure, frame)

    def allocate(self, buffer: Buffer, fill: float, frame: F) -> None:
        size: Any = 1
        for axis in buffer.shape:
            size = size * self.extent(axis, frame)
        if frame.lanes is not None:
            sizes = NUMPY.spread(size, frame.lanes)
            size, frame.values[buffer, "start"] = sizes.sum(), np.cumsum(sizes) - sizes
        frame.bind(buffer, np.full(size, fill, buffer.kind))

    def matrix(self, buffer: Buffer, frame: F) -> Any:
        columns, rows = (int(frame[size]) for size in buffer.shape)
        return frame.load(buffer, np.arange(rows * columns)).reshape((columns, rows)).T

    def count(self, loop: ir.For, frame: F) -> None:
        counts = NUMPY.spread(self.extent(loop.counter.count, frame), frame.lanes or 1)
        lanes = int(counts.sum())
        if self.at_once(loop) and counts.max() > 1 and (lanes <= self.most_lanes or frame.lanes is None):
            rows = np.repeat(np.arange(len(counts)), counts)
            self.iterate(loop, frame.child(rows), np.arange(lanes) - (np.cumsum(counts) - counts)[rows])
        else:
            self.in_order(loop, frame, int(counts.max()))

    def at_once(self, loop: ir.For) -> bool:
        if loop not in _INDEPENDENT:
            _INDEPENDENT[loop] = is_independent(loop)
        return _INDEPENDENT[loop]

    def iterate(self, loop: ir.For, frame: F, i: Any) -> None:
        frame.values[loop.counter] = i
        self.run(loop.body, frame)

    def operation(self, name: str, *arguments: Any) -> Any:
        return NUMPY.operation(name)(*arguments)

    def primitive(self, name: str, inputs: list[Any], transposed: tuple[bool, ...]) -> Any:
        return matrix_primitive(name, inputs, transposed)

    def extent(self, size: Expr, frame: F) -> Any:
        """How many elements or iterations to provide for, in each lane."""
        return np.maximum(frame[size], 0)

    def check(self, check: ir.Check, frame: F) -> None:
        if np.all(frame[check.condition]):
            return
        if check.fault.severity != "fatal":
            raise _Rejected
        lane = np.argmin(frame[check.condition])
        shown = [NUMPY.spread(getval(frame[each]), frame.lanes or 1)[lane] for each in check.values]
        raise describe(check.fault, shown, self.printer, EvaluationError)

    def in_order(self, loop: ir.For, frame: F, steps: int) -> None:
        for i in range(steps)[:: -1 if loop.backward else 1]:
            if active := frame.where(i < frame[loop.counter.count]):
                self.iterate(loop, active, i)

    def repeat(self, loop: ir.While, frame: F) -> None:
        while active := frame.where(frame.load(loop.going, frame.locate(loop.going, ()))):
            self.run(loop.body, active)

    def call(self, procedure: ir.Procedure, frame: F) -> None:
        self.run(procedure.body, type(frame)())
