"""Runs a block with NumPy. An independent loop runs once, with a lane for each iteration; any other runs
as a Python loop. A branch runs on just the lanes that take it, so no untaken side can spoil a gradient."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import autograd.numpy as anp
import numpy as np
from autograd.tracer import getval

from bmod.grammar.errors import EvaluationError

from ...ir import statements as ir
from ...ir.analysis import Name, is_independent
from ...ir.values import Buffer, Const, Index
from ..faults import Printer, describe
from .functions import operation
from .matrices import matrix_primitive
from .memory import Memory, spread

_MOST_LANES = 2**22  # Past this, a nested loop runs in steps, to bound the memory.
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
    frame = _Frame(None, None, None)
    for name, value in {**prepared, position: np.zeros(len(x)), target: np.zeros(1)}.items():
        frame.values[name] = Memory(value) if isinstance(name, Buffer) else value
    frame.memory(position).store(np.arange(len(x)), x)
    try:
        with np.errstate(all="ignore"):
            _Interpreter(poll).run(block, frame)
        total = frame.memory(target).load(0)
    except _Rejected:
        total = -np.inf
    except RecursionError:
        raise EvaluationError("the model's recursion is too deep for the autograd engine") from None
    # The empty sum ties a constant result to `x`, where autograd would warn that it is not.
    return (total if np.isfinite(getval(total)) else -np.inf) + anp.sum(x[:0])


class _Frame:
    """The values of a set of lanes. Each is a scalar, the same in all, or a vector with one for each."""

    def __init__(self, parent: _Frame | None, rows: Any, lanes: int | None) -> None:
        self.parent, self.rows, self.lanes = parent, rows, lanes  # `rows`: each lane's own in the parent.
        self.values: dict[object, Any] = {}

    def __getitem__(self, key: object) -> Any:
        if isinstance(key, Const):
            return key.value
        if key not in self.values:
            # Only the start of a buffer may be missing: there is none unless each lane has its own buffer.
            value: Any = self.parent[key] if self.parent else 0
            self.values[key] = value[self.rows] if self.rows is not None and np.ndim(getval(value)) else value
        return self.values[key]

    def where(self, holds: Any) -> _Frame | None:
        """The lanes in which a condition holds, if there are any."""
        if np.all(holds):
            return _Frame(self, None, self.lanes) if self.lanes is not None else self
        rows = np.flatnonzero(holds)
        return _Frame(self, rows, len(rows)) if len(rows) else None

    def memory(self, buffer: Buffer) -> Memory:
        memory: Memory = self[buffer]
        return memory

    def locate(self, buffer: Buffer, index: Index) -> Any:
        position = 0
        for size, i in zip(buffer.shape, index, strict=True):
            position = position * self[size] + self[i]
        return position + self[buffer, "start"]


class _Interpreter:
    def __init__(self, poll: Callable[[], None]) -> None:
        self.poll, self.printer = poll, Printer()
        self.passed: list[Any] = []

    def run(self, block: ir.Block, frame: _Frame | None) -> None:
        self.poll()
        for statement in block if frame else ():
            assert frame
            self.statement(statement, frame)

    def statement(self, statement: ir.Statement, frame: _Frame) -> None:
        match statement:
            case ir.Let(result):
                frame.values[result] = operation(result.name)(*[frame[each] for each in result.arguments])
            case ir.Load(result, buffer, index):
                frame.values[result] = frame.memory(buffer).load(frame.locate(buffer, index))
            case ir.Store(buffer, index, value):
                frame.memory(buffer).store(frame.locate(buffer, index), frame[value])
            case ir.Accumulate(buffer, index, value):
                frame.memory(buffer).add(frame.locate(buffer, index), frame[value], frame.lanes)
            case ir.Allocate(buffer, fill):
                self.allocate(buffer, 0 if fill is None else fill.value, frame)
            case ir.Check(condition, fault, values) if not np.all(frame[condition]):
                if fault.severity != "fatal":
                    raise _Rejected
                lane = np.argmin(frame[condition])
                shown = [spread(getval(frame[each]), frame.lanes or 1)[lane] for each in values]
                raise describe(fault, shown, self.printer, EvaluationError)
            case ir.If(condition, then, otherwise):
                self.run(then, frame.where(frame[condition]))
                self.run(otherwise, frame.where(np.logical_not(frame[condition])) if otherwise else None)
            case ir.For():
                self.count(statement, frame)
            case ir.While(going, body):
                while active := frame.where(frame.memory(going).load(frame.locate(going, ()))):
                    self.run(body, active)
            case ir.Primitive(name, output, inputs, transposed):
                result = matrix_primitive(name, [self.matrix(each, frame) for each in inputs], transposed)
                frame.memory(output).store(np.arange(result.size), anp.ravel(result.T))
            case ir.Push(_, values):
                self.passed.append([frame[each] for each in values])
            case ir.Pop(_, results):
                frame.values.update(zip(results, self.passed.pop(), strict=True))
            case ir.Print(value=value):
                self.printer.write(statement, 0 if value is None else getval(frame[value]))
            case ir.Call(_, procedure):
                self.run(procedure.body, _Frame(None, None, None))

    def allocate(self, buffer: Buffer, fill: float, frame: _Frame) -> None:
        size: Any = 1
        for axis in buffer.shape:
            size = size * np.maximum(frame[axis], 0)
        if frame.lanes is not None:
            sizes = spread(size, frame.lanes)
            size, frame.values[buffer, "start"] = sizes.sum(), np.cumsum(sizes) - sizes
        frame.values[buffer] = Memory(np.full(size, fill, buffer.kind))

    def matrix(self, buffer: Buffer, frame: _Frame) -> Any:
        columns, rows = (int(frame[size]) for size in buffer.shape)
        return anp.reshape(frame.memory(buffer).load(np.arange(rows * columns)), (columns, rows)).T

    def count(self, loop: ir.For, frame: _Frame) -> None:
        if loop not in _INDEPENDENT:
            _INDEPENDENT[loop] = is_independent(loop)
        counts = spread(np.maximum(frame[loop.counter.count], 0), frame.lanes or 1)
        lanes = int(counts.sum())
        if _INDEPENDENT[loop] and counts.max() > 1 and (lanes <= _MOST_LANES or frame.lanes is None):
            rows = np.repeat(np.arange(len(counts)), counts)
            inner = _Frame(frame, rows, lanes)
            inner.values[loop.counter] = np.arange(lanes) - (np.cumsum(counts) - counts)[rows]
            return self.run(loop.body, inner)
        for i in range(counts.max())[:: -1 if loop.backward else 1]:
            active = frame.where(i < counts)
            assert active
            active.values[loop.counter] = i
            self.run(loop.body, active)
        return None
