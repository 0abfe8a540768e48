"""Chooses the loops that run in SIMD, and their number of lanes."""

from dataclasses import replace

from ..ir import statements as ir
from ..ir.analysis import defined, is_independent
from ..ir.linear import Linear
from ..ir.operations import OPERATIONS
from ..ir.values import Const

_SCATTERED = 2  # What moving one element into or out of its lane costs, in additions.


def vectorise(block: ir.Block, width: int, freely: bool = False) -> ir.Block:
    """`width` is the number of reals in one of the processor's vectors.

    `freely`, a loop with lanes may have a `while`, which reverse mode could not undo, and random draws,
    which then come in another order.
    """

    def choose(statement: ir.Statement) -> ir.Block:
        if (
            isinstance(statement, ir.For)
            and statement.lanes == 1
            and _is_flat(statement, freely)
            and _pays(statement)
            and is_independent(statement, draws=freely)
        ):
            return (replace(statement, lanes=_lanes(statement, width)),)
        return (statement,)

    return ir.rewrite(choose, block) if width > 1 else block


def _is_flat(loop: ir.For, may_repeat: bool) -> bool:
    nested = ir.For if may_repeat else (ir.For, ir.While)
    return not any(
        isinstance(inner, nested) or (isinstance(inner, ir.Allocate) and inner.buffer.shape)
        for inner in ir.walk(loop.body)
    )


def _pays(loop: ir.For) -> bool:
    """Lanes gain on arithmetic and on neighbouring elements, and lose on elements that lie apart."""
    own, gain = defined((loop,)), 0
    for statement in loop.within:
        if isinstance(statement, ir.Let) and statement.result.kind is float:
            gain += OPERATIONS[statement.result.name].cost
        elif isinstance(statement, ir.Load | ir.Write) and not own.isdisjoint(statement.index):
            *outer, last = statement.index
            moving = {term: k for term, k in Linear.of(last).terms.items() if term in own}
            gain += 1 if moving == {loop.counter: 1} and own.isdisjoint(outer) else -_SCATTERED
    return gain >= 0


def _lanes(loop: ir.For, width: int) -> int:
    """Two vectors at once hide the latency of each, unless that leaves too many lanes idle."""
    count = loop.counter.count
    fills_two = count.high >= 8 * width or (isinstance(count, Const) and count.value % (2 * width) == 0)
    return 2 * width if fills_two else width
