"""The log joint over a batch of weighted rows of the data, where the likelihood factorises.

Each loop over the rows runs over the batch instead, and weights what it adds to the target. A buffer that
carries a value for each row from one such loop to the next, like `mu`, shrinks to the size of the batch.
Everything else, the prior included, stays as it is.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bmod.grammar.errors import CompileError
from bmod.grammar.source import Span

from .ir import Buffer, Const, Expr, allocate, loop, loops, require
from .ir import statements as ir
from .ir.analysis import Name, defined, is_independent, varying_with, with_arguments
from .ir.builder import building, emit
from .ir.linear import Linear
from .ir.primitives import free_axis
from .ir.values import Index, Op, Var
from .passes import simplify

Known = Callable[[Expr], int | None]  # The value of an integer, if `prepare` has computed it.
_Fault = tuple[str, Span | None]

_ARITHMETIC: dict[str, Callable[..., int]] = {
    "linear": lambda constant, *pairs: constant + sum(map(int.__mul__, pairs[::2], pairs[1::2], strict=True)),
    "multiply": int.__mul__,
    "less": int.__lt__,
    "select": lambda condition, then, otherwise: then if condition else otherwise,
}


@dataclass(frozen=True, slots=True)
class Batched:
    block: ir.Block
    total: int  # The number of rows in the data.
    size: Expr  # This and the two buffers are further inputs of the block.
    rows: Buffer
    weights: Buffer

    def inputs(self, size: int) -> dict[Name, Any]:
        """Those of a batch in which no row has any weight yet."""
        return {self.size: size, self.rows: np.zeros(size, int), self.weights: np.zeros(size)}


def batched(block: ir.Block, position: Buffer, target: Buffer, known: Known) -> Batched:
    """`block` has its sums redirected to the target. Raises a `CompileError` if it does not factorise."""
    rows = _Rows(block, position, target, known)
    size = Var(int, "batch", low=1, high=2**31)
    result = Batched((), rows.total, size, Buffer("rows", int, (size,)), Buffer("weights", float, (size,)))
    with building() as guard:  # Once and apart, since a loop that can stop the run is not fused with others.
        for place in loop(size):
            row = result.rows[place]
            require((row >= 0) & (row < rows.total), "a minibatch has a row that is not in the data")
    return replace(result, block=simplify((*guard, *_Rewriting(rows, result).block(block))))


class _Rows:
    """Finds the work that is done for each row, and proves that no row's work depends on another's."""

    def __init__(self, block: ir.Block, position: Buffer, target: Buffer, known: Known) -> None:
        self.target, self.known = target, known
        self.dynamic = varying_with(block, position, target)
        self.axes: dict[Buffer, int] = {}  # The buffers that shrink, each with its axis of rows.
        self.work: dict[ir.Statement, None] = {}  # The loops over the rows, and products with a row for each.
        self.total, self.counts = self.longest_loops_over_data(block)
        found = -1
        while found < len(self.work):  # A loop on data alone joins if it reads a buffer that shrinks.
            found = len(self.work)
            self.find_work(block)
        faults = list(self.faults_elsewhere(block, None))
        for statement in self.work:
            faults += self.faults_within(statement) if isinstance(statement, ir.For) else ()
        if faults:  # A recurrence is the cause of most of the other faults that come with it.
            raise _refusal(*min(faults, key=lambda fault: fault[0] != _RECURRENCE))

    def value(self, count: Expr) -> int | None:
        if isinstance(count, Const):
            return int(count.value)
        if (value := self.known(count)) is not None or not (
            isinstance(count, Op) and count.name in _ARITHMETIC
        ):
            return value
        arguments = [self.value(each) for each in count.arguments]
        return None if None in arguments else _ARITHMETIC[count.name](*arguments)

    def longest_loops_over_data(self, block: ir.Block) -> tuple[int, set[Expr]]:
        counts = {
            each.counter.count: self.value(each.counter.count) or 0
            for each in ir.walk(block)
            if isinstance(each, ir.For) and self.is_dynamic(each) and _indexed(each) - self.dynamic
        }
        if not (total := max(counts.values(), default=0)):
            raise _refusal("the model has no loop over rows of data, or only a few rows", None)
        return total, {count for count, value in counts.items() if value == total}

    def is_dynamic(self, statement: ir.Statement) -> bool:
        touched = statement.all_reads | statement.all_writes
        return not (self.dynamic.isdisjoint(touched) and touched.isdisjoint(self.axes))

    def is_rows(self, count: Expr) -> bool:
        # A parameter's size that happens to equal the number of rows does not make it rows.
        return count in self.counts or (self.grows(count) and self.value(count) == self.total)

    def grows(self, count: Expr) -> bool:
        sizes = {each for each in with_arguments(self.counts) if not isinstance(each, Const)}
        return count in self.counts or not sizes.isdisjoint(with_arguments([count]))

    def find_work(self, block: ir.Block) -> None:
        for statement in filter(self.is_dynamic, block):
            match statement:
                case ir.For(counter) if self.is_rows(counter.count):
                    self.work[statement] = None
                    outer = statement.all_writes - defined((statement,))
                    for write in statement.within:
                        if isinstance(write, ir.Write) and write.buffer in outer and counter in write.index:
                            self.axes.setdefault(write.buffer, write.index.index(counter))
                case ir.Primitive("matmul", output) if (operand := self.row_operand(statement)) is not None:
                    self.work[statement] = None
                    self.axes[output] = 1 - operand
                case _:
                    for inner in statement.blocks:
                        self.find_work(inner)

    def row_operand(self, product: ir.Primitive) -> int | None:
        """Which factor of a product gives it a row or a column for each row of the data, if just one does."""
        for operand, factor in enumerate(product.inputs):
            axis, other = free_axis(product, operand), product.inputs[1 - operand]
            is_data = factor not in self.dynamic and self.is_rows(factor.shape[axis])
            if self.axes.get(factor, axis if is_data else None) == axis and other not in self.axes:
                return None if any(map(self.grows, other.shape)) else operand
        return None

    def faults_elsewhere(self, block: ir.Block, span: Span | None) -> Iterator[_Fault]:
        for statement in filter(self.is_dynamic, block):
            if statement in self.work:
                continue
            match statement:
                case ir.For(counter) if self.grows(counter.count):
                    reason = "this costs as much as a pass over the rows, but is not one"
                    yield reason if is_independent(statement) else _RECURRENCE, statement.span
                case ir.Primitive(inputs=inputs) if any(
                    each in self.axes or any(map(self.grows, each.shape)) for each in inputs
                ):
                    yield "this matrix operation ties the rows to one another", statement.span
                case ir.Load(buffer=buffer) | ir.Write(buffer) if buffer in self.axes:
                    reason = f"single rows of '{buffer.name}' are used outside a loop over all the rows"
                    yield reason, span or self.origin(buffer)
                case ir.Load(buffer=self.target):
                    yield "the model reads target()", span
            for inner in statement.blocks:
                yield from self.faults_elsewhere(
                    inner, statement.span if isinstance(statement, ir.For) else span
                )

    def faults_within(self, rows: ir.For) -> Iterator[_Fault]:
        own, indexed = defined((rows,)), _indexed(rows)
        for statement, buffer in _touches(rows, own):
            if buffer in self.axes:
                index = statement.index if isinstance(statement, ir.Load | ir.Write) else None
                if not index or index[self.axes[buffer]] is not rows.counter:
                    yield f"a row uses the value of '{buffer.name}' in another row", rows.span
            elif buffer in statement.writes:
                if buffer is not self.target:
                    yield _RECURRENCE if buffer in rows.all_reads else _SUM, rows.span
            elif buffer is self.target:
                yield "the model reads target()", rows.span
            elif buffer in indexed and buffer in self.dynamic:
                yield "there is a parameter for each row", rows.span

    def origin(self, buffer: Buffer) -> Span | None:
        writers = (each for each in self.work if buffer in each.all_writes)
        return next(each.span for each in writers if isinstance(each, ir.For | ir.Primitive))


class _Rewriting:
    def __init__(self, rows: _Rows, batch: Batched) -> None:
        self.rows, self.batch = rows, batch
        self.shrunk = {
            buffer: Buffer(buffer.name, buffer.kind, _put(buffer.shape, axis, batch.size))
            for buffer, axis in rows.axes.items()
        }

    def block(self, block: ir.Block) -> ir.Block:
        with building() as result:
            for statement in block:
                match statement:
                    case ir.Allocate(buffer, fill) if buffer in self.shrunk:
                        emit(ir.Allocate(self.shrunk[buffer], fill))
                    case ir.For() if statement in self.rows.work:
                        self.loop(statement)
                    case ir.Primitive() if statement in self.rows.work:
                        self.product(statement)
                    case _:
                        emit(ir.map_blocks(self.block, statement))
        return tuple(result)

    def loop(self, old: ir.For) -> None:
        def change(statement: ir.Statement) -> ir.Block:
            match statement:
                case ir.Load(buffer=buffer, index=index) | ir.Write(buffer, index) if buffer in self.shrunk:
                    index = _put(index, self.rows.axes[buffer], place)
                    return (replace(statement, buffer=self.shrunk[buffer], index=index),)
                case ir.Accumulate(self.rows.target, _, term):
                    with building() as weighted:
                        self.rows.target.add(weight * term)
                    return tuple(weighted)
            return (statement,)

        for place in loop(self.batch.size):
            row, weight = self.batch.rows[place], self.batch.weights[place]
            emit(*simplify(ir.rewrite(change, old.body), {old.counter: row}))

    def product(self, old: ir.Primitive) -> None:
        inputs = tuple(
            self.shrunk.get(factor) or self.gathered(factor, free_axis(old, operand))
            if operand == self.rows.row_operand(old)
            else factor
            for operand, factor in enumerate(old.inputs)
        )
        emit(replace(old, output=self.shrunk[old.output], inputs=inputs))

    def gathered(self, matrix: Buffer, axis: int) -> Buffer:
        result = allocate("gathered", float, _put(matrix.shape, axis, self.batch.size))
        for index in loops(result.shape):
            result[index] = matrix[_put(index, axis, self.batch.rows[index[axis]])]
        return result


_RECURRENCE = "each row depends on the rows before it"
_SUM = "the rows are combined here into something other than a sum of terms of the log density"


def _refusal(reason: str, span: Span | None) -> CompileError:
    return CompileError(
        f"the likelihood cannot be split into minibatches: {reason}",
        span,
        "fit this model to all its rows at once",
    )


def _indexed(rows: ir.For) -> set[Buffer]:
    """The outer buffers that a loop steps through."""
    loads = (each for each in rows.within if isinstance(each, ir.Load))
    stepped = {each.buffer for each in loads if any(rows.counter in Linear.of(i).terms for i in each.index)}
    return stepped - defined((rows,))


def _touches(rows: ir.For, own: set[Name]) -> Iterator[tuple[ir.Statement, Buffer]]:
    for statement in rows.within:
        if not isinstance(statement, ir.Effect):  # An iteration pops all that it pushes.
            yield from (
                (statement, each) for each in (*statement.reads, *statement.writes) if each not in own
            )


def _put(index: Index, axis: int, value: Expr) -> Index:
    return (*index[:axis], value, *index[axis + 1 :])
