"""A rough count of the operations that a block takes, for choices that must not depend on a clock."""

import math
from collections.abc import Mapping

from . import statements as ir
from .linear import Linear
from .operations import OPERATIONS
from .values import Const, Counter, Expr, Op

_UNKNOWN_COUNT = 10  # The guess for a size or a number of rounds that is known only at run time.
_PRIMITIVE_LANES = 4
_WORTH_OPTIMISING = (
    350_000  # Operations, on which the optimiser saves the time that it spends on a statement.
)


def runs_to_repay_optimising(block: ir.Block, known: Mapping[Expr, Expr]) -> float:
    return _WORTH_OPTIMISING * sum(len(each.within) for each in block) / max(operations(block, known), 1)


def operations(block: ir.Block, known: Mapping[Expr, Expr] | None = None) -> float:
    """An operation in SIMD counts once for all its lanes. `known` has constants for some sizes."""

    def count(value: Expr) -> float:
        form = Linear.of(value)
        if known and known.keys() >= form.terms.keys():
            return max(form.constant + sum(k * known[term].low for term, k in form.terms.items()), 0)
        if isinstance(value, Const):
            return max(value.value, 0)
        if (
            value.high < 2**31
            and not any(isinstance(term, Counter) for term in form.terms)
            and isinstance(value, Op)
        ):
            return max(value.high, 0)  # Such as the length of a block, which all but the last one reach.
        return max(value.high / 2, 1) if value.high < 2**20 else _UNKNOWN_COUNT

    def cost(statement: ir.Statement) -> float:
        match statement:
            case ir.Let(result):
                return OPERATIONS[result.name].cost
            case ir.For(counter, body, lanes=lanes):
                return math.ceil(count(counter.count) / lanes) * operations(body, known)
            case ir.While(body=body):
                return _UNKNOWN_COUNT * operations(body, known)
            case ir.If(_, then, otherwise):
                return (operations(then, known) + operations(otherwise, known)) / 2
            case ir.Primitive(name, output, inputs):
                sizes = [math.prod(map(count, buffer.shape)) for buffer in (output, *inputs)]
                # Exact for a product of matrices, and of the right order for a factorisation.
                work = sizes[0] if name == "copy" else math.sqrt(sizes[0] * sizes[1] * sizes[-1])
                return work / _PRIMITIVE_LANES
        return 1

    return sum(map(cost, block))
