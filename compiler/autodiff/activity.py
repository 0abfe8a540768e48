"""Which values and buffers need an adjoint: those on a differentiable path from input to output."""

from collections import defaultdict
from itertools import combinations

from ..ir import statements as ir
from ..ir.analysis import Name, inverted, reachable
from ..ir.linear import Linear
from ..ir.operations import OPERATIONS
from ..ir.values import Buffer, Const, Expr, Index

_MOST_STORES = 32  # They are compared in pairs.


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


def written_once(block: ir.Block) -> set[Buffer]:
    """The arrays that are only stored to, and never twice to one element."""
    depths: dict[Buffer, int] = {}
    places: dict[Buffer, list[Index]] = defaultdict(list)

    def visit(statements: ir.Block, counters: tuple[Expr | None, ...]) -> None:
        for each in statements:
            if isinstance(each, ir.Allocate) and each.buffer.shape:
                depths[each.buffer] = len(counters)
            elif isinstance(each, ir.Store) and each.buffer in depths:
                alone = {term for i in each.index if len(terms := Linear.of(i).terms) == 1 for term in terms}
                places[each.buffer].append(each.index)
                if not alone.issuperset(counters[depths[each.buffer] :]):
                    del depths[each.buffer]
            else:
                for buffer in each.writes:
                    depths.pop(buffer, None)
            repeats = (each.counter,) if isinstance(each, ir.For) else (None,) * isinstance(each, ir.While)
            for inner in each.blocks:
                visit(inner, counters + repeats)

    def differ(a: Index, b: Index) -> bool:
        return any(
            isinstance(i, Const) and isinstance(j, Const) and i != j for i, j in zip(a, b, strict=True)
        )

    visit(block, ())
    few = (buffer for buffer in depths if len(places[buffer]) <= _MOST_STORES)
    return {buffer for buffer in few if all(differ(*pair) for pair in combinations(places[buffer], 2))}
