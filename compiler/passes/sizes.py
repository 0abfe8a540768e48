"""Gives a long loop one copy of its body for each of the few sizes that its rows have.

With a constant size, a row's inner loops unroll and its buffers become cells, so rows can run in SIMD.
"""

from dataclasses import replace

from ..ir import statements as ir
from ..ir.analysis import with_arguments
from ..ir.builder import building, emit, when
from ..ir.intervals import Values
from ..ir.values import Const
from .simplify import simplify

_LARGEST_SIZE = 8
_MOST_COPIES = 4
_FEWEST_ROWS = 64


def specialise_sizes(block: ir.Block, values: Values) -> ir.Block:
    """`values` gives a range that holds every element of a buffer of integers, if it knows one."""

    def change(statement: ir.Statement) -> ir.Block:
        if isinstance(statement, ir.For) and statement.counter.count.high >= _FEWEST_ROWS:
            return (_specialised(statement, values),)
        return (statement,)

    return ir.rewrite(change, block)


def _specialised(loop: ir.For, values: Values) -> ir.For:
    deciding = set(
        with_arguments(each.counter.count for each in ir.walk(loop.body) if isinstance(each, ir.For))
    )
    for position, load in enumerate(loop.body, 1):
        sizes = values(load.buffer) if isinstance(load, ir.Load) and load.result in deciding else None
        if isinstance(load, ir.Load) and sizes and len(sizes) <= _MOST_COPIES and sizes[-1] <= _LARGEST_SIZE:
            with building() as copies:
                for size in sizes:
                    with when(load.result.eq(size) | (len(sizes) == 1)):
                        emit(*simplify(loop.body[position:], {load.result: Const(size)}))
            return replace(loop, body=(*loop.body[:position], *copies))
    return loop
