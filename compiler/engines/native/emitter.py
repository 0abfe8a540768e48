"""Statements as LLVM text, one at a time. Other loops go to `simd` and `tasks`, long blocks to `parts`.

Every routine is `i32 (ptr context, ptr, ...)`, with one pointer for each of its argument buffers, and
returns 0 or the status of a fault.
"""

import math
from collections.abc import Callable, Collection, Sequence, Set
from functools import cached_property

from ...ir import statements as ir
from ...ir.analysis import Name
from ...ir.values import Buffer, Const, Index, Kind
from . import blas, parts, simd, tasks
from .assembly import TYPES, Function, literal, type_of
from .layout import CANCELLED, DEEPEST_RECURSION, GROW, OUT_OF_MEMORY, REGIONS, Field, Tables

_LONG_LOOP = 1000  # A loop that may be longer looks for a cancellation in each iteration.


class Module:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.declarations: dict[str, str] = {}
        self._functions: list[Function] = []
        self._procedures: dict[ir.Procedure, str] = {}
        self.cancelled = tables.status(CANCELLED)
        self.full = {region: tables.status(OUT_OF_MEMORY) for region in REGIONS}
        tables.full.update({status: region for region, status in self.full.items()})

    def text(self) -> str:
        unlikely = '!0 = !{!"branch_weights", i32 100000, i32 1}'
        return "\n".join([*self.declarations.values(), *(each.text() for each in self._functions), unlikely])

    def routine(
        self, name: str, arguments: Sequence[Buffer], body: ir.Block, exports: Collection[Name] = ()
    ) -> None:
        """`exports` go to their slots, from which any routine takes the names that it does not define."""
        pointers = "".join(f", ptr %argument{k}" for k in range(len(arguments)))
        emitter = self.begin(f"i32 @{name}(ptr %context{pointers})", top=0, depth="0", exports=exports)
        emitter.names.update({buffer: f"%argument{k}" for k, buffer in enumerate(arguments)})
        emitter.statements(body)
        for export in exports:
            emitter.code.do(f"store {type_of(export)} {emitter.get(export)}, ptr {emitter.slot(export)}")
        emitter.finish(again=f"call i32 @{name}(ptr %context{pointers})")

    def over_rows(self, name: str, routine: str, arguments: Sequence[Buffer]) -> None:
        """Call a routine on successive rows of its vector arguments.

        One more argument points at the number of rows that are left, which a fault leaves counting its own.
        """
        pointers = [f"%argument{k}" for k in range(len(arguments))]
        emitter = self.begin(
            f"i32 @{name}({', '.join(f'ptr {p}' for p in ('%context', *pointers, '%left'))})", 0, "0"
        )
        code = emitter.code
        with code.counting(code.let("load i64, ptr %left"), 1, False) as row:
            starts = [
                code.let(f"mul i64 {row}, {emitter.size(buffer) if buffer.shape else 0}")
                for buffer in arguments
            ]
            rows = "".join(
                f", ptr {code.offset(p, start)}" for p, start in zip(pointers, starts, strict=True)
            )
            emitter.succeed(code.let(f"call i32 @{routine}(ptr %context{rows})"))
            emitter.update("%left", "-1", int)
        emitter.finish()

    def procedure(self, procedure: ir.Procedure) -> str:
        if procedure not in self._procedures:
            name = self._procedures[procedure] = self.new_name("procedure")
            emitter = self.begin(f"internal i32 @{name}(ptr %context, i64 %depth)", top=2, depth="%depth")
            message = f"'{procedure.name}' is more than {DEEPEST_RECURSION} calls deep"
            too_deep = self.tables.status(ir.Fault(message, procedure.span, "fatal"))
            emitter.ensure(emitter.code.let(f"icmp sle i64 %depth, {DEEPEST_RECURSION}"), too_deep)
            emitter.block(procedure.body)
            emitter.save_tops()
            emitter.finish()
        return self._procedures[procedure]

    def new_name(self, stem: str) -> str:
        """For the function that is begun next."""
        return f"{stem}{len(self._functions)}"

    def begin(self, header: str, top: int, depth: str, exports: Collection[Name] = ()) -> Emitter:
        self._functions.append(code := Function(header, self.declarations))
        emitter = Emitter(self, code, depth, exports)
        emitter.load_tops(top)
        emitter.poll()
        return emitter


class Emitter:
    def __init__(self, module: Module, code: Function, depth: str, exports: Collection[Name]) -> None:
        self.module, self.code, self.depth, self.exports = module, code, depth, exports
        self.names: dict[Name, str] = {}
        self.is_task = False
        self.contended: Set[Buffer] = frozenset()  # Other threads write other elements of these.
        self.status = code.variable("i32")
        self.tops = {region: code.variable("ptr") for region in REGIONS}

    def field(self, field: int, type: str = "ptr") -> str:
        return self.code.let(f"load {type}, ptr {self.code.offset('%context', field)}")

    @cached_property
    def shared(self) -> str:
        with self.code.at_entry():
            return self.field(Field.SHARED)

    def slot(self, name: Name) -> str:
        return self.code.offset(self.shared, self.module.tables.slots[name])

    def get(self, name: Name) -> str:
        """A scalar's value or a buffer's address."""
        if isinstance(name, Const):
            return literal(name.value)
        if name not in self.names:
            with self.code.at_entry():
                self.names[name] = self.code.let(f"load {type_of(name)}, ptr {self.slot(name)}")
        return self.names[name]

    def address(self, buffer: Buffer, index: Sequence[str]) -> str:
        if not index:
            return self.get(buffer)
        position = index[0]
        for size, i in zip(buffer.shape[1:], index[1:], strict=True):
            position = self.code.let(f"add i64 {self.code.let(f'mul i64 {position}, {self.get(size)}')}, {i}")
        return self.code.offset(self.get(buffer), position)

    def place(self, buffer: Buffer, index: Index) -> str:
        return self.address(buffer, [self.get(i) for i in index])

    def update(self, address: str, value: str, kind: Kind, operator: str = "add") -> None:
        total = self.code.plain(operator, kind, 1, self.code.let(f"load {TYPES[kind]}, ptr {address}"), value)
        self.code.do(f"store {TYPES[kind]} {total}, ptr {address}")

    def load_tops(self, which: int) -> None:
        for region, top in self.tops.items():
            self.code.do(f"store ptr {self.field(region + which)}, ptr {top}")

    def save_tops(self) -> None:
        for region in REGIONS:
            self.code.do(f"store ptr {self.top(region)}, ptr {self.code.offset('%context', region + 2)}")

    def top(self, region: Field) -> str:
        return self.code.let(f"load ptr, ptr {self.tops[region]}")

    def reserve(self, region: Field, elements: str | int) -> str:
        start = self.top(region)
        end = self.code.offset(start, elements)
        self.may_retry(
            self.code.let(f"icmp ule ptr {end}, {self.field(region + 1)}"), self.module.full[region]
        )
        self.code.do(f"store ptr {end}, ptr {self.tops[region]}")
        return start

    def release(self, region: Field, elements: int) -> str:
        start = self.code.offset(self.top(region), -elements)
        self.code.do(f"store ptr {start}, ptr {self.tops[region]}")
        return start

    def ensure(self, condition: str, status: int | str) -> None:
        with self.code.unless(condition):
            self.code.do(f"ret i32 {status}")

    def succeed(self, status: str) -> None:
        self.may_retry(self.code.let(f"icmp eq i32 {status}, 0"), status)

    def may_retry(self, condition: str, status: int | str) -> None:
        """As `ensure`, for a status that may mean that a region is full."""
        with self.code.unless(condition):
            self.code.do(f"store i32 {status}, ptr {self.status}")
            self.code.do("br label %failed")

    def finish(self, again: str | None = None) -> None:
        """`again` is the call that starts afresh, once Python has made more room."""
        code = self.code
        code.do("ret i32 0")
        code.start("failed")
        if again:
            refused = code.let(f"call i32 {self.field(Field.CALLBACK)}(i64 {GROW}, ptr {self.status})")
            with code.unless(code.let(f"icmp ne i32 {refused}, 0")):
                code.do(f"ret i32 {code.let(again)}")
        code.do(f"ret i32 {code.let(f'load i32, ptr {self.status}')}")

    def poll(self) -> None:
        self.ensure(
            self.code.let(f"icmp eq i64 {self.field(Field.CANCELLED, 'volatile i64')}, 0"),
            self.module.cancelled,
        )

    def poll_if_long(self, loop: ir.For) -> None:
        if loop.counter.count.high > _LONG_LOOP:
            self.poll()

    def check(self, statement: ir.Check, holds: str, values: Callable[[], list[str]]) -> None:
        with self.code.unless(holds):
            for k, (value, text) in enumerate(zip(statement.values, values(), strict=True)):
                field = self.code.offset("%context", Field.FAULT_VALUES + k)
                self.code.do(f"store {TYPES[value.kind]} {text}, ptr {field}")
            kinds = tuple(value.kind for value in statement.values)
            self.code.do(f"ret i32 {self.module.tables.status(statement.fault, kinds)}")

    def block(self, block: ir.Block) -> None:
        """A nested block, whose buffers are given back at its end."""
        allocates = any(isinstance(each, ir.Allocate) and each.buffer.shape for each in block)
        mark = allocates and self.top(Field.HEAP)
        self.statements(block)
        if mark:
            self.code.do(f"store ptr {mark}, ptr {self.tops[Field.HEAP]}")

    def statements(self, block: ir.Block) -> None:
        if not self.exports and parts.is_too_long(block):
            parts.emit_block(self, block)
            return
        for statement in block:
            self.statement(statement)

    def statement(self, statement: ir.Statement) -> None:
        code = self.code
        match statement:
            case ir.Let(result):
                self.names[result] = code.operation(result, [self.get(each) for each in result.arguments])
            case ir.Load(result, buffer, index):
                self.names[result] = code.let(f"load {TYPES[buffer.kind]}, ptr {self.place(buffer, index)}")
            case ir.Store(buffer, index, value):
                code.do(f"store {TYPES[buffer.kind]} {self.get(value)}, ptr {self.place(buffer, index)}")
            case ir.Accumulate(buffer, index, value):
                self.update(self.place(buffer, index), self.get(value), buffer.kind)
            case ir.Multiply(cell, _, value):
                self.update(self.get(cell), self.get(value), float, "multiply")
            case ir.Allocate(buffer, fill):
                self.allocate(buffer, fill)
            case ir.Check(condition, _, values):
                self.check(statement, self.get(condition), lambda: [self.get(each) for each in values])
            case ir.If(condition, then, otherwise):
                code.branch(self.get(condition), lambda: self.block(then), lambda: self.block(otherwise))
            case ir.For(threaded=True):
                tasks.emit_loop(self, statement)
            case ir.For(lanes=1, counter=counter):
                with code.counting(self.get(counter.count), 1, statement.backward) as self.names[counter]:
                    self.poll_if_long(statement)
                    self.block(statement.body)
            case ir.For():
                simd.emit_loop(self, statement)
            case ir.While():
                self.repeat(lambda: self.round_of(statement))
            case ir.Primitive():
                blas.emit_call(self, statement)
            case ir.Push(stack, values):
                self.push(stack, [(TYPES[each.kind], self.get(each)) for each in values], 1)
            case ir.Pop(stack, results):
                self.names.update(
                    zip(results, self.pop(stack, [TYPES[each.kind] for each in results], 1), strict=True)
                )
            case _:
                self.call_out(statement)

    def push(self, stack: Buffer, values: Sequence[tuple[str, str]], lanes: int) -> None:
        start = self.reserve(Field[stack.name.upper()], len(values) * lanes)
        for k, (type, value) in enumerate(values):
            self.code.do(f"store {type} {value}, ptr {self.code.offset(start, k * lanes)}, align 8")

    def pop(self, stack: Buffer, types: Sequence[str], lanes: int) -> list[str]:
        start = self.release(Field[stack.name.upper()], len(types) * lanes)
        return [
            self.code.let(f"load {type}, ptr {self.code.offset(start, k * lanes)}, align 8")
            for k, type in enumerate(types)
        ]

    def repeat(self, once: Callable[[], str]) -> None:
        """`once` writes the body, and gives whether to go round again."""
        head, onward = self.code.name(), self.code.name()
        self.code.do(f"br label %{head}")
        self.code.start(head)
        self.poll()
        self.code.do(f"br i1 {once()}, label %{head}, label %{onward}")
        self.code.start(onward)

    def round_of(self, loop: ir.While) -> str:
        self.block(loop.body)
        return self.code.let(f"load i1, ptr {self.get(loop.going)}")

    def size(self, buffer: Buffer) -> str:
        """The number of elements, capped far above any memory so that no product wraps round."""
        if all(isinstance(size, Const) for size in buffer.shape):
            return str(min(math.prod(max(int(size.low), 0) for size in buffer.shape), 2**48))
        total, cap = "1", ("i128", str(2**48))
        for size in buffer.shape:
            a, b = (
                self.code.let(f"zext i64 {n} to i128")
                for n in (total, self.code.maximum(self.get(size), "0"))
            )
            wide = ("i128", self.code.let(f"mul i128 {a}, {b}"))
            total = self.code.let(f"trunc i128 {self.code.call('i128', 'llvm.umin.i128', wide, cap)} to i64")
        return total

    def allocate(self, buffer: Buffer, fill: Const | None) -> None:
        code, type = self.code, TYPES[buffer.kind]
        if buffer.shape or buffer in self.exports:
            size = self.size(buffer)
            self.names[buffer] = self.reserve(
                Field.HEAP, code.let(f"and i64 {code.let(f'add i64 {size}, 7')}, -8")
            )
        else:
            self.names[buffer] = code.variable(type)
        if fill is None:
            return
        if not buffer.shape:
            code.do(f"store {type} {self.get(fill)}, ptr {self.get(buffer)}")
        elif fill.value == 0 or math.isnan(fill.value):
            byte, length = "0" if fill.value == 0 else "-1", code.let(f"mul i64 {size}, 8")
            code.call(
                "void",
                "llvm.memset.p0.i64",
                ("ptr", self.get(buffer)),
                ("i8", byte),
                ("i64", length),
                ("i1", "false"),
            )
        else:
            with code.counting(size, 1, False) as i:
                code.do(f"store {type} {self.get(fill)}, ptr {code.offset(self.get(buffer), i)}")

    def call_out(self, statement: ir.Statement) -> None:
        code = self.code
        match statement:
            case ir.Draw(result=result, arguments=arguments):
                self.names[result] = self.draw(statement, list(map(self.get, arguments)))
            case ir.Print():
                self.call_back(statement, statement.operands)
            case ir.Host(_, inputs, outputs):
                layouts: list[tuple[Name, ...]] = [(buffer, *buffer.shape) for buffer in inputs + outputs]
                self.call_back(statement, [name for layout in layouts for name in layout])
            case ir.Call(_, procedure):
                self.save_tops()
                depth = code.let(f"add i64 {self.depth}, 1")
                self.succeed(
                    code.let(f"call i32 @{self.module.procedure(procedure)}(ptr %context, i64 {depth})")
                )
                self.load_tops(2)

    def draw(self, statement: ir.Draw, arguments: Sequence[str]) -> str:
        code, types = self.code, (TYPES[each.kind] for each in statement.arguments)
        passed = [("ptr", self.field(Field.RANDOM)), *zip(types, arguments, strict=True)]
        if statement.name == "binomial":  # It keeps its set-up in a structure, which must start as zeros.
            passed.append(("ptr", code.variable("[32 x i64]")))
            code.do(f"store [32 x i64] zeroinitializer, ptr {passed[-1][1]}")
        return code.call(TYPES[statement.result.kind], f"random_{statement.name}", *passed)

    def in_words(self, names: Sequence[Name]) -> str:
        """The address of an array that holds them."""
        words = self.code.variable(f"[{len(names)} x i64]")
        for k, name in enumerate(names):
            self.code.do(f"store {type_of(name)} {self.get(name)}, ptr {self.code.offset(words, k)}")
        return words

    def call_back(self, statement: ir.Print | ir.Host, names: Sequence[Name]) -> None:
        callbacks, words = self.module.tables.callbacks, self.in_words(names)
        failed = self.code.let(f"call i32 {self.field(Field.CALLBACK)}(i64 {len(callbacks)}, ptr {words})")
        callbacks.append(statement)
        self.ensure(self.code.let(f"icmp eq i32 {failed}, 0"), self.module.cancelled)
