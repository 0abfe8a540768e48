"""Turns a small buffer whose every index is a constant into separate cells, which can live in registers."""

import itertools
import math
from dataclasses import replace

from ..ir import statements as ir
from ..ir.values import Buffer, Const, Index

_MOST_CELLS = 64


def split_buffers(block: ir.Block) -> ir.Block:
    cells: dict[Buffer, dict[Index, Buffer]] = {}
    for statement in ir.walk(block):
        match statement:
            case ir.Allocate(buffer) if buffer.shape and all(
                isinstance(size, Const) for size in buffer.shape
            ):
                ranges = [range(int(size.low)) for size in buffer.shape]
                if max(math.prod(map(len, ranges)), *map(len, ranges)) <= _MOST_CELLS:
                    indices = (tuple(map(Const, index)) for index in itertools.product(*ranges))
                    cells[buffer] = {index: Buffer(buffer.name, buffer.kind) for index in indices}
            case ir.Load(buffer=buffer, index=index) | ir.Write(buffer, index) if index in cells.get(
                buffer, ()
            ):
                pass
            case _:
                for buffer in (*statement.reads, *statement.writes):
                    cells.pop(buffer, None)

    def split(statement: ir.Statement) -> ir.Block:
        match statement:
            case ir.Allocate(buffer, fill) if buffer in cells:
                return tuple(ir.Allocate(cell, fill) for cell in cells[buffer].values())
            case ir.Load(buffer=buffer, index=index) | ir.Write(buffer, index) if buffer in cells:
                return (replace(statement, buffer=cells[buffer][index], index=()),)
        return (statement,)

    return ir.rewrite(split, block) if cells else block
