"""A rough count of the operations that a block takes, for choices that must not depend on a clock."""

import math

from . import statements as ir
from .operations import OPERATIONS
from .values import Buffer, Const, Expr

_UNKNOWN_COUNT = 10  # The guess for a size or a number of rounds that is known only at run time.
_PRIMITIVE_LANES = 4


def operations(block: ir.Block) -> float:
    """An operation in SIMD counts once for all its lanes."""
    return sum(map(_operations, block))


def _operations(statement: ir.Statement) -> float:
    match statement:
        case ir.Let(result):
            return OPERATIONS[result.name].cost
        case ir.For(counter, body, lanes=lanes):
            return math.ceil(_count(counter.count) / lanes) * operations(body)
        case ir.While(body=body):
            return _UNKNOWN_COUNT * operations(body)
        case ir.If(_, then, otherwise):
            return (operations(then) + operations(otherwise)) / 2
        case ir.Primitive(name, output, inputs):
            sizes = [_size(buffer) for buffer in (output, *inputs)]
            # Exact for a product of matrices, and of the right order for a factorisation.
            work = sizes[0] if name == "copy" else math.sqrt(sizes[0] * sizes[1] * sizes[-1])
            return work / _PRIMITIVE_LANES
        case _:
            return 1


def _size(buffer: Buffer) -> float:
    return math.prod(map(_count, buffer.shape))


def _count(value: Expr) -> float:
    if isinstance(value, Const):
        return max(value.value, 0)
    return max(value.high / 2, 1) if value.high < 2**20 else _UNKNOWN_COUNT
