"""Values that cannot be had for new rows. That matters only if a result depends on one."""

from collections.abc import Collection

from bmod.grammar.errors import BmodError
from bmod.grammar.source import Span

from ..ir import statements as ir
from ..ir.analysis import Name, inverted, reachable, sources

Refusals = dict[Name, BmodError]


def flows(block: ir.Block) -> dict[Name, list[Name]]:
    """For each name, those that decide it. One random draw does not decide the next."""
    edges = sources(block)
    edges.pop(ir.WORLD, None)
    return edges


def outputs_of(statement: ir.Statement) -> list[Name]:
    return [name for name in (*statement.defines, *statement.all_writes) if name is not ir.WORLD]


def refuse(block: ir.Block, refusals: Refusals, results: Collection[Name], span: Span) -> None:
    """`span` serves for a refusal that has no place of its own."""
    behind = reachable(flows(block), results)
    errors = [error for name, error in refusals.items() if name in behind]
    for error in sorted(errors, key=lambda error: error.span is None):
        raise type(error)(error.message, error.span or span, error.hint)


def without(blocks: list[ir.Block], names: Collection[Name]) -> list[ir.Block]:
    """Without all that depends on the names, the checks included."""
    lost = reachable(inverted(flows(sum(blocks, ()))), names)

    def keep(statement: ir.Statement) -> ir.Block:
        return (statement,) * lost.isdisjoint((*statement.uses, *statement.defines))

    return [ir.rewrite(keep, block) for block in blocks]
