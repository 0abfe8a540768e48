"""What depends on what: between values and buffers, and between the iterations of a loop."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from . import statements as ir
from .linear import Linear
from .values import Buffer, Const, Expr, Index, Op

Name = Expr | Buffer


def defined(block: ir.Block) -> set[Name]:
    return {name for statement in ir.walk(block) for name in statement.defines}


def free(block: ir.Block) -> list[Name]:
    """The values and buffers that a block uses but does not define, with the sizes of those buffers."""
    used = dict.fromkeys(name for statement in ir.walk(block) for name in statement.uses)
    own = defined(block) | {ir.TAPE, ir.PASSED, ir.WORLD}
    return [name for name in used if name not in own and not isinstance(name, Const)]


def with_arguments(names: Iterable[Name]) -> list[Name]:
    """The names, and all that the operations among them are made of."""
    found: dict[Name, None] = {}
    pending = list(names)
    while pending:
        if (name := pending.pop()) not in found:
            found[name] = None
            pending += name.arguments if isinstance(name, Op) else ()
    return list(found)


def reachable[T](edges: Mapping[T, Iterable[T]], roots: Iterable[T]) -> set[T]:
    found, frontier = set(), list(roots)
    while frontier:
        if (name := frontier.pop()) not in found:
            found.add(name)
            frontier.extend(edges.get(name, ()))
    return found


def inverted(edges: Mapping[Name, Iterable[Name]]) -> dict[Name, list[Name]]:
    backward = defaultdict(list)
    for start, ends in edges.items():
        for end in ends:
            backward[end].append(start)
    return backward


def sources(
    block: ir.Block, is_root: Callable[[ir.Statement], bool] = lambda _: False
) -> dict[Name, list[Name]]:
    """For each name, those that decide its value or whether it is written. Roots count as writing `WORLD`."""
    edges: dict[Name, list[Name]] = defaultdict(list)

    def visit(statements: ir.Block, control: tuple[Name, ...]) -> None:
        for statement in statements:
            inputs = (*statement.uses, *control)
            for output in (*statement.defines, *statement.writes, *(ir.WORLD,) * is_root(statement)):
                edges[output] += inputs
            for inner in statement.blocks:
                visit(inner, inputs)

    visit(block, ())
    return edges


def varying_with(block: ir.Block, *arguments: Name) -> set[Name]:
    """The *dynamic* names: those that depend on the parameters, or on an effect. The others are *static*."""
    return reachable(inverted(sources(block)), (*arguments, ir.PASSED, ir.WORLD))


def is_independent(loop: ir.For, draws: bool = False) -> bool:
    """Whether the iterations may run in any order, or all at once.

    They may share an outer buffer if all only read it, if all only add to it, or if each keeps to its
    own elements. With `draws`, it does not matter which of them gets which random numbers.
    """
    own = defined((loop,))
    accesses: dict[Buffer, list[ir.Load | ir.Write]] = defaultdict(list)
    for statement in ir.walk(loop.body):
        if isinstance(statement, ir.Effect | ir.Primitive | ir.Host) and not (
            draws and isinstance(statement, ir.Draw)
        ):
            return False
        if isinstance(statement, ir.Load | ir.Write) and statement.buffer not in own:
            accesses[statement.buffer].append(statement)

    def separates(positions: Index) -> bool:
        form = Linear.of(positions[0])
        moving = [term for term in form.terms if term in own]
        return moving == [loop.counter] and all(Linear.of(other) == form for other in positions[1:])

    return all(
        {type(access) for access in group} in ({ir.Load}, {ir.Accumulate})
        or any(map(separates, zip(*(access.index for access in group), strict=True)))
        for group in accesses.values()
    )
