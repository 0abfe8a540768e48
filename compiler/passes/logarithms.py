"""Takes one logarithm of a product for a sum of logarithms, in SIMD loops.

The factors are brought between 1 and 2, so a block of them cannot overflow, and each multiplication
costs the sum no more than one rounding of 1.
"""

import math
from collections import Counter

from ..ir import statements as ir
from ..ir.builder import building, cell, emit, loop, minimum, when
from ..ir.operations import log, select
from ..ir.ranges import is_in_unit_interval
from ..ir.values import Buffer, Const, Expr, Op, apply
from .simplify import simplify

_BLOCK = 512
_FEWEST_ROWS = 32
_LARGEST_FACTOR = 16  # It multiplies the product's rounding error too.


def multiply_logarithms(block: ir.Block, target: Buffer) -> ir.Block:
    def change(statement: ir.Statement) -> ir.Block:
        if (
            isinstance(statement, ir.For)
            and statement.lanes > 1
            and statement.counter.count.high >= _FEWEST_ROWS
        ):
            return _blocked(statement, target) or (statement,)
        return (statement,)

    return block if any(target in each.all_reads for each in block) else ir.rewrite(change, block)


def _scaled_logarithm(value: Expr, uses: Counter[Expr]) -> tuple[float, Op] | None:
    match value if uses[value] == 1 else None:
        case Op("log" | "log1p") as logarithm:
            return 1.0, logarithm
        case Op("negative", (inner,)) if found := _scaled_logarithm(inner, uses):
            return -found[0], found[1]
        case Op("multiply", (Const(k), inner)) if abs(k) <= _LARGEST_FACTOR and (
            found := _scaled_logarithm(inner, uses)
        ):
            return k * found[0], found[1]
    return None


def _blocked(old: ir.For, target: Buffer) -> ir.Block | None:
    uses = Counter(operand for each in old.within for operand in each.operands)
    terms: dict[ir.Statement, tuple[float, Op]] = {
        each: found
        for each in old.body
        if isinstance(each, ir.Accumulate)
        and each.buffer is target
        and (found := _scaled_logarithm(each.value, uses))
    }
    if not terms:
        return None
    count = old.counter.count
    with building() as result:
        # Blocks are whole chunks of lanes, in the old order, so the tape is laid out as before.
        for block in loop(apply("quotient", count + (_BLOCK - 1), _BLOCK), backward=old.backward):
            cells = {each: (cell(1.0, "product"), cell(0, "exponent")) for each in terms}
            with building() as body:
                for each in old.body:
                    if each in terms:
                        _multiply(*terms[each], *cells[each], target)
                    else:
                        emit(each)
            for i in loop(minimum(count - _BLOCK * block, _BLOCK), backward=old.backward, lanes=old.lanes):
                emit(*simplify(tuple(body), {old.counter: _BLOCK * block + i}))
            for each, (product, exponent) in cells.items():
                target.add(terms[each][0] * (log(product[()]) + exponent[()] * math.log(2)))
    return tuple(result)


def _multiply(factor: float, logarithm: Op, product: Buffer, exponent: Buffer, target: Buffer) -> None:
    (x,) = logarithm.arguments
    if logarithm.name == "log1p" and is_in_unit_interval(x):
        return emit(ir.Multiply(product, (), 1 + x))
    x = 1 + x if logarithm.name == "log1p" else x
    is_normal = (x >= 2.0**-1022) & (x < math.inf)
    bits = apply("bits", select(is_normal, x, 1.0))
    exponent.add(apply("shift_right", bits, 52) - 1023)
    emit(ir.Multiply(product, (), apply("from_bits", apply("bit_and", bits, 2**52 - 1) + (1023 << 52))))
    with when(~is_normal):
        target.add(factor * apply("rare_log", x))
    return None
