"""A block whose sets of labels have grown, with the new ones last.

A loop over the labels visits them all, but still sums, or otherwise combines, only the old ones.
"""

from collections.abc import Collection, Iterator, Mapping

from bmod.grammar.errors import CompileError
from bmod.grammar.source import Span

from ..ir import Const, Expr, apply, cell, when
from ..ir import statements as ir
from ..ir.analysis import Name, defined
from ..ir.builder import building, emit
from ..ir.primitives import free_axis
from ..ir.values import Op
from .refusals import Refusals, outputs_of
from .scratch import scratch_of


class NewLabels:
    def __init__(self, fitted: Mapping[Expr, Expr], rows: Collection[Expr]) -> None:
        """`fitted` has the old value of each count of labels. Any of `rows` counts the rows."""
        self.refusals: Refusals = {}
        self._fitted, self._rows = fitted, rows
        self._placed: set[Expr] = set(fitted)  # Whole numbers that depend on a count or a label's position.

    def extended(self, block: ir.Block, around: tuple[ir.For, ...] = ()) -> ir.Block:
        if not self._fitted:
            return block
        return tuple(new for statement in block for new in self._statement(statement, around))

    def _statement(self, old: ir.Statement, around: tuple[ir.For, ...]) -> Iterator[ir.Statement]:
        loops = [each for each in around if each.counter.count in self._fitted]
        counters = {each.counter for each in loops}
        span = old.span if isinstance(old, ir.For | ir.Primitive) else around[-1].span if around else None
        match old:
            case ir.Let(Op("real") as number) if self._is_count(number):
                with building() as block:  # As a number, in a mean say, a count keeps its old value.
                    emit(ir.Load(number, cell(self._old(number)), ()))
                yield from block
                return
            case ir.Let(result):
                is_test = result.kind is bool and self._placed.isdisjoint(result.arguments)
                if not is_test and not (self._placed | counters).isdisjoint(result.arguments):
                    self._placed.add(result)
            case ir.Primitive() | ir.Host() if not self._is_by_label(old):
                self._refuse(outputs_of(old), "this ties the labels to one another", span)
            case ir.For() | ir.Allocate() if not self._placed.isdisjoint({*old.operands} - {*self._fitted}):
                self._refuse(outputs_of(old), _PLACED, span)
            case ir.Load() | ir.Write() | ir.If() | ir.Effect() if not self._placed.isdisjoint(old.operands):
                self._refuse(outputs_of(old), _PLACED, span)
            case ir.Write(buffer):
                is_in_rows = any(each.counter.count in self._rows for each in around)
                places = (
                    place for size, place in zip(buffer.shape, old.index, strict=True) if size in self._fitted
                )
                if is_in_rows and not counters.issuperset(places):
                    self._refuse(
                        [buffer], "this gathers the rows of each label, and a new one has none", span
                    )
                combining = [each for each in loops if _is_combined(old, each)]
                for each in combining:
                    rows = (*(loop.counter.count for loop in around), *buffer.shape)
                    if buffer in each.all_reads or any(size in self._rows for size in rows):
                        self._refuse([buffer], "this ties the labels to one another", each.span)
                    with building() as block, when(each.counter < self._fitted[each.counter.count]):
                        emit(old)
                    (old,) = block[-1:]
                    yield from block[:-1]
                yield old
                return
        inside = (*around, old) if isinstance(old, ir.For) else around
        yield ir.map_blocks(lambda inner: self.extended(inner, inside), old)

    def _is_count(self, value: Expr) -> bool:
        if isinstance(value, Op):
            return all(isinstance(each, Const) or self._is_count(each) for each in value.arguments)
        return value in self._fitted

    def _old(self, value: Expr) -> Expr:
        if isinstance(value, Op):
            return apply(value.name, *map(self._old, value.arguments))
        return self._fitted.get(value, value)

    def _is_by_label(self, whole: ir.Primitive | ir.Host) -> bool:
        product = whole if isinstance(whole, ir.Primitive) and whole.name == "matmul" else None
        return not any(
            size in self._fitted and not (product and axis == free_axis(product, operand))
            for operand, buffer in enumerate(whole.inputs)
            for axis, size in enumerate(buffer.shape)
        )

    def _refuse(self, names: Collection[Name], reason: str, span: Span | None) -> None:
        error = CompileError(f"new labels cannot be predicted: {reason}", span)
        for name in names:
            self.refusals.setdefault(name, error)


_PLACED = "this depends on how many labels there are, or on their order"


def _is_combined(write: ir.Write, labels: ir.For) -> bool:
    is_own = write.buffer in defined((labels,)) or write.buffer in scratch_of(labels)
    return not is_own and labels.counter not in write.index
