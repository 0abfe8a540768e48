"""Which values and buffers need an adjoint: those on a differentiable path from input to output."""

from collections import defaultdict

from ..ir import statements as ir
from ..ir.analysis import Name, inverted, reachable
from ..ir.operations import OPERATIONS


def active_names(block: ir.Block, inputs: tuple[Name, ...], outputs: tuple[Name, ...]) -> set[Name]:
    """Reals on the stack of passed values are always taken to be both."""
    sources: dict[Name, list[Name]] = defaultdict(list)
    for statement in ir.walk(block):
        match statement:
            case ir.Let(result) if result.name != "select" and not OPERATIONS[result.name].partials:
                pass
            case ir.Let() | ir.Load() | ir.Write() | ir.Primitive() | ir.Push() | ir.Pop():
                used: tuple[Name, ...] = (*statement.operands, *statement.reads)
                for output in (*statement.defines, *statement.writes):
                    sources[output] += (each for each in used if each.kind is output.kind is float)
    return reachable(sources, (*outputs, ir.PASSED)) & reachable(inverted(sources), (*inputs, ir.PASSED))
