"""Joins a tall matrix times a vector to the likelihood that it feeds, a tile of rows at a time.

The reverse sweep then finds each tile still in the cache, so a gradient fetches the matrix once, not twice.
"""

from collections.abc import Mapping
from dataclasses import replace

from ..ir import statements as ir
from ..ir.analysis import defined, is_independent
from ..ir.builder import allocate, building, emit, loop
from ..ir.matrix_loops import groups, stretches
from ..ir.values import Buffer, Const, Expr
from .simplify import simplify

_ROWS = 512
_LONG_ROWS = 4096  # Long runs are fetched faster, where no tile would be found in the second cache again.
_WIDE = 128  # Columns, of which a tile fills that cache.
_FEWEST_TILES = 8
_COLUMNS = 6  # At a time. In the reverse sweep each has a sum, and these must fit in the registers.


def tile_products(block: ir.Block, target: Buffer) -> ir.Block:
    """The sizes of the block's own buffers must be constants."""
    tall = (each for each in block if isinstance(each, ir.Primitive) and _is_tall(each))
    readers = {product: reader for product in tall if (reader := _only_reader(product, block, target))}

    def change(statement: ir.Statement) -> ir.Block:
        if joining := [product for product, reader in readers.items() if reader is statement]:
            return _tiled(joining, readers[joining[0]])
        return () if statement in readers else (statement,)

    return tuple(new for each in block for new in change(each))


def _tile(call: ir.Primitive) -> int:
    return _ROWS if call.inputs[-1].shape[1].high <= _WIDE else _LONG_ROWS


def _is_tall(call: ir.Primitive) -> bool:
    columns, rows = call.output.shape
    is_plain = call.name == "matmul" and not any(call.transposed) and columns == Const(1)
    return is_plain and isinstance(rows, Const) and rows.value >= _FEWEST_TILES * _tile(call)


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


def _tiled(products: list[ir.Primitive], reader: ir.For) -> ir.Block:
    with building() as result:
        for start, length in stretches(reader.counter.count, max(map(_tile, products))):
            parts = {product.output: _part(product, start, length) for product in products}
            for i in loop(length):
                emit(*simplify(_reading(reader.body, parts, i), {reader.counter: start + i}))
    return tuple(result)


def _part(product: ir.Primitive, start: Expr, length: Expr) -> Buffer:
    (matrix, vector), part = product.inputs, allocate("tile", float, (int(length.high),), 0)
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
