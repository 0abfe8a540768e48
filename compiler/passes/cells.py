"""Turns a small buffer into separate cells, which can live in registers and in SIMD lanes."""

import itertools
import math
from dataclasses import replace

from ..ir import statements as ir
from ..ir.analysis import defined
from ..ir.builder import building, cell, emit
from ..ir.linear import Linear
from ..ir.operations import select
from ..ir.values import Buffer, Const, Counter, Expr, Index

_MOST_CELLS = 64
_MOST_CHOICES = 8  # Inside a loop, a load at an unknown index may choose among this many cells.


def split_buffers(block: ir.Block) -> ir.Block:
    cells: dict[Buffer, dict[Index, Buffer]] = {}
    in_loops = {name for each in block if isinstance(each, ir.For) for name in defined((each,))}
    for statement in ir.walk(block):
        match statement:
            case ir.Allocate(buffer) if buffer.shape and all(isinstance(n, Const) for n in buffer.shape):
                ranges = [range(int(size.low)) for size in buffer.shape]
                if max(math.prod(map(len, ranges)), *map(len, ranges)) <= _MOST_CELLS:
                    indices = (tuple(map(Const, index)) for index in itertools.product(*ranges))
                    cells[buffer] = {index: Buffer(buffer.name, buffer.kind) for index in indices}
            case ir.Load(_, buffer, index) | ir.Write(buffer, index) if index in cells.get(buffer, ()):
                pass
            case ir.Load(_, buffer, (Expr() as i,)) if (
                buffer in in_loops and 0 < len(cells.get(buffer, ())) <= _MOST_CHOICES and _is_from_memory(i)
            ):
                pass
            case _:
                for buffer in (*statement.reads, *statement.writes):
                    cells.pop(buffer, None)

    def split(statement: ir.Statement) -> ir.Block:
        match statement:
            case ir.Allocate(buffer, fill) if buffer in cells:
                return tuple(ir.Allocate(part, fill) for part in cells[buffer].values())
            case ir.Load(_, buffer, index) | ir.Write(buffer, index) if index in cells.get(buffer, ()):
                return (replace(statement, buffer=cells[buffer][index], index=()),)
            case ir.Load(result, buffer, (i,)) if buffer in cells:
                with building() as choice:
                    first, *others = (part[()] for part in cells[buffer].values())
                    for k, other in enumerate(others, 1):
                        first = select(i.eq(k), other, first)
                    emit(ir.Load(result, cell(first), ()))
                return tuple(choice)
        return (statement,)

    return ir.rewrite(split, block) if cells else block


def _is_from_memory(index: Expr) -> bool:
    """Otherwise it is a loop's counter, and that loop is better off with the buffer."""
    return not any(isinstance(term, Counter) for term in Linear.of(index).terms)
