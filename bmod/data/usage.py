"""Which integer data of a program select from groups, and which sizes count those groups."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from bmod.compiler.checking import typed
from bmod.compiler.checking.typed import Declaration, Expression, Symbol

# A size that is a plain variable is known by its symbol, so that all the axes that it sizes are one.
# Any other is known by its variable and axis.
Size = Hashable

_NODES = (typed.Expression, typed.Statement, typed.Slice, typed.Program)


@dataclass
class Grouping:
    """Index variables that share their sizes, such as the home and the away team."""

    indices: list[Symbol]
    sizes: dict[Size, Expression] = field(default_factory=dict)


class Usage:
    def __init__(self, program: typed.Program) -> None:
        nodes = list(_walk(program))
        self.declarations = {node.symbol: node for node in nodes if isinstance(node, Declaration)}
        self.ordered = {  # Their order matters, so it must not come from sorting labels.
            _root(node.arguments[0])
            for node in nodes
            if isinstance(node, typed.LibraryCall) and node.overload.name.startswith("ordered_")
        }
        in_sizes = {
            part.symbol
            for node in self.declarations.values()
            for part in _walk(node.sizes)
            if isinstance(part, typed.Variable)
        }
        counted: dict[Symbol, dict[Size, Expression]] = {
            node.symbol: {} for node in program.data if node.symbol.type.is_int and node.symbol.type.rank
        }
        for symbol, sizes in counted.items():
            lower, upper = map(self.declarations[symbol].bounds.get, ("lower", "upper"))
            from_one = lower is None or (isinstance(lower, typed.Number) and lower.value == 1)
            if from_one and isinstance(upper, typed.Variable) and upper.symbol in in_sizes:
                sizes[upper.symbol] = upper
        uses = [node.symbol for node in nodes if isinstance(node, typed.Variable)]
        as_index = []
        for index, variable, axis in _subscripts(nodes):
            if index in counted and variable in self.declarations:
                counted[index][self.sizes(variable)[axis]] = self.declarations[variable].sizes[axis]
                as_index.append(index)
        # Their values mean nothing but which element they select.
        self.pure_indices = {index for index in set(as_index) if as_index.count(index) == uses.count(index)}
        self.groupings = _joined([Grouping([symbol], sizes) for symbol, sizes in counted.items() if sizes])

    def sizes(self, symbol: Symbol) -> list[Size]:
        return [
            size.symbol if isinstance(size, typed.Variable) else (symbol, axis)
            for axis, size in enumerate(self.declarations[symbol].sizes)
        ]


def _joined(groupings: list[Grouping]) -> list[Grouping]:
    done: list[Grouping] = []
    for grouping in groupings:
        for other in [each for each in done if each.sizes.keys() & grouping.sizes.keys()]:
            done.remove(other)
            grouping = Grouping(other.indices + grouping.indices, other.sizes | grouping.sizes)
        done.append(grouping)
    return done


def _subscripts(nodes: list[Any]) -> Iterator[tuple[Symbol | None, Symbol | None, int]]:
    """For each `variable[..., index[n], ...]`: the index, the variable and the axis."""
    for node in nodes:
        if isinstance(node, typed.Indexed) and (first := _axes_dropped(node.operand)) is not None:
            for axis, index in enumerate(node.indices, first):
                yield _root(index), _root(node), axis


def _axes_dropped(node: Expression) -> int | None:
    """How many of its variable's axes are gone in `a[i][j]`. None for any other kind of expression."""
    count = 0
    while isinstance(node, typed.Indexed):
        if any(isinstance(index, typed.Slice) or index.type.rank for index in node.indices):
            return None
        count, node = count + len(node.indices), node.operand
    return count if isinstance(node, typed.Variable) else None


def _root(node: Expression | typed.Slice) -> Symbol | None:
    while isinstance(node, typed.Indexed):
        node = node.operand
    return node.symbol if isinstance(node, typed.Variable) else None


def _walk(root: object) -> Iterator[Any]:
    """Every node, in the order of the text, without the bodies of functions."""
    stack = [root]
    while stack:
        node = stack.pop()
        if isinstance(node, _NODES):
            yield node
            stack.extend(getattr(node, each.name) for each in reversed(fields(node)))
        elif isinstance(node, tuple):
            stack.extend(reversed(node))
        elif isinstance(node, Mapping):
            stack.extend(node.values())
