"""Builds a block again, which folds and shares what has become foldable; also unrolls short loops and
forwards stored values to loads."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..ir import statements as ir
from ..ir.builder import Builder, branch, building, emit, loop, record
from ..ir.linear import difference
from ..ir.operations import OPERATIONS
from ..ir.values import Buffer, Const, Expr, Index, Var

_SHORT_LOOP = 4
_SHORT_INNER_LOOP = 8
_SHORT_SUM = 32
_MOST_UNROLLED = 600  # Statements, in all the copies of a body.
_MOST_REMEMBERED = 64  # Elements of one buffer, since each store is compared with them all.


def simplify(
    block: ir.Block,
    substitutions: Mapping[Expr, Expr] | None = None,
    buffers: Mapping[Buffer, Buffer] | None = None,
) -> ir.Block:
    """All that the block defines gets a new name. The mappings replace what it takes from outside."""
    builder = Builder()
    with building(builder) as result:
        replay = _Replay(builder)
        replay.values.update(substitutions or {})
        replay.buffers.update(buffers or {})
        replay.block(block)
    return tuple(result)


def _may_alias(a: Index, b: Index) -> bool:
    gaps = (difference(i, j) for i, j in zip(a, b, strict=True))
    return not any(gap.constant and not gap.terms for gap in gaps)


def _is_plain_sum(loop: ir.For) -> bool:
    costs = (OPERATIONS[each.result.name].cost for each in loop.within if isinstance(each, ir.Let))
    return max(costs, default=0) <= 1 and not any(buffer.shape for buffer in loop.all_writes)


class _Replay:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.values: dict[Expr, Expr] = {}
        self.buffers: dict[Buffer, Buffer] = {}
        # What elements are known to hold, by the old buffer. Inner mappings are replaced, never changed.
        self.memory: dict[Buffer, Mapping[Index, Expr]] = {}
        self.before: dict[Buffer, Mapping[Index, Expr]] = {}  # Of those that the current block has changed.
        self.outer_count = 0.0  # The most iterations that the enclosing loop may have.

    def value(self, old: Expr) -> Expr:
        return self.values.get(old, old)

    def all(self, olds: Iterable[Expr]) -> Index:
        return tuple([self.values.get(old, old) for old in olds])

    def buffer(self, old: Buffer) -> Buffer:
        return self.buffers.get(old, old)

    def fresh(self, old: Expr) -> Expr:
        self.values[old] = Var(old.kind, low=old.low, high=old.high)
        return self.values[old]

    def block(self, block: ir.Block) -> None:
        for statement in block:
            self.statement(statement)

    def nested(self, block: ir.Block) -> None:
        outer, self.before = self.before, {}
        self.block(block)
        self.memory.update(self.before)
        self.before = outer

    def remember(self, buffer: Buffer, held: Mapping[Index, Expr]) -> None:
        self.before.setdefault(buffer, self.memory.get(buffer, {}))
        self.memory[buffer] = held

    def forget(self, statement: ir.Statement) -> None:
        for buffer in statement.all_writes:
            self.remember(buffer, {})

    def statement(self, statement: ir.Statement) -> None:
        match statement:
            case ir.Let(result):
                self.values[result] = self.builder.apply(result.name, self.all(result.arguments))
            case ir.Load(result, buffer, index):
                self.values[result] = self.load(buffer, self.all(index))
            case ir.Store(buffer, index, value) | ir.Accumulate(buffer, index, value):
                self.write(buffer, self.all(index), self.value(value), isinstance(statement, ir.Accumulate))
            case ir.Allocate(buffer, fill):
                self.buffers[buffer] = Buffer(buffer.name, buffer.kind, self.all(buffer.shape))
                self.remember(buffer, {} if fill is None or buffer.shape else {(): fill})
                emit(ir.Allocate(self.buffers[buffer], fill))
            case ir.Check(condition, fault, values):
                self.builder.check(self.value(condition), fault, self.all(values))
            case ir.For():
                self.loop(statement)
            case ir.While(going, body):
                self.forget(statement)
                emit(ir.While(self.buffer(going), record(lambda: self.nested(body)), statement.span))
            case ir.If(condition, then, otherwise) if isinstance(known := self.value(condition), Const):
                self.block(then if known.value else otherwise)
            case ir.If(condition, then, otherwise):
                branch(self.value(condition), lambda: self.nested(then), lambda: self.nested(otherwise))
                self.forget(statement)
            case _:
                self.forget(statement)
                emit(self.renamed(statement))

    def renamed(self, statement: ir.Statement) -> ir.Statement:
        match statement:
            case ir.Primitive(output=output, inputs=inputs):
                return replace(statement, output=self.buffer(output), inputs=tuple(map(self.buffer, inputs)))
            case ir.Multiply(cell, _, value):
                return ir.Multiply(self.buffer(cell), (), self.value(value))
            case ir.Host(function, inputs, outputs):
                return ir.Host(function, tuple(map(self.buffer, inputs)), tuple(map(self.buffer, outputs)))
            case ir.Push(values=values):
                return replace(statement, values=self.all(values))
            case ir.Pop(results=results):
                return replace(statement, results=tuple(map(self.fresh, results)))
            case ir.Draw(result=result, arguments=arguments):
                return replace(statement, arguments=self.all(arguments), result=self.fresh(result))
            case ir.Print(value=Expr() as value):
                return replace(statement, value=self.value(value))
        return statement

    def load(self, buffer: Buffer, index: Index) -> Expr:
        known = self.memory.get(buffer, {})
        if index not in known:
            kept = known if len(known) < _MOST_REMEMBERED else {}
            self.remember(buffer, known := {**kept, index: self.builder.load(self.buffer(buffer), index)})
        return known[index]

    def write(self, buffer: Buffer, index: Index, value: Expr, adding: bool) -> None:
        known = self.memory.get(buffer, {})
        others = {at: held for at, held in known.items() if not _may_alias(at, index)}
        if adding and index not in known:
            self.builder.accumulate(self.buffer(buffer), index, value)
            self.remember(buffer, others)
            return
        value = known[index] + value if adding else value
        self.builder.store(self.buffer(buffer), index, value)
        self.remember(buffer, {**(others if len(others) < _MOST_REMEMBERED else {}), index: value})

    def loop(self, old: ir.For) -> None:
        count = self.value(old.counter.count)
        if isinstance(count, Const) and self.should_unroll(old, int(count.value)):
            for i in range(int(count.value))[:: -1 if old.backward else 1]:
                self.values[old.counter] = Const(i)
                self.block(old.body)
            return
        self.forget(old)
        outer, self.outer_count = self.outer_count, count.high
        for counter in loop(count, backward=old.backward, lanes=old.lanes, span=old.span):
            self.values[old.counter] = counter
            self.nested(old.body)
        self.outer_count = outer

    def should_unroll(self, old: ir.For, count: int) -> bool:
        if count <= 1 or any(isinstance(each, ir.For) and each.lanes > 1 for each in old.within):
            return count <= 1 and old.lanes == 1
        # More goes inside a much longer loop, which is then free to use SIMD.
        longest = _SHORT_LOOP
        if self.outer_count > 4 * count or (self.outer_count >= count and _is_plain_sum(old)):
            longest = _SHORT_SUM if _is_plain_sum(old) else _SHORT_INNER_LOOP
        return count <= longest and count * self.size(old.body) <= _MOST_UNROLLED

    def size(self, block: ir.Block) -> float:
        """How many statements the block may become."""
        total = 0.0
        for statement in block:
            copies = self.value(statement.counter.count).high if isinstance(statement, ir.For) else 1
            total += 1 + sum(map(self.size, statement.blocks)) * (
                max(copies, 0) if copies <= _SHORT_LOOP else 1
            )
        return total
