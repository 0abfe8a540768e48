"""The statements of the IR. Control flow is structured: there are no jumps, and only a check leaves early.

A scalar or buffer is visible from its definition to the end of its block. Indices are 0-based and in
range: whoever builds an access proves or checks that first.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from bmod.grammar.records import record
from bmod.grammar.source import Span

from .values import Buffer, Const, Counter, Expr, Index, Op

TAPE = Buffer("tape", float)  # The stack on which the forward sweep leaves values for the reverse one.
PASSED = Buffer("passed", float)  # The stack that carries values out of a block, and to and from procedures.
WORLD = Buffer("world", float)  # Stands for the random generator and the printed text.


@dataclass(frozen=True, slots=True)
class Fault:
    """What a failed check means. Its values fill the `{}` of the message, and its prints `{said}`."""

    message: str
    span: Span | None
    # A rejected point has zero density, and a fatal fault ends the run.
    # An explanation only locates a rejection that would happen without it.
    severity: Literal["reject", "fatal", "explain"]
    hint: str | None = None


class Statement:
    """Each kind of statement says what it touches itself, apart from what its blocks do."""

    @property
    def operands(self) -> tuple[Expr, ...]:
        return ()

    @property
    def defines(self) -> tuple[Expr | Buffer, ...]:
        return ()

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return ()

    @property
    def writes(self) -> tuple[Buffer, ...]:
        return ()

    @property
    def blocks(self) -> tuple[Block, ...]:
        return ()

    @cached_property
    def uses(self) -> tuple[Expr | Buffer, ...]:
        """Its operands, its buffers, and the sizes by which it finds elements in them."""
        buffers = (*self.reads, *self.writes)
        return (*self.operands, *buffers, *(size for buffer in buffers for size in buffer.shape))

    @cached_property
    def within(self) -> Block:
        """The statement itself and all those nested in it, in program order."""
        return (self, *(inner for block in self.blocks for inner in walk(block)))

    @cached_property
    def all_reads(self) -> frozenset[Buffer]:
        return frozenset(buffer for inner in self.within for buffer in inner.reads)

    @cached_property
    def all_writes(self) -> frozenset[Buffer]:
        return frozenset(buffer for inner in self.within for buffer in inner.writes)


type Block = tuple[Statement, ...]


@record
class Let(Statement):
    result: Op

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.result.arguments

    @property
    def defines(self) -> tuple[Expr, ...]:
        return (self.result,)


@record
class Allocate(Statement):
    buffer: Buffer
    fill: Const | None

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.buffer.shape

    @property
    def writes(self) -> tuple[Buffer, ...]:
        return (self.buffer,)

    defines = writes


@record
class Load(Statement):
    result: Expr
    buffer: Buffer
    index: Index

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.index

    @property
    def defines(self) -> tuple[Expr, ...]:
        return (self.result,)

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return (self.buffer,)


@record
class Write(Statement):
    buffer: Buffer
    index: Index
    value: Expr

    @property
    def operands(self) -> tuple[Expr, ...]:
        return (*self.index, self.value)

    @property
    def writes(self) -> tuple[Buffer, ...]:
        return (self.buffer,)


class Store(Write):
    """`buffer[index] = value`"""


class Accumulate(Write):
    """`buffer[index] += value`"""


class Multiply(Write):
    """`cell *= value`, in a SIMD loop. Only a late pass makes these."""


@record
class For(Statement):
    counter: Counter
    body: Block
    backward: bool = False
    lanes: int = 1  # How many iterations run at once, in SIMD.
    span: Span | None = None
    threaded: bool = False  # Whether threads share the iterations. Only the last pass makes these.

    @property
    def operands(self) -> tuple[Expr, ...]:
        return (self.counter.count,)

    @property
    def defines(self) -> tuple[Expr, ...]:
        return (self.counter,)

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (self.body,)


@record
class While(Statement):
    """Runs its body as long as the cell `going` is true."""

    going: Buffer
    body: Block
    span: Span | None = None

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return (self.going,)

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (self.body,)


@record
class If(Statement):
    condition: Expr
    then: Block
    otherwise: Block = ()

    @property
    def operands(self) -> tuple[Expr, ...]:
        return (self.condition,)

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.then, self.otherwise


@record
class Check(Statement):
    condition: Expr
    fault: Fault
    values: tuple[Expr, ...] = ()

    @property
    def operands(self) -> tuple[Expr, ...]:
        return (self.condition, *self.values)

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return (WORLD,) * self.fault.message.endswith("{said}")


@record
class Primitive(Statement):
    """One of `primitives.PRIMITIVES`, from whole buffers to a buffer that nothing has written yet.

    Only in a reverse sweep may `matmul` add to one that has been.
    """

    name: str
    output: Buffer
    inputs: tuple[Buffer, ...]
    transposed: tuple[bool, ...] = ()  # For each input that may be, whether it is used transposed.
    span: Span | None = None

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return self.inputs

    @property
    def writes(self) -> tuple[Buffer, ...]:
        return (self.output,)


@record
class Host(Statement):
    """A call of Python, with the inputs and then the outputs as NumPy arrays. It is for data alone."""

    function: Callable[..., None]
    inputs: tuple[Buffer, ...]
    outputs: tuple[Buffer, ...]

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return self.inputs

    @property
    def writes(self) -> tuple[Buffer, ...]:
        return self.outputs


@record
class Effect(Statement):
    """A statement whose order matters among those on the same channel."""

    channel: Buffer

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return (self.channel,)

    writes = reads


@record
class Push(Effect):
    values: tuple[Expr, ...]

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.values


@record
class Pop(Effect):
    """Undoes one whole push."""

    results: tuple[Expr, ...]

    @property
    def defines(self) -> tuple[Expr, ...]:
        return self.results


@record
class Draw(Effect):
    """A call of `random_<name>` in NumPy's C interface."""

    result: Expr
    name: str
    arguments: tuple[Expr, ...]

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.arguments

    @property
    def defines(self) -> tuple[Expr, ...]:
        return (self.result,)


@record
class Print(Effect):
    """Text and then a value, for the user to see or else for the message of the next fault."""

    text: str
    value: Expr | None
    for_fault: bool

    @property
    def operands(self) -> tuple[Expr, ...]:
        return () if self.value is None else (self.value,)


@dataclass(eq=False)
class Procedure:
    """A recursive function; all others are inlined. It pops its arguments and pushes its results."""

    name: str
    span: Span
    body: Block = field(default=(), repr=False)


@record
class Call(Effect):
    procedure: Procedure


def walk(block: Block) -> Iterator[Statement]:
    """Every statement, nested ones too, in program order."""
    for statement in block:
        if statement.blocks:
            yield from statement.within
        else:
            yield statement


def map_blocks(change: Callable[[Block], Block], statement: Statement) -> Statement:
    match statement:
        case For(body=body) | While(body=body):
            return replace(statement, body=change(body))
        case If(condition, then, otherwise):
            return If(condition, change(then), change(otherwise))
        case _:
            return statement


def rewrite(change: Callable[[Statement], Block], block: Block) -> Block:
    """Replace each statement, inner ones first."""
    nested = (map_blocks(lambda inner: rewrite(change, inner), statement) for statement in block)
    return tuple(new for statement in nested for new in change(statement))
