"""A block that also works on new rows, each by itself.

Every buffer with an axis of rows gets a twin for the new ones, and every loop over the rows a twin that
follows it. A twin reads and writes only its own row of the twin buffers. All else that it reads was made
from the training rows, so a statistic such as `mean(x)` keeps its value.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

from bmod.grammar.errors import CompileError
from bmod.grammar.source import Span

from ..ir import Buffer, Expr, Scalar, lift
from ..ir import statements as ir
from ..ir.analysis import Name, defined
from ..ir.builder import building
from ..ir.primitives import free_axis
from ..ir.values import Counter, Var
from ..passes import simplify
from .refusals import Refusals, outputs_of
from .scratch import scratch_of

Known = Mapping[Buffer, Callable[[Expr], Scalar]]  # What a buffer holds for a new row, from its place.

_EARLIER = "a row depends on the rows before it"
_POSITION = "a row depends on its position, or on other rows"
_NOT_BY_ROW = "this is not computed one row at a time"
_FORECAST = (
    "to forecast a series in the short form, add rows to its data whose outcome is NA, and sample again; "
    "in the block form, use generated quantities"
)


class NewRows:
    def __init__(self, sizes: Collection[Expr], empty: Collection[Expr], known: Known) -> None:
        """Each of the `sizes` counts the rows. The `empty` ones count rows of which there are no new ones."""
        self.count = Var(int, "rows", low=1, high=2**31)
        self.twins: dict[Buffer, Buffer] = {}
        self.refusals: Refusals = {}
        self._sizes, self._empty, self._known = sizes, empty, known

    def axis(self, buffer: Buffer) -> int | None:
        return next((axis for axis, size in enumerate(buffer.shape) if size in self._sizes), None)

    def twin(self, buffer: Buffer) -> Buffer:
        if buffer not in self.twins:
            shape = tuple(self.count if size in self._sizes else size for size in buffer.shape)
            self.twins[buffer] = Buffer(buffer.name, buffer.kind, shape)
        return self.twins[buffer]

    def extended(self, block: ir.Block, is_checked: bool, span: Span | None = None) -> ir.Block:
        """Unless `is_checked`, the training rows go without the checks that they passed in the fit."""
        return tuple(new for statement in block for new in self._statement(statement, is_checked, span))

    def _statement(self, old: ir.Statement, is_checked: bool, span: Span | None) -> Iterator[ir.Statement]:
        span = old.span if isinstance(old, ir.For | ir.Primitive) else span
        if isinstance(old, ir.For) and old.counter.count in (*self._sizes, *self._empty):
            yield from (old,) if is_checked else ir.rewrite(_unchecked, (old,))
            yield from self._loop(old) if old.counter.count in self._sizes else ()
            return
        yield ir.map_blocks(lambda inner: self.extended(inner, is_checked, span), old)
        match old:
            case ir.Allocate(buffer) if self.axis(buffer) is not None:
                yield replace(old, buffer=self.twin(buffer))
            case ir.Primitive("matmul", output, inputs) if (operand := self._row_operand(old)) is not None:
                factors = tuple(self.twin(each) if k == operand else each for k, each in enumerate(inputs))
                yield replace(old, output=self.twin(output), inputs=factors)
            case _:
                self._refuse_rows(old.writes, _NOT_BY_ROW, span)

    def _row_operand(self, product: ir.Primitive) -> int | None:
        axes = [self.axis(factor) for factor in product.inputs]
        return next((k for k in (0, 1) if axes[k] == free_axis(product, k) and axes[1 - k] is None), None)

    def _loop(self, old: ir.For) -> ir.Block:
        passing = [each for each in old.within if isinstance(each, ir.Effect) and each.channel is ir.PASSED]
        if passing and (isinstance(passing[0], ir.Pop) or isinstance(passing[-1], ir.Push)):
            self._refuse_rows(old.all_writes, _NOT_BY_ROW, old.span)
            return ()
        row, scratch = Counter(self.count), [each for each in scratch_of(old) if self.axis(each) is None]
        body = simplify((*(ir.Allocate(each, None) for each in scratch), *old.body), {old.counter: row})
        body = self._with_known(body, row)
        local, positions = defined(body), set[Expr]([row])
        outer = {b for each in body for b in each.all_writes} - local - {ir.WORLD, ir.PASSED}
        for each in ir.walk(body):
            if isinstance(each, ir.Let) and not positions.isdisjoint(each.operands):
                positions.add(each.result)

        def change(statement: ir.Statement) -> ir.Block:
            operands = statement.operands
            if isinstance(statement, ir.Load | ir.Write) and statement.buffer not in local:
                buffer, axis = statement.buffer, self.axis(statement.buffer)
                if axis is not None and statement.index[axis] is row:
                    statement = replace(statement, buffer=self.twin(buffer))
                    operands = operands[:axis] + operands[axis + 1 :]
                    if sum(size in self._sizes for size in buffer.shape) > 1:
                        self._refuse([self.twin(buffer)], _POSITION, old.span)
                elif isinstance(statement, ir.Write):
                    self._refuse_rows([buffer], _POSITION, old.span)
                    return ()
            if isinstance(statement, ir.Check):
                return (statement,) * (statement.condition not in positions)
            if not outer.isdisjoint(statement.reads):
                self._refuse(outputs_of(statement), _EARLIER, old.span)
            elif not isinstance(statement, ir.Let) and not positions.isdisjoint(operands):
                self._refuse(outputs_of(statement), _POSITION, old.span)
            return (statement,)

        return (replace(old, counter=row, body=ir.rewrite(change, body)),)

    def _with_known(self, body: ir.Block, row: Counter) -> ir.Block:
        def is_known(load: ir.Statement) -> bool:
            if not isinstance(load, ir.Load) or load.buffer not in self._known:
                return False
            return (axis := self.axis(load.buffer)) is not None and load.index[axis] is row

        while loads := [each for each in ir.walk(body) if isinstance(each, ir.Load) and is_known(each)]:
            with building() as values:
                known = {load.result: lift(self._known[load.buffer](row)) for load in loads}
            rest = ir.rewrite(lambda each: () if is_known(each) else (each,), body)
            body = simplify((*values, *simplify(rest, known)))
        return body

    def _refuse_rows(self, buffers: Collection[Buffer], reason: str, span: Span | None) -> None:
        self._refuse([self.twin(each) for each in buffers if self.axis(each) is not None], reason, span)

    def _refuse(self, names: Collection[Name], reason: str, span: Span | None) -> None:
        error = CompileError(f"new rows cannot be predicted: {reason}", span, _FORECAST)
        for name in names:
            self.refusals.setdefault(name, error)


def _unchecked(statement: ir.Statement) -> ir.Block:
    return () if isinstance(statement, ir.Check) and statement.fault.severity != "fatal" else (statement,)
