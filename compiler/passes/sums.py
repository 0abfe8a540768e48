"""Adds each term of a sum straight to the target, where the sum has no other use.

Each term can then be hoisted alone, and a loop that made the sum can run its reverse sweep as it goes.
"""

from collections import Counter

from ..ir import statements as ir
from ..ir.builder import building
from ..ir.values import Buffer, Const, Expr, Op


def redirect_sums(block: ir.Block, target: Buffer) -> ir.Block:
    statements = list(ir.walk(block))
    loads = Counter(statement.buffer for statement in statements if isinstance(statement, ir.Load))
    stores = Counter(statement.buffer for statement in statements if isinstance(statement, ir.Store))
    uses = Counter(operand for statement in statements for operand in statement.operands)
    if loads[target]:
        return block

    def visit(body: ir.Block, factors: dict[Buffer, float]) -> ir.Block:
        """`factors` has the cells whose content reaches the target, each with its weight."""
        factors, wanted = dict(factors), dict[Expr, float]()
        own_stores = Counter(statement.buffer for statement in body if isinstance(statement, ir.Store))
        cells = {each.buffer for each in body if isinstance(each, ir.Allocate) and not each.buffer.shape}
        sums = {
            cell
            for cell in cells
            if loads[cell] == 1 and stores[cell] == own_stores[cell] and cell.kind is float
        }
        totals = {each.result for each in body if isinstance(each, ir.Load) and each.buffer in sums}

        def add(value: Expr, factor: float) -> ir.Block:
            with building() as added:
                pending = [(value, factor)]
                while pending:
                    term, weight = pending.pop()
                    if uses[term] == 1 and (parts := _parts(term)):
                        pending += ((part, weight * sign) for part, sign in parts)
                    elif uses[term] == 1 and term in totals:
                        wanted[term] = weight
                    else:
                        target.add(weight * term)
            return tuple(added)

        backwards: list[ir.Block] = []
        for statement in reversed(body):
            new: ir.Block = (statement,)
            match statement:
                case ir.Accumulate(cell, _, value) if cell in factors:
                    new = add(value, factors[cell])
                case ir.Store(cell, _, value) | ir.Allocate(cell, Const() as value) if cell in factors:
                    new = (*new, *add(value, factors.pop(cell)))
                case ir.Load(result, cell) if result in wanted:
                    factors[cell] = wanted[result]
                case _:
                    new = (ir.map_blocks(lambda inner: visit(inner, factors), statement),)
            backwards.append(new)
        return tuple(statement for group in reversed(backwards) for statement in group)

    return visit(block, {target: 1.0})


def _parts(value: Expr) -> list[tuple[Expr, float]]:
    match value:
        case Op("add", (a, b)):
            return [(b, 1), (a, 1)]
        case Op("subtract", (a, b)):
            return [(b, -1), (a, 1)]
        case Op("negative", (a,)):
            return [(a, -1)]
        case Op("multiply", (Const(factor), a)) if (
            0 < abs(factor) <= 1
        ):  # A larger one would magnify rounding.
            return [(a, factor)]
    return []
