"""Works through a tall matrix times a vector a tile of rows at a time.

Threads can then share the tiles. Where the product only feeds a likelihood, that joins the same loop, so the
reverse sweep finds each tile still in the cache and the matrix is fetched once for a gradient, not twice.
"""

from collections.abc import Mapping
from dataclasses import replace

from ..ir import statements as ir
from ..ir.analysis import defined, is_independent
from ..ir.builder import allocate, building, emit, loop
from ..ir.kernels import groups, stretches
from ..ir.values import Buffer, Const, Expr
from .simplify import simplify

_ROWS = 512
_COLUMNS = 6  # At a time. In the reverse sweep each has a sum, and these must fit in the registers.


def tile_products(block: ir.Block, target: Buffer) -> ir.Block:
    """The sizes of the block's own buffers must be constants."""
    products = [each for each in block if isinstance(each, ir.Primitive) and _is_tall(each)]
    readers = {product: _only_reader(product, block, target) for product in products}

    def change(statement: ir.Statement) -> ir.Block:
        if isinstance(statement, ir.Primitive) and statement in readers:
            return () if readers[statement] else _tiled([statement], _copy(statement.output))
        if joining := [product for product in products if readers[product] is statement]:
            assert isinstance(statement, ir.For)
            return _tiled(joining, statement)
        return (statement,)

    return tuple(new for each in block for new in change(each))


def _is_tall(call: ir.Primitive) -> bool:
    columns, rows = call.output.shape
    is_plain = call.name == "matmul" and not any(call.transposed) and columns == Const(1)
    return is_plain and isinstance(rows, Const) and rows.value >= 2 * _ROWS


def _only_reader(product: ir.Primitive, block: ir.Block, target: Buffer) -> ir.For | None:
    """A loop that takes each row's element, and only adds to the target."""
    output, later = product.output, block[block.index(product) + 1 :]
    match [each for each in later if output in each.all_reads | each.all_writes]:
        case [ir.For(counter) as reader] if counter.count == output.shape[1] and is_independent(reader):
            loads = (each for each in reader.within if isinstance(each, ir.Load) and each.buffer is output)
            if (
                reader.all_writes - defined((reader,)) == {target}
                and all(load.index[1] is counter for load in loads)
                and all(each.all_writes.isdisjoint(product.inputs) for each in later)
            ):
                return reader
    return None


def _copy(output: Buffer) -> ir.For:
    """Once its load is from a tile, this loop fills the output."""
    with building() as block:
        for i in loop(output.shape[1]):
            output[0, i] = output[0, i]
    assert isinstance(block[0], ir.For)
    return block[0]


def _tiled(products: list[ir.Primitive], reader: ir.For) -> ir.Block:
    with building() as result:
        for start, length in stretches(reader.counter.count, _ROWS):
            parts = {product.output: _part(product, start, length) for product in products}
            for i in loop(length):
                emit(*simplify(_reading(reader.body, parts, i), {reader.counter: start + i}))
    return tuple(result)


def _part(product: ir.Primitive, start: Expr, length: Expr) -> Buffer:
    (matrix, vector), part = product.inputs, allocate("tile", float, (_ROWS,), 0)
    for columns in groups(vector.shape[1], _COLUMNS):
        for i in loop(length):
            part.add(sum((matrix[k, start + i] * vector[0, k] for k in columns), Const(0.0)), i)
    return part


def _reading(body: ir.Block, parts: Mapping[Buffer, Buffer], i: Expr) -> ir.Block:
    def redirect(load: ir.Statement) -> ir.Block:
        if isinstance(load, ir.Load) and load.buffer in parts:
            return (replace(load, buffer=parts[load.buffer], index=(i,)),)
        return (load,)

    return ir.rewrite(redirect, body)
