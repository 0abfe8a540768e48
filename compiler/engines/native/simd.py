"""An independent loop as LLVM text, several iterations at once.

A value is the same in all lanes, or an integer that grows by a fixed stride from lane to lane, or a vector.
Both sides of a branch on a vector run, each under a mask; a lane that is masked off computes nonsense
but changes nothing.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...ir import statements as ir
from ...ir.analysis import defined
from ...ir.linear import Linear
from ...ir.values import Buffer, Const, Expr, Index, Kind, Op
from .assembly import TYPES, literal, suffix, type_name

if TYPE_CHECKING:
    from .emitter import Emitter

_SHORT_BODY = (
    60  # A body of at most this many statements is written twice, so that only the last chunk is masked.
)


def emit_loop(emitter: Emitter, loop: ir.For) -> None:
    code, lanes, count = emitter.code, loop.lanes, loop.counter.count
    sums = _Sums(emitter, loop)
    end = emitter.get(count)

    def run(start: str, masked: bool) -> None:
        chunk = _Chunk(emitter, loop, start, sums)
        if masked:
            chunk.mask = code.plain("less", int, lanes, chunk.vector(loop.counter), chunk.vector(count))
        chunk.block(loop.body)

    def chunks(limit: str, masked: bool) -> None:
        with code.counting(limit, lanes, loop.backward) as start:
            emitter.poll_if_long(loop)
            run(start, masked)

    if isinstance(count, Const) and count.value % lanes == 0:
        chunks(end, masked=False)
    elif len(loop.within) > _SHORT_BODY or count.high < lanes:
        chunks(end, masked=True)
    else:
        whole = code.let(f"and i64 {end}, {-lanes}")
        has_rest = code.let(
            f"icmp sgt i64 {end}, {code.call('i64', 'llvm.smax.i64', ('i64', whole), ('i64', '0'))}"
        )
        parts = [
            lambda: chunks(whole, masked=False),
            lambda: code.branch(has_rest, lambda: run(whole, masked=True)),
        ]
        for part in parts[:: -1 if loop.backward else 1]:
            part()
    code.branch(code.let(f"icmp sgt i64 {end}, 0"), sums.finish)


def _nothing(kind: Kind, lanes: int) -> str:
    """What changes no bit of a number when it is added."""
    return literal(-0.0 if kind is float else 0, lanes)


def _across_lanes(emitter: Emitter, vector: str, kind: Kind, lanes: int) -> str:
    argument, name = (type_name(kind, lanes), vector), suffix(kind, lanes)
    if kind is int:
        return emitter.code.call("i64", f"llvm.vector.reduce.add.{name}", argument)
    return emitter.code.call(
        "double", f"llvm.vector.reduce.fadd.{name}", ("double", "-0.0"), argument, flags="reassoc"
    )


class _Sums:
    """Elements that every iteration adds to. Each lane keeps its own sum until the loop ends."""

    def __init__(self, emitter: Emitter, loop: ir.For) -> None:
        self.emitter, self.lanes = emitter, loop.lanes
        self.variables: dict[tuple[Buffer, Index], str] = {}
        own = defined((loop,))
        for each in loop.within:
            # An index under a branch is known to be in range only if the branch is taken.
            is_sure = isinstance(each, ir.Accumulate) and (not each.index or each in loop.body)
            if is_sure and isinstance(each, ir.Accumulate) and own.isdisjoint((each.buffer, *each.index)):
                type = type_name(each.buffer.kind, loop.lanes)
                if (each.buffer, each.index) not in self.variables:
                    variable = self.variables[each.buffer, each.index] = emitter.code.variable(type)
                    emitter.code.do(f"store {type} {_nothing(each.buffer.kind, loop.lanes)}, ptr {variable}")

    def finish(self) -> None:
        for (buffer, index), variable in self.variables.items():
            vector = self.emitter.code.let(f"load {type_name(buffer.kind, self.lanes)}, ptr {variable}")
            total = _across_lanes(self.emitter, vector, buffer.kind, self.lanes)
            self.emitter.add_to(self.emitter.place(buffer, index), total, buffer.kind)


class _Chunk:
    """One pass through the body. Values that are not vectors are the scalar emitter's, as in the first lane."""

    def __init__(self, emitter: Emitter, loop: ir.For, start: str, sums: _Sums) -> None:
        self.emitter, self.code, self.lanes, self.sums = emitter, emitter.code, loop.lanes, sums
        self.vectors: dict[Expr, str] = {}
        self.strides: dict[Expr, int] = {loop.counter: 1}
        self.cells: dict[Buffer, str] = {}
        self.mask: str | None = None
        emitter.names[loop.counter] = start

    def type(self, kind: Kind) -> str:
        return type_name(kind, self.lanes)

    def is_uniform(self, *values: Expr) -> bool:
        return not any(value in self.vectors or value in self.strides for value in values)

    def vector(self, value: Expr) -> str:
        if isinstance(value, Const):
            return literal(value.value, self.lanes)
        if value in self.vectors:
            return self.vectors[value]
        spread = self.code.broadcast(self.emitter.get(value), value.kind, self.lanes)
        if value not in self.strides:
            return spread
        steps = ", ".join(f"i64 {lane * self.strides[value]}" for lane in range(self.lanes))
        return self.code.plain("add", int, self.lanes, spread, f"<{steps}>")

    def masked(self, active: str, inactive: str, kind: Kind) -> str:
        return self.code.select(self.mask, active, inactive, kind, self.lanes) if self.mask else active

    def within_mask(self, condition: Expr, holds: bool) -> str:
        lanes = self.vector(condition)
        lanes = (
            lanes if holds else self.code.let(f"xor {self.type(bool)} {lanes}, {literal(True, self.lanes)}")
        )
        return self.code.plain("and", bool, self.lanes, self.mask, lanes) if self.mask else lanes

    def as_bits(self, mask: str) -> str:
        return self.code.let(f"bitcast {self.type(bool)} {mask} to i{self.lanes}")

    def block(self, block: ir.Block) -> None:
        for statement in block:
            match statement:
                case ir.Let(result):
                    self.let(statement, result)
                case ir.Allocate(cell, fill):
                    self.cells[cell] = self.code.variable(self.type(cell.kind))
                    start = "zeroinitializer" if fill is None else self.vector(fill)
                    self.code.do(f"store {self.type(cell.kind)} {start}, ptr {self.cells[cell]}")
                case ir.Load(_, buffer, index) if buffer not in self.cells and self.is_uniform(*index):
                    self.emitter.statement(statement)
                case ir.Load(result, buffer, index):
                    self.vectors[result] = self.load(buffer, index)
                case ir.Write(buffer, index, value):
                    self.write(buffer, index, self.vector(value), isinstance(statement, ir.Accumulate))
                case ir.If():
                    self.branch(statement)
                case ir.Check():
                    self.check(statement)
                case ir.Push(stack, values):
                    self.emitter.push(
                        stack, [(self.type(each.kind), self.vector(each)) for each in values], self.lanes
                    )
                case ir.Pop(stack, results):
                    popped = self.emitter.pop(stack, [self.type(each.kind) for each in results], self.lanes)
                    self.vectors.update(zip(results, popped, strict=True))
                case _:
                    raise TypeError(statement)

    def let(self, statement: ir.Let, result: Op) -> None:
        if self.is_uniform(*result.arguments):
            self.emitter.statement(statement)
        elif result.name == "linear" and self.vectors.keys().isdisjoint(result.arguments):
            self.emitter.statement(statement)
            if stride := sum(k * self.strides.get(term, 0) for term, k in Linear.of(result).terms.items()):
                self.strides[result] = stride
        else:
            self.vectors[result] = self.code.operation(
                result, list(map(self.vector, result.arguments)), self.lanes
            )

    def contiguous(self, buffer: Buffer, index: Index) -> str | None:
        """The address of the lanes' elements, if they lie side by side."""
        if buffer in self.cells:
            return self.cells[buffer]
        if index and self.strides.get(index[-1]) == 1 and self.is_uniform(*index[:-1]):
            return self.emitter.place(buffer, index)
        return None

    def scattered(self, buffer: Buffer, index: Index) -> list[str]:
        """The address of each lane's element. A lane that is masked off has the buffer's first."""
        code, lanes = self.code, self.lanes
        if not self.mask and self.vectors.keys().isdisjoint(index):
            firsts = [(self.emitter.get(i), self.strides.get(i, 0)) for i in index]
            rows = (
                [code.let(f"add i64 {first}, {k * stride}") for first, stride in firsts] for k in range(lanes)
            )
            return [self.emitter.address(buffer, row) for row in rows]
        position = self.vector(index[0]) if index else literal(0, lanes)
        for size, i in zip(buffer.shape[1:], index[1:], strict=True):
            position = code.plain(
                "add",
                int,
                lanes,
                code.plain("multiply", int, lanes, position, self.vector(size)),
                self.vector(i),
            )
        position = self.masked(position, literal(0, lanes), int)
        return [
            code.offset(self.emitter.get(buffer), code.lane(position, int, lanes, k)) for k in range(lanes)
        ]

    def load(self, buffer: Buffer, index: Index) -> str:
        if address := self.contiguous(buffer, index):
            return self.code.let(f"load {self.type(buffer.kind)}, ptr {address}, align 8")
        scalars = [
            self.code.let(f"load {TYPES[buffer.kind]}, ptr {each}") for each in self.scattered(buffer, index)
        ]
        return self.code.assemble(buffer.kind, scalars)

    def write(self, buffer: Buffer, index: Index, value: str, adding: bool) -> None:
        code, kind, lanes = self.code, buffer.kind, self.lanes
        own_sum = self.sums.variables.get((buffer, index))
        if adding and (own_sum or not self.contiguous(buffer, index)):
            value = self.masked(value, _nothing(kind, lanes), kind)
        if address := own_sum or self.contiguous(buffer, index):
            old = code.let(f"load {self.type(kind)}, ptr {address}, align 8")
            new = code.plain("add", kind, lanes, old, value) if adding else value
            code.do(
                f"store {self.type(kind)} {new if own_sum else self.masked(new, old, kind)}, ptr {address}, align 8"
            )
        elif adding and self.is_uniform(*index):
            self.emitter.add_to(
                self.emitter.place(buffer, index), _across_lanes(self.emitter, value, kind, lanes), kind
            )
        else:
            for k, address in enumerate(self.scattered(buffer, index)):
                scalar = code.lane(value, kind, lanes, k)
                if adding:
                    self.emitter.add_to(address, scalar, kind)
                    continue
                if self.mask:
                    address = code.let(
                        f"select i1 {code.lane(self.mask, bool, lanes, k)}, ptr {address}, ptr {code.variable('i64')}"
                    )
                code.do(f"store {TYPES[kind]} {scalar}, ptr {address}")

    def branch(self, statement: ir.If) -> None:
        outer = self.mask
        if self.is_uniform(statement.condition):
            condition = self.emitter.get(statement.condition)
            return self.code.branch(
                condition, lambda: self.block(statement.then), lambda: self.block(statement.otherwise)
            )
        # Both sides may have run and taped, so a reverse sweep takes them in the opposite order.
        is_reverse = any(isinstance(each, ir.Pop) for each in statement.within)
        for holds, side in ((True, statement.then), (False, statement.otherwise))[:: -1 if is_reverse else 1]:
            if side:
                self.mask = self.within_mask(statement.condition, holds)
                # With a lane active, what the lanes share is in range and the others' elements are near.
                any_lane = self.code.let(f"icmp ne i{self.lanes} {self.as_bits(self.mask)}, 0")
                self.code.branch(any_lane, lambda side=side: self.block(side))  # type: ignore[misc]
                self.mask = outer
        return None

    def check(self, statement: ir.Check) -> None:
        bits, type = self.as_bits(self.within_mask(statement.condition, False)), f"i{self.lanes}"

        def values() -> list[str]:
            first = self.code.call(type, f"llvm.cttz.{type}", (type, bits), ("i1", "false"))
            lane = self.code.let(f"zext {type} {first} to i64")
            return [
                self.code.lane(self.vector(each), each.kind, self.lanes, lane) for each in statement.values
            ]

        self.emitter.check(statement, self.code.let(f"icmp eq {type} {bits}, 0"), values)
