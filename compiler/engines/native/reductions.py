"""Sums and products over the lanes of a SIMD loop."""

from typing import TYPE_CHECKING

from ...ir import statements as ir
from ...ir.analysis import defined
from ...ir.values import Buffer, Index
from .assembly import TYPES, literal, suffix, type_name

if TYPE_CHECKING:
    from .emitter import Emitter


def operator_of(write: ir.Write) -> str:
    return "multiply" if isinstance(write, ir.Multiply) else "add"


def neutral(write: ir.Write, lanes: int) -> str:
    """The operand that changes no bit of a number."""
    return literal(
        1.0 if isinstance(write, ir.Multiply) else -0.0 if write.buffer.kind is float else 0, lanes
    )


def across_lanes(emitter: Emitter, write: ir.Write, vector: str, lanes: int) -> None:
    """Carry out the write with all lanes' values at once."""
    kind, operator = write.buffer.kind, operator_of(write)
    name = f"llvm.vector.reduce.{'f' * (kind is float)}{operator[:3]}.{suffix(kind, lanes)}"
    start = [("double", neutral(write, 1))] * (kind is float)
    flags = "reassoc" * (kind is float)
    total = emitter.code.call(TYPES[kind], name, *start, (type_name(kind, lanes), vector), flags=flags)
    emitter.update(emitter.place(write.buffer, write.index), total, kind, operator)


class Reductions:
    """Elements that every iteration adds to or multiplies. Each lane keeps its own until the loop ends."""

    def __init__(self, emitter: Emitter, loop: ir.For) -> None:
        self.emitter, self.lanes = emitter, loop.lanes
        own = defined((loop,))
        self.writes = {
            (each.buffer, each.index): each
            for each in loop.within
            if isinstance(each, ir.Accumulate | ir.Multiply)
            and own.isdisjoint((each.buffer, *each.index))
            and (not each.index or each in loop.body)  # Under a branch, an index may be out of range.
        }
        self.variables: dict[tuple[Buffer, Index], str] = {}
        for place, write in self.writes.items():
            type = type_name(write.buffer.kind, loop.lanes)
            self.variables[place] = emitter.code.variable(type)
            emitter.code.do(f"store {type} {neutral(write, loop.lanes)}, ptr {self.variables[place]}")

    def finish(self) -> None:
        for place, write in self.writes.items():
            type = type_name(write.buffer.kind, self.lanes)
            vector = self.emitter.code.let(f"load {type}, ptr {self.variables[place]}")
            across_lanes(self.emitter, write, vector, self.lanes)
