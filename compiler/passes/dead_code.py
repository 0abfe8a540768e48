"""Removes what no result, check or effect depends on."""

from collections.abc import Iterable

from ..ir import statements as ir
from ..ir.analysis import Name, reachable, sources


def _is_root(statement: ir.Statement) -> bool:
    return isinstance(statement, ir.Check | ir.Effect)


def prune(block: ir.Block, results: Iterable[Name]) -> ir.Block:
    live = reachable(sources(block, _is_root), (*results, ir.WORLD))

    def keep(statement: ir.Statement) -> ir.Block:
        if statement.blocks:
            return (statement,) * any(statement.blocks)
        needed = _is_root(statement) or not live.isdisjoint((*statement.defines, *statement.writes))
        return (statement,) * needed

    return ir.rewrite(keep, block)


def drop_explanations(block: ir.Block, values_too: bool) -> ir.Block:
    """Remove what serves only to word a fault. The unoptimised code is run again for that."""

    def keep(statement: ir.Statement) -> ir.Block:
        match statement:
            case ir.Check(fault=ir.Fault(severity="explain")) | ir.Print(for_fault=True):
                return ()
            case ir.Check(condition, fault) if values_too:
                return (ir.Check(condition, fault),)
        return (statement,)

    return ir.rewrite(keep, block)
