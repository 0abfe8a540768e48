"""The IR as text, for people and for tests."""

from collections import Counter as Tally
from collections.abc import Iterable, Iterator

from . import statements as ir
from .linear import Linear
from .values import Buffer, Const, Expr, Op, Var

_INFIX = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "less": "<", "less_equal": "<="}
_INFIX |= {"equal": "==", "and": "&", "or": "|"}


def show(block: ir.Block) -> str:
    return "\n".join(_Printer().lines(block, ""))


class _Printer:
    def __init__(self) -> None:
        self._names: dict[Expr | Buffer, str] = {}
        self._taken: Tally[str] = Tally()

    def name(self, thing: Expr | Buffer) -> str:
        if isinstance(thing, Const):
            return repr(thing.value)
        if thing not in self._names:
            stem = thing.name if isinstance(thing, Var | Buffer) else ""
            self._taken[stem] += 1
            count = self._taken[stem]
            self._names[thing] = f"%{count}" if not stem else stem if count == 1 else f"{stem}.{count}"
        return self._names[thing]

    def names(self, things: Iterable[Expr | Buffer]) -> str:
        return ", ".join(map(self.name, things))

    def place(self, buffer: Buffer, index: tuple[Expr, ...]) -> str:
        return f"{self.name(buffer)}[{self.names(index)}]" if index else self.name(buffer)

    def operation(self, value: Op) -> str:
        if value.name in _INFIX:
            return f" {_INFIX[value.name]} ".join(map(self.name, value.arguments))
        if value.name != "linear":
            return f"{value.name}({self.names(value.arguments)})"
        form = Linear.of(value)
        parts = [f"{k} * " * (k != 1) + self.name(term) for term, k in form.terms.items()]
        return " + ".join(parts + [str(form.constant)] * bool(form.constant)).replace("+ -", "- ")

    def lines(self, block: ir.Block, indent: str) -> Iterator[str]:
        for statement in block:
            yield indent + self.line(statement)
            for position, inner in enumerate(statement.blocks):
                if position and inner:
                    yield f"{indent}else:"
                yield from self.lines(inner, indent + "  ")

    def line(self, statement: ir.Statement) -> str:
        match statement:
            case ir.Let(result):
                return f"{self.name(result)} = {self.operation(result)}"
            case ir.Allocate(buffer, fill):
                filled = "" if fill is None else f" = {self.name(fill)}"
                return f"new {buffer.kind.__name__} {self.place(buffer, buffer.shape)}{filled}"
            case ir.Load(result, buffer, index):
                return f"{self.name(result)} = {self.place(buffer, index)}"
            case ir.Write(buffer, index, value):
                sign = {ir.Store: "=", ir.Accumulate: "+=", ir.Multiply: "*="}[type(statement)]
                return f"{self.place(buffer, index)} {sign} {self.name(value)}"
            case ir.For(counter, _, backward, lanes):
                manner = " backward" * backward + f" in {lanes} lanes" * (lanes > 1)
                manner += " on threads" * statement.threaded
                return f"for {self.name(counter)} < {self.name(counter.count)}{manner}:"
            case ir.While(going):
                return f"while {self.name(going)}:"
            case ir.If(condition):
                return f"if {self.name(condition)}:"
            case ir.Check(condition, fault):
                return f"{fault.severity} unless {self.name(condition)}"
            case ir.Primitive(name, output, inputs, transposed):
                marks = [*("'" * flag for flag in transposed), *[""] * len(inputs)]
                listed = ", ".join(self.name(each) + mark for each, mark in zip(inputs, marks, strict=False))
                return f"{self.name(output)} = {name}({listed})"
            case ir.Host(function, inputs, outputs):
                return f"{self.names(outputs)} = {function.__name__}({self.names(inputs)})"
            case ir.Push(stack, values):
                return f"push {self.name(stack)} {self.names(values)}"
            case ir.Pop(stack, results):
                return f"{self.names(results)} = pop {self.name(stack)}"
            case ir.Draw(_, result, name, arguments):
                return f"{self.name(result)} = draw {name}({self.names(arguments)})"
            case ir.Print(_, text):
                return f"print {text!r} {self.names(statement.operands)}".rstrip()
            case ir.Call(_, procedure):
                return f"call {procedure.name}"
        raise TypeError(statement)
