"""LLVM text: modules, functions, and the scalar operations at any number of lanes."""

import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ...ir.operations import OPERATIONS
from ...ir.values import Buffer, Const, Expr, Kind, Op

TYPES: dict[Kind, str] = {float: "double", int: "i64", bool: "i1"}

_INSTRUCTIONS = {
    ("add", float): "fadd contract",
    ("subtract", float): "fsub contract",
    ("multiply", float): "fmul contract",
    ("divide", float): "fdiv",
    ("negative", float): "fneg",
    ("less", float): "fcmp olt",
    ("less_equal", float): "fcmp ole",
    ("equal", float): "fcmp oeq",
    ("add", int): "add",
    ("multiply", int): "mul",
    ("less", int): "icmp slt",
    ("less_equal", int): "icmp sle",
    ("equal", int): "icmp eq",
    ("shift_left", int): "shl",
    ("shift_right", int): "lshr",
    ("bit_and", int): "and",
    ("and", bool): "and",
    ("or", bool): "or",
}
_CASTS = {
    ("real", int): "sitofp",
    ("real", bool): "uitofp",
    ("integer", bool): "zext",
    ("bits", float): "bitcast",
    ("from_bits", int): "bitcast",
}


def type_name(kind: Kind, lanes: int = 1) -> str:
    return TYPES[kind] if lanes == 1 else f"<{lanes} x {TYPES[kind]}>"


def type_of(name: Expr | Buffer) -> str:
    return "ptr" if isinstance(name, Buffer) else TYPES[name.kind]


def suffix(kind: Kind, lanes: int) -> str:
    """How the name of an intrinsic spells a type."""
    return f"v{lanes}" * (lanes > 1) + ("f64" if kind is float else TYPES[kind])


def literal(value: float, lanes: int = 1) -> str:
    if isinstance(value, bool):
        text = str(value).lower()
    elif isinstance(value, int):
        text = str(max(-(2**63), min(value, 2**63 - 1)))
    else:
        text = "0x" + struct.pack(">d", value).hex()
    return text if lanes == 1 else f"splat ({TYPES[Const(value).kind]} {text})"


class Function:
    """The text of one function as it is written. Operands are text too."""

    def __init__(self, header: str, declarations: dict[str, str]) -> None:
        self._header, self._declarations = header, declarations
        self._numbers = itertools.count()
        self._entry: list[str] = []
        self._body: list[str] = []
        self._cold: list[str] = []
        self._lines = self._body
        self.block = "start"

    def text(self) -> str:
        lines = [f"define {self._header} nounwind {{", *self._entry, "br label %start", "start:"]
        return "\n".join([*lines, *self._body, *self._cold, "}"])

    def name(self) -> str:
        return f"v{next(self._numbers)}"

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def let(self, instruction: str) -> str:
        result = f"%v{next(self._numbers)}"
        self._lines.append(f"{result} = {instruction}")
        return result

    def start(self, label: str) -> None:
        self.block = label
        self.do(f"{label}:")

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        lines, self._lines = self._lines, self._entry
        yield
        self._lines = lines

    def variable(self, type: str) -> str:
        with self.at_entry():
            return self.let(f"alloca {type}")

    @contextmanager
    def unless(self, condition: str) -> Iterator[None]:
        """Code out of the way of the usual path, which must end by returning."""
        cold, onward = self.name(), self.name()
        self.do(f"br i1 {condition}, label %{onward}, label %{cold}, !prof !0")
        lines, self._lines = self._lines, self._cold
        self.start(cold)
        yield
        self._lines = lines
        self.start(onward)

    def branch(
        self, condition: str, then: Callable[[], object], otherwise: Callable[[], object] = tuple
    ) -> None:
        labels, onward = (self.name(), self.name()), self.name()
        self.do(f"br i1 {condition}, label %{labels[0]}, label %{labels[1]}")
        for label, side in zip(labels, (then, otherwise), strict=True):
            self.start(label)
            side()
            self.do(f"br label %{onward}")
        self.start(onward)

    @contextmanager
    def counting(self, end: str, step: int, backward: bool) -> Iterator[str]:
        """A loop over the multiples of `step` below `end`."""
        head, latch, onward = self.name(), self.name(), self.name()
        first = self.let(f"and i64 {self.let(f'sub i64 {end}, 1')}, {-step}") if backward else "0"
        self.do(f"br i1 {self.let(f'icmp sgt i64 {end}, 0')}, label %{head}, label %{onward}")
        before = self.block
        self.start(head)
        counter = self.let(f"phi i64 [{first}, %{before}], [%{latch}.next, %{latch}]")
        yield counter
        self.do(f"br label %{latch}")
        self.start(latch)
        self.do(f"%{latch}.next = add nsw i64 {counter}, {-step if backward else step}")
        more = self.let(
            f"icmp sge i64 %{latch}.next, 0" if backward else f"icmp slt i64 %{latch}.next, {end}"
        )
        self.do(f"br i1 {more}, label %{head}, label %{onward}")
        self.start(onward)

    def call(
        self, result: str, name: str, *arguments: tuple[str, str], pure: bool = False, flags: str = ""
    ) -> str:
        """Call a function of the process or an intrinsic. Each argument is a type and a value."""
        attributes = "nounwind" + " willreturn memory(none)" * pure
        self._declarations[name] = (
            f"declare {result} @{name}({', '.join(t for t, _ in arguments)}) {attributes}"
        )
        instruction = f"call {flags} {result} @{name}({', '.join(map(' '.join, arguments))})"
        if result != "void":
            return self.let(instruction)
        self.do(instruction)
        return ""

    def maximum(self, a: str, b: str) -> str:
        return self.call("i64", "llvm.smax.i64", ("i64", a), ("i64", b))

    def offset(self, pointer: str, elements: str | int) -> str:
        """Every element in memory takes eight bytes."""
        return self.let(f"getelementptr i64, ptr {pointer}, i64 {elements}")

    def broadcast(self, value: str, kind: Kind, lanes: int) -> str:
        vector = type_name(kind, lanes)
        first = self.let(f"insertelement {vector} poison, {TYPES[kind]} {value}, i64 0")
        return self.let(f"shufflevector {vector} {first}, {vector} poison, <{lanes} x i32> zeroinitializer")

    def lane(self, vector: str, kind: Kind, lanes: int, lane: int | str) -> str:
        return self.let(f"extractelement {type_name(kind, lanes)} {vector}, i64 {lane}")

    def assemble(self, kind: Kind, scalars: Sequence[str]) -> str:
        vector, type = "poison", type_name(kind, len(scalars))
        for lane, scalar in enumerate(scalars):
            vector = self.let(f"insertelement {type} {vector}, {TYPES[kind]} {scalar}, i64 {lane}")
        return vector

    def select(self, condition: str, then: str, otherwise: str, kind: Kind, lanes: int = 1) -> str:
        type = type_name(kind, lanes)
        return self.let(f"select {type_name(bool, lanes)} {condition}, {type} {then}, {type} {otherwise}")

    def plain(self, name: str, kind: Kind, lanes: int, *operands: str) -> str:
        """An operation that is one instruction, on operands of that kind."""
        return self.let(f"{_INSTRUCTIONS[name, kind]} {type_name(kind, lanes)} {', '.join(operands)}")

    def operation(self, value: Op, operands: Sequence[str], lanes: int = 1) -> str:
        name, kind = value.name, value.arguments[-1].kind
        given, result = type_name(kind, lanes), type_name(value.kind, lanes)
        if (name, kind) in _INSTRUCTIONS:
            return self.plain(name, kind, lanes, *operands)
        if (name, kind) in _CASTS:
            return self.let(f"{_CASTS[name, kind]} {given} {operands[0]} to {result}")
        match name, operands:
            case "detach", (operand,):
                return operand
            case "not", (operand,):
                return self.let(f"xor {given} {operand}, {literal(True, lanes)}")
            case "select", (condition, then, otherwise):
                return self.select(condition, then, otherwise, kind, lanes)
            case "integer", (operand,):
                return self.call(
                    result, f"llvm.fptosi.sat.{suffix(int, lanes)}.{suffix(float, lanes)}", (given, operand)
                )
            case "linear", (constant, *pairs):
                total, *terms = (
                    self.plain("multiply", int, lanes, *pairs[k : k + 2]) for k in range(0, len(pairs), 2)
                )
                for term in (*terms, constant):
                    total = self.plain("add", int, lanes, total, term)
                return total
            case "quotient", (dividend, divisor):
                # The processor traps on a divisor of 0, and may on -1. With those the product is the answer.
                one = literal(1, lanes)
                risky = self.let(f"icmp ule {given} {self.plain('add', int, lanes, divisor, one)}, {one}")
                quotient = self.let(
                    f"sdiv {given} {dividend}, {self.select(risky, one, divisor, int, lanes)}"
                )
                product = self.plain("multiply", int, lanes, dividend, divisor)
                return self.select(risky, product, quotient, int, lanes)
        native = OPERATIONS[name].native
        assert native, name
        if native.startswith("llvm."):
            return self.call(result, f"{native}.{suffix(kind, lanes)}", *((given, each) for each in operands))
        rows = (
            [[self.lane(each, kind, lanes, k) for each in operands] for k in range(lanes)]
            if lanes > 1
            else [operands]
        )
        scalars = [
            self.call("double", native, *(("double", each) for each in row), pure=True) for row in rows
        ]
        return self.assemble(float, scalars) if lanes > 1 else scalars[0]
