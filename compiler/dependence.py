"""Which variables decide which, in the typed AST, and the part of a program that computes some of them.

A variable counts as a whole and at all times, so the answers err on the side of dependence.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import replace
from typing import Any

from .checking import typed
from .checking.traversal import Node, called_name, operands, parts, walk
from .library import Overload
from .lowering.syntax import jumps
from .types import VOID

Body = tuple[typed.Statement, ...]

_SIZES = {"size", "num_elements", "rows", "cols", "dims"}
_RESHAPINGS = {"to_vector", "to_row_vector", "to_array_1d", "transpose"}


class Dependence:
    def __init__(self, program: typed.Program) -> None:
        self._parameters = {node.symbol for node in program.parameters}
        self._sources: dict[typed.Symbol, set[typed.Symbol]] = defaultdict(set)
        # For each statement, the variables that decide whether and how often it runs.
        self.guards: dict[int, set[typed.Symbol]] = {}
        blocks = program.transformed_data, program.parameters, program.transformed_parameters, program.model
        self._visit(sum(blocks, ()), set())

    def mentions(self, roots: Iterable[Node], but: Iterable[Node] = ()) -> set[typed.Symbol]:
        found, pending, skipped = set(), list(roots), set(map(id, but))
        while pending:
            match node := pending.pop():
                case _ if id(node) in skipped:
                    pass
                case typed.Variable(symbol=symbol):
                    found.add(symbol)
                case typed.LibraryCall(arguments=(typed.Variable(symbol=symbol),)) if called_name(
                    node
                ) in _SIZES and (symbol in self._parameters or symbol.origin.endswith("data")):
                    pass
                case _ if isinstance(node, typed.TargetValue) or called_name(node).endswith("_lp"):
                    found |= self._parameters  # It may read the log density so far.
                case _:
                    pending += parts(node)
        return found

    def behind(
        self, symbols: Iterable[typed.Symbol], fixed: Set[typed.Symbol] = frozenset()
    ) -> set[typed.Symbol]:
        """The variables, and all that decide their values, with the `fixed` ones as constants."""
        found, pending = set(), list(symbols)
        while pending:
            if (symbol := pending.pop()) not in found and symbol not in fixed:
                found.add(symbol)
                pending += self._sources[symbol]
        return found

    def parameters_behind(self, symbols: Iterable[typed.Symbol]) -> set[typed.Symbol]:
        return self.behind(symbols) & self._parameters

    def _visit(self, body: Body, guards: set[typed.Symbol]) -> None:
        for node in body:
            self.guards[id(node)] = guards
            inputs = guards | self.mentions(
                each for each in parts(node) if isinstance(each, typed.Expression)
            )
            if isinstance(node, typed.For | typed.ForEach | typed.While):
                inputs |= self.mentions(_jump_conditions(node.body))
            if symbol := written(node):
                self._sources[symbol] |= inputs
            self._visit(tuple(each for each in parts(node) if isinstance(each, typed.Statement)), inputs)


class Contents:
    """Finds the part of a long body that a slice can come from, without going through the rest."""

    def __init__(self, body: Body) -> None:
        self._body, self._places = body, defaultdict[typed.Symbol | int, set[int]](set)
        for place, statement in enumerate(body):
            for node in (each for each in walk([statement]) if isinstance(each, typed.Statement)):
                self._places[id(node)].add(place)
                if symbol := written(node):
                    self._places[symbol].add(place)

    def around(self, symbols: Iterable[typed.Symbol], statements: Iterable[typed.Statement]) -> Body:
        """The outermost statements that set one of the `symbols`, or hold one of the `statements`."""
        keys: list[typed.Symbol | int] = [*symbols, *map(id, statements)]
        return tuple(self._body[k] for k in sorted({k for key in keys for k in self._places.get(key, ())}))


def sliced(body: Body, symbols: Set[typed.Symbol], instead: Callable[[typed.Statement], Body]) -> Body:
    """The statements that set `symbols`, and what `instead` gives for others, in their loops and branches."""

    def cut(node: typed.Statement) -> Body:
        match node:
            case typed.If(then=then, otherwise=otherwise):
                then, otherwise = (sliced(side, symbols, instead) for side in (then, otherwise))
                return (replace(node, then=then, otherwise=otherwise),) * bool(then or otherwise)
            case typed.Scope(body=inner):
                inner = sliced(inner, symbols, instead)
                return (replace(node, body=inner),) * bool(inner)
            case typed.For(body=inner) | typed.ForEach(body=inner) | typed.While(body=inner):
                inner = sliced(inner, symbols, instead)
                works = any(isinstance(each, typed.CallStatement) or written(each) for each in walk(inner))
                return (replace(node, body=inner),) * works
        return (node,) if isinstance(node, typed.Jump) or written(node) in symbols else instead(node)

    return tuple(kept for node in body for kept in cut(node))


def rewritten(body: Body, change: Callable[[typed.Statement], Body]) -> Body:
    """Replace each statement, inner ones first."""

    def inside(node: typed.Statement) -> typed.Statement:
        names = [name for name in ("body", "then", "otherwise") if hasattr(node, name)]
        blocks: dict[str, Any] = {name: rewritten(getattr(node, name), change) for name in names}
        return replace(node, **blocks) if blocks else node

    return tuple(new for node in body for new in change(inside(node)))


def substituted(node: Any, instead: Mapping[int, typed.Expression]) -> Any:
    """With other expressions in place of some, which are known by their `id`."""
    if id(node) in instead or not instead:
        return instead.get(id(node), node)
    if isinstance(node, tuple):
        return tuple(substituted(each, instead) for each in node)
    if not isinstance(node, typed.Expression | typed.Statement | typed.Truncation | typed.Slice):
        return node
    return replace(node, **{name: substituted(getattr(node, name), instead) for name in node.__match_args__})


def variable_of(place: typed.Expression) -> typed.Symbol | None:
    """The variable under any number of brackets."""
    while isinstance(place, typed.Indexed):
        place = place.operand
    return place.symbol if isinstance(place, typed.Variable) else None


def unwrapped(outcome: typed.Expression) -> typed.Expression:
    """Without a call that keeps the elements in their order."""
    if called_name(outcome) not in _RESHAPINGS:
        return outcome
    inner = operands(outcome)[0]
    return inner if inner.type.rank == 1 or isinstance(inner, typed.Variable) else outcome


def indices(place: typed.Expression) -> Iterator[typed.Expression]:
    while isinstance(place, typed.Indexed):
        yield from operands(place)[1:]
        place = place.operand


def standing_for(build: Callable[[], object], node: typed.Expression) -> typed.LibraryCall:
    """An expression whose value is whatever `build` gives."""
    return typed.LibraryCall(node.span, node.type, Overload("visit", (), str(node.type), build), ())


def calling(build: Callable[[], object], place: typed.Statement) -> typed.Statement:
    """A statement whose IR is whatever `build` emits."""
    return typed.CallStatement(place.span, standing_for(build, typed.Expression(place.span, VOID)))


def written(node: Node) -> typed.Symbol | None:
    if isinstance(node, typed.Declaration | typed.For | typed.ForEach):
        return node.symbol
    return variable_of(node.place) if isinstance(node, typed.Assignment) else None


def _jump_conditions(body: Body) -> Iterator[typed.Expression]:
    return (node.condition for node in walk(body) if isinstance(node, typed.If) and jumps((node,)))
