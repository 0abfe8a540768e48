"""An independent loop as LLVM text, several iterations at once.

A value is the same in all lanes, or an integer that grows by a fixed stride from lane to lane, or a vector.
Both sides of a branch on a vector run, each under a mask; a lane that is masked off computes nonsense
but changes nothing.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from ...ir import statements as ir
from ...ir.linear import Linear
from ...ir.values import Buffer, Const, Expr, Index, Kind, Op
from .assembly import TYPES, literal, suffix, type_name
from .reductions import Reductions, across_lanes, neutral, operator_of

if TYPE_CHECKING:
    from .emitter import Emitter

_SHORT_BODY = (
    60  # A body of at most this many statements is written twice, so that only the last chunk is masked.
)


def emit_loop(emitter: Emitter, loop: ir.For) -> None:
    code, lanes, count = emitter.code, loop.lanes, loop.counter.count
    reductions, end = Reductions(emitter, loop), emitter.get(count)

    def run(start: str, masked: bool) -> None:
        chunk = _Chunk(emitter, loop, start, reductions)
        if masked:
            chunk.mask = code.plain("less", int, lanes, chunk.vector(loop.counter), chunk.vector(count))
        chunk.block(loop.body)

    def chunks(limit: str, masked: bool = False) -> None:
        with code.counting(limit, lanes, loop.backward) as start:
            emitter.poll_if_long(loop)
            run(start, masked)

    whole = code.let(f"and i64 {end}, {-lanes}")
    form = Linear.of(count)
    is_whole = not any(k % lanes for k in (form.constant, *form.terms.values()))
    rest = 0 if is_whole else None if form.terms else form.constant % lanes
    is_short = len(loop.within) <= _SHORT_BODY
    parts: list[Callable[[], object]] = [lambda: chunks(whole)]
    if rest and is_short and ir.TAPE not in loop.all_writes:
        # A masked store rewrites its neighbours, which stalls a later load of them.
        parts.append(lambda: _exact_chunk(emitter, replace(loop, lanes=rest), whole))
    elif rest != 0 and is_short and count.high >= lanes:
        has_rest = code.let(f"icmp sgt i64 {end}, {code.maximum(whole, '0')}")
        parts.append(lambda: code.branch(has_rest, lambda: run(whole, masked=True)))
    elif rest != 0:
        parts = [lambda: chunks(end, masked=True)]
    for part in parts[:: -1 if loop.backward else 1]:
        part()
    code.branch(code.let(f"icmp sgt i64 {end}, 0"), reductions.finish)


def _exact_chunk(emitter: Emitter, loop: ir.For, start: str) -> None:
    if loop.lanes == 1:
        emitter.names[loop.counter] = start
        return emitter.statements(loop.body)
    reductions = Reductions(emitter, loop)
    _Chunk(emitter, loop, start, reductions).block(loop.body)
    return reductions.finish()


class _Chunk:
    """One pass through the body. The scalar emitter has the other values, as in the first lane."""

    def __init__(self, emitter: Emitter, loop: ir.For, start: str, reductions: Reductions) -> None:
        self.emitter, self.code, self.lanes, self.reductions = emitter, emitter.code, loop.lanes, reductions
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
                case ir.Write():
                    self.write(statement)
                case ir.If():
                    self.branch(statement)
                case ir.While():
                    self.repeat(statement)
                case ir.Draw(result=result):
                    self.vectors[result] = self.draw(statement)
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

    def write(self, write: ir.Write) -> None:
        buffer, index, value = write.buffer, write.index, self.vector(write.value)
        code, kind, lanes = self.code, buffer.kind, self.lanes
        reduction, is_store = self.reductions.variables.get((buffer, index)), isinstance(write, ir.Store)
        address = reduction or self.contiguous(buffer, index)
        if not is_store and (reduction or not address):
            value = self.masked(value, neutral(write, lanes), kind)
        if address:
            old = code.let(f"load {self.type(kind)}, ptr {address}, align 8")
            new = value if is_store else code.plain(operator_of(write), kind, lanes, old, value)
            if self.mask and not reduction and buffer in self.emitter.contended:
                return self.store_active(new, address, kind, self.mask)
            new = new if reduction else self.masked(new, old, kind)
            code.do(f"store {self.type(kind)} {new}, ptr {address}, align 8")
        elif is_store:
            for k, address in enumerate(self.diverted(self.scattered(buffer, index))):
                code.do(f"store {TYPES[kind]} {code.lane(value, kind, lanes, k)}, ptr {address}")
        elif self.is_uniform(*index):
            across_lanes(self.emitter, write, value, lanes)
        else:
            addresses = self.scattered(buffer, index)
            for k, address in enumerate(
                self.diverted(addresses) if buffer in self.emitter.contended else addresses
            ):
                self.emitter.update(address, code.lane(value, kind, lanes, k), kind)
        return None

    def diverted(self, addresses: list[str]) -> list[str]:
        """With a spare word in place of the element of each lane that is masked off."""
        if not self.mask:
            return addresses
        code, spare = self.code, self.code.variable("i64")
        active = (code.lane(self.mask, bool, self.lanes, k) for k in range(self.lanes))
        return [
            code.let(f"select i1 {on}, ptr {a}, ptr {spare}") for on, a in zip(active, addresses, strict=True)
        ]

    def store_active(self, value: str, address: str, kind: Kind, mask: str) -> None:
        """Slower than a blend, which would rewrite elements that may be another thread's."""
        code, type = self.code, self.type(kind)
        name = f"llvm.masked.store.{suffix(kind, self.lanes)}.p0"
        code.branch(
            code.let(f"icmp eq i{self.lanes} {self.as_bits(mask)}, -1"),
            lambda: code.do(f"store {type} {value}, ptr {address}, align 8"),
            lambda: code.call(
                "void", name, (type, value), ("ptr", address), ("i32", "8"), (self.type(bool), mask)
            ),
        )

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
                self.code.branch(self.any_lane(self.mask), lambda side=side: self.block(side))  # type: ignore[misc]
                self.mask = outer
        return None

    def any_lane(self, mask: str) -> str:
        return self.code.let(f"icmp ne i{self.lanes} {self.as_bits(mask)}, 0")

    def repeat(self, loop: ir.While) -> None:
        """A lane that has finished is masked off until all have."""
        code, outer, type = self.code, self.mask, self.type(bool)
        active = code.variable(type)
        code.do(f"store {type} {outer or literal(True, self.lanes)}, ptr {active}")

        def once() -> str:
            self.mask = mask = code.let(f"load {type}, ptr {active}")
            self.block(loop.body)
            mask = code.plain("and", bool, self.lanes, mask, self.load(loop.going, ()))
            code.do(f"store {type} {mask}, ptr {active}")
            return self.any_lane(mask)

        self.emitter.repeat(once)
        self.mask = outer

    def draw(self, statement: ir.Draw) -> str:
        """NumPy makes one at a time."""
        code, kind, lanes = self.code, statement.result.kind, self.lanes
        drawn, vectors = (
            code.variable(self.type(kind)),
            [(self.vector(a), a.kind) for a in statement.arguments],
        )
        code.do(f"store {self.type(kind)} zeroinitializer, ptr {drawn}")
        with code.counting(str(lanes), 1, False) as k:

            def one() -> None:
                value = self.emitter.draw(statement, [code.lane(*each, lanes, k) for each in vectors])
                code.do(f"store {TYPES[kind]} {value}, ptr {code.offset(drawn, k)}")

            code.branch(code.lane(self.mask, bool, lanes, k) if self.mask else "true", one)
        return code.let(f"load {self.type(kind)}, ptr {drawn}")

    def check(self, statement: ir.Check) -> None:
        bits, type = self.as_bits(self.within_mask(statement.condition, False)), f"i{self.lanes}"

        def values() -> list[str]:
            first = self.code.call(type, f"llvm.cttz.{type}", (type, bits), ("i1", "false"))
            lane = self.code.let(f"zext {type} {first} to i64")
            return [
                self.code.lane(self.vector(each), each.kind, self.lanes, lane) for each in statement.values
            ]

        self.emitter.check(statement, self.code.let(f"icmp eq {type} {bits}, 0"), values)
