"""Chooses the loops that run in SIMD, and their number of lanes."""

from dataclasses import replace

from ..ir import statements as ir
from ..ir.analysis import is_independent
from ..ir.values import Const


def vectorise(block: ir.Block, width: int) -> ir.Block:
    """`width` is the number of reals in one of the processor's vectors."""

    def choose(statement: ir.Statement) -> ir.Block:
        if (
            isinstance(statement, ir.For)
            and statement.lanes == 1
            and _is_flat(statement)
            and is_independent(statement)
        ):
            return (replace(statement, lanes=_lanes(statement, width)),)
        return (statement,)

    return ir.rewrite(choose, block) if width > 1 else block


def _is_flat(loop: ir.For) -> bool:
    return not any(
        isinstance(inner, ir.For | ir.While) or (isinstance(inner, ir.Allocate) and inner.buffer.shape)
        for inner in ir.walk(loop.body)
    )


def _lanes(loop: ir.For, width: int) -> int:
    """Two vectors at once hide the latency of each, unless that leaves too many lanes idle."""
    count = loop.counter.count
    fills_two = count.high >= 8 * width or (isinstance(count, Const) and count.value % (2 * width) == 0)
    return 2 * width if fills_two else width
