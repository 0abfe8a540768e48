"""What the interpreter does differently when it traces: a loop in order becomes one of JAX's, a failed check
is remembered, and a size that is known only at run time gives way to a bound."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, NoReturn

import jax.numpy as jnp
import numpy as np
from jax import lax

from bmod.grammar.errors import CompileError
from bmod.grammar.source import Span

from ...ir import statements as ir
from ...ir.analysis import Name, defined, free
from ...ir.intervals import Interval, Intervals
from ...ir.values import Buffer, Expr
from ..reference.interpreter import Interpreter
from . import control
from .frames import MaskedFrame, Memory
from .functions import JAX, PRIMITIVES, is_traced

_LARGEST_BOUND = 2**24  # A looser one is as good as none.
_MOST_UNROLLED = 100  # Iterations of a loop, and recursive calls of a function.
_FINE, _REJECTED, _FATAL = range(3)


class _Passed(NamedTuple):
    """A run of pushes: for each value that they carry, a vector in their order."""

    columns: list[Any]
    region: object
    span: Span | None


class Tracer(Interpreter[MaskedFrame]):
    most_lanes = (
        2**26
    )  # Steps save a gradient little memory, and the reverse of each passes over whole arrays.

    def __init__(self, block: ir.Block) -> None:
        super().__init__()
        self._block, self._written = block, frozenset[Buffer]().union(*(each.all_writes for each in block))
        self._status = Memory(np.int64(_FINE))  # That of the first check to fail.
        self._span: Span | None = None  # The latest that a statement has had.
        self._calls: dict[ir.Procedure, object] = {}  # Those under way, and their regions.
        self._recursions = 0  # Within the outermost of those.
        self._backward = False  # The direction of the innermost loop.

    def density(self, inputs: Mapping[Name, Any], position: Buffer, x: Any, target: Buffer) -> Any:
        total = self.total(self._block, MaskedFrame(), inputs, position, x, target)
        is_fine = (self._status.array == _FINE) & jnp.isfinite(total)
        return jnp.where(is_fine, total, jnp.where(self._status.array == _FATAL, np.nan, -np.inf))

    def refuse(self, reason: str, span: Span | None = None) -> NoReturn:
        raise CompileError(f"JAX cannot express this: {reason}", span or self._span, "use the native engine")

    def statement(self, statement: ir.Statement, frame: MaskedFrame) -> None:
        source = statement.fault if isinstance(statement, ir.Check) else statement
        self._span = getattr(source, "span", None) or self._span
        match statement:
            case ir.Push(_, values):
                self.push([frame[each] for each in values], frame)
            case ir.Pop(_, results):
                frame.values.update(zip(results, self.pop(frame), strict=True))
            case _:
                super().statement(statement, frame)

    def operation(self, name: str, *arguments: Any) -> Any:
        if any(map(is_traced, arguments)):
            return JAX.operation(name)(*arguments)
        return super().operation(name, *arguments)

    def matrix(self, buffer: Buffer, frame: MaskedFrame) -> Any:
        if any(is_traced(frame[size]) for size in buffer.shape):
            self.refuse("the size of a matrix changes from one iteration to the next, or with the parameters")
        return super().matrix(buffer, frame)

    def primitive(self, name: str, inputs: list[Any], transposed: tuple[bool, ...]) -> Any:
        return PRIMITIVES[name](*inputs, *transposed)

    def check(self, check: ir.Check, frame: MaskedFrame) -> None:
        holds = JAX.select(frame.mask, frame[check.condition], True)
        if not JAX.surely(holds):
            status, failure = self._status.array, _FATAL if check.fault.severity == "fatal" else _REJECTED
            self._status.array = jnp.where(jnp.all(holds) | (status != _FINE), status, failure)

    def extent(self, size: Expr, frame: MaskedFrame) -> Any:
        if not is_traced(frame[size]):
            return super().extent(size, frame)
        if (most := self._bound(size, frame)) > _LARGEST_BOUND:
            self.refuse("a size depends on the parameters or on earlier iterations, and has no known limit")
        return max(int(most), 0)

    def _bound(self, size: Expr, frame: MaskedFrame) -> float:
        def given(value: Expr) -> Interval | None:
            return None if is_traced(held := frame[value]) else (int(np.min(held)), int(np.max(held)))

        def values(buffer: Buffer) -> range | None:
            held = frame[buffer].array
            is_known = buffer not in self._written and not is_traced(held) and held.size
            return range(held.min(), held.max() + 1) if is_known else None

        return Intervals(self._block, values, given).of(size)[1]

    def count(self, loop: ir.For, frame: MaskedFrame) -> None:
        count, outer, self._backward = loop.counter.count, self._backward, loop.backward
        if is_traced(frame[count]) and self._bound(count, frame) > _LARGEST_BOUND:
            self._count_unbounded(loop, frame)
        else:
            super().count(loop, frame)
        self._backward = outer

    def iterate(self, loop: ir.For, frame: MaskedFrame, i: Any) -> None:
        count = frame[loop.counter.count]
        is_sure = not is_traced(count) and not (np.ndim(count) and is_traced(i))
        if active := frame if is_sure else frame.where(i < count):
            super().iterate(loop, active, i)

    def at_once(self, loop: ir.For) -> bool:
        return super().at_once(loop) or _is_transfer(loop)

    def in_order(self, loop: ir.For, frame: MaskedFrame, steps: int) -> None:
        kinds = {type(each) for each in loop.within if isinstance(each, ir.Effect)}
        is_unrolled = steps <= 1 or (len(kinds) == 1 and steps <= _MOST_UNROLLED)  # As that of `map_rect` is.
        if is_unrolled:
            return super().in_order(loop, frame, steps)
        state, run = self._carried(loop, frame)

        def step(arrays: list[Any], i: Any) -> Any:
            return run(arrays, lambda inner: self.iterate(loop, inner, i))

        return state.set(lax.scan(step, state.get(), jnp.arange(steps), reverse=loop.backward)[0])

    def repeat(self, loop: ir.While, frame: MaskedFrame) -> None:
        def turn(inner: MaskedFrame) -> Any:
            place = inner.locate(loop.going, ())
            self.run(loop.body, inner.where(inner.load(loop.going, place)))
            return inner.load(loop.going, place)

        self._while(loop, frame, turn)

    def _count_unbounded(self, loop: ir.For, frame: MaskedFrame) -> None:
        done, count = Memory(np.int64(0)), frame[loop.counter.count]

        def turn(inner: MaskedFrame) -> Any:
            step, done.array = done.array, done.array + 1
            if active := inner.where(step < count):
                super(Tracer, self).iterate(loop, active, count - 1 - step if loop.backward else step)
            return done.array < count

        self._while(loop, frame, turn, done)

    def _while(
        self, loop: ir.For | ir.While, frame: MaskedFrame, turn: Callable[[MaskedFrame], Any], *more: Memory
    ) -> None:
        """`turn` says which lanes go on. After a failed check none does, for its values may never settle."""
        state, run = self._carried(loop, frame, *more)

        def goes_on(inner: MaskedFrame) -> Any:
            return jnp.any(turn(inner) & frame.mask) & (self._status.array == _FINE)

        state.set(control.repeat(lambda arrays: run(arrays, goes_on), state.get()))

    def _carried(self, loop: ir.Statement, frame: MaskedFrame, *more: Memory) -> tuple[_State, Any]:
        """What the loop changes, and a function that traces some work from given values of that."""
        names = free((loop,))
        for name in names:  # A frame must not keep what it first worked out inside the loop.
            frame[name], frame[name, "start"]
        state = _State([self._status, *more, *(frame[name] for name in names if name in loop.all_writes)])

        def run(arrays: list[Any], work: Callable[[MaskedFrame], Any]) -> tuple[list[Any], Any]:
            state.set(arrays)
            result = work(frame.new_region())
            return state.get(), result

        return state, run

    def call(self, procedure: ir.Procedure, frame: MaskedFrame) -> None:
        outer, inner = self._calls, MaskedFrame()
        self._recursions = self._recursions + 1 if outer else 0
        if self._recursions > _MOST_UNROLLED:
            self.refuse(f"'{procedure.name}' calls itself more than {_MOST_UNROLLED} times", procedure.span)
        if outer.get(procedure, frame.region) is not frame.region:
            self.refuse(f"how deep '{procedure.name}' calls itself is known only at run time", procedure.span)
        self._calls, inner.mask, inner.region = {**outer, procedure: frame.region}, frame.mask, frame.region
        self.run(procedure.body, inner)
        self._calls = outer

    def push(self, values: list[Any], frame: MaskedFrame) -> None:
        lanes = [np.ones(frame.lanes or 1, int) * each for each in values]
        self.passed.append(
            _Passed([each[:: -1 if self._backward else 1] for each in lanes], frame.region, self._span)
        )

    def pop(self, frame: MaskedFrame) -> list[Any]:
        wanted, parts = frame.lanes or 1, list[list[Any]]()
        while wanted:
            columns, region, span = top = self.passed.pop()
            if region is not frame.region:
                self.refuse("which container is returned, or how many, is known only at run time", span)
            if (kept := max(len(columns[0]) - wanted, 0)) > 0:
                self.passed.append(top._replace(columns=[each[:kept] for each in columns]))
            parts.insert(0, [each[kept:] for each in columns])
            wanted -= len(columns[0]) - kept
        joined = [
            (jnp if any(map(is_traced, each)) else np).concatenate(each) for each in zip(*parts, strict=True)
        ]
        return [each[0] if frame.lanes is None else each[:: 1 if self._backward else -1] for each in joined]


class _State(NamedTuple):
    memories: list[Memory]

    def get(self) -> list[Any]:
        return [jnp.asarray(each.array, each.array.dtype) for each in self.memories]

    def set(self, arrays: list[Any]) -> None:
        for memory, array in zip(self.memories, arrays, strict=True):
            memory.array = array


def _is_transfer(loop: ir.For) -> bool:
    """Whether it only moves a container onto the stack or off it."""
    effects = [each for each in loop.within if isinstance(each, ir.Effect | ir.Primitive)]
    if len(effects) != 1 or not isinstance(effects[0], ir.Push | ir.Pop):
        return False
    holders = [each for each in loop.within if effects[0] in each.within[1:]]
    is_nest = all(isinstance(each, ir.For) and each.backward == loop.backward for each in holders)
    changed = loop.all_writes - defined((loop,)) - {ir.PASSED}
    return is_nest and (not changed if isinstance(effects[0], ir.Push) else loop.all_reads == {ir.PASSED})
