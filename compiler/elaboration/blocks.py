"""Which of Stan's blocks each statement goes to, and in what order."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bmod.grammar import ast
from bmod.grammar.errors import CompileError

from ..types import Type
from .trees import (
    Body,
    Imputation,
    assigned,
    braced,
    declaration,
    introduced,
    is_effect,
    is_random,
    names,
    rewrite_body,
    walk,
)
from .values import Axes, Value, variable

LONGEST_SAVED = 50


@dataclass(frozen=True)
class Quantity:
    name: ast.Name
    node: ast.Type
    type: Type
    axes: Axes
    is_wanted: bool = False  # In the output, however long it is.
    is_hidden: bool = False

    @property
    def value(self) -> Value:
        return variable(self.name.span, self.name.text, self.type, self.axes)

    @property
    def is_constrained(self) -> bool:
        return bool(self.node.bounds) or self.node.base != self.type.base

    @property
    def is_long(self) -> bool:
        return any(not axis.rows and (axis.length or 0) > LONGEST_SAVED for axis in self.axes)


@dataclass(frozen=True, eq=False)
class _Piece:
    position: int
    body: Body
    reads: frozenset[str]
    writes: frozenset[str]
    has_effects: bool


class Layout:
    def __init__(
        self,
        steps: Sequence[Body],
        derived: Mapping[str, Quantity],
        parameters: Mapping[str, Quantity],
        data: set[str],
        used: set[str],
    ) -> None:
        """`used` has the names that the user reads somewhere, even if their definitions took their place."""
        self._derived = derived
        # A step may both add to the density and assign what is saved, so each has a piece for either purpose.
        self._model = [self._piece(k, for_model(step)) for k, step in enumerate(steps)]
        self._generated = [self._piece(k, for_generating(step)) for k, step in enumerate(steps)]
        self._effects = [piece for piece in self._model if piece.has_effects]
        in_model = _written(self._needed(self._model, self._effects))
        used = used | {name for piece in self._generated + self._model for name in piece.reads - piece.writes}

        def is_fixed(piece: _Piece) -> bool:
            return bool(piece.writes & used) and (not is_random(*piece.body) or bool(piece.writes & in_model))

        self.fixed = self._settled(set(derived), data, is_fixed)
        sized = {name for name, each in derived.items() if _sizes(each) <= data | self.fixed}
        for name in derived.keys() - sized - used - _written(self._effects):
            hint = f"declare it, as in 'vector[10] {name} = ...'"
            raise CompileError(
                f"the size of '{name}' cannot be told from its definition", derived[name].name.span, hint
            )
        # Only a transformed parameter's constraint rejects a point, and what it is made of must be one too.
        constrained = {name for name, each in derived.items() if each.is_constrained and not each.type.is_int}
        checked = _written(self._needed(self._model, [p for p in self._model if p.writes & constrained]))
        self.saved = {
            name
            for name in sized - self.fixed
            if name in checked
            or (
                not (each := derived[name]).is_hidden
                and (each.is_wanted or not each.is_long or name not in used | _written(self._effects))
            )
        }
        candidates = {name for name in self.saved & (in_model | checked) if not derived[name].type.is_int}
        self.transformed = self._settled(
            candidates, data | self.fixed | set(parameters), lambda p: not is_random(*p.body)
        )

    def blocks(self) -> dict[str, Body]:
        earlier = self.fixed | self.transformed
        generated = self._ordered(
            self._generated, [p for p in self._generated if p.writes & (self.saved - earlier)], earlier
        )
        # What is saved is declared at the top level, and what only serves to compute it inside braces.
        split = next((k for k, piece in enumerate(generated) if piece.writes - self.saved), len(generated))
        quantities = self._declaring(generated[:split], set(), is_local=False)
        if rest := generated[split:]:
            outer = _written(rest) & self.saved - _written(generated[:split])
            quantities += [self._declared(name, [], False)[0] for name in self._derived if name in outer]
            inner = self._declaring(rest, outer | _written(generated[:split]), is_local=True)
            quantities.append(braced(rest[0].body[0].span, inner))
        return {
            "transformed data": self._block_of(self.fixed, set()),
            "transformed parameters": self._block_of(self.transformed, self.fixed),
            "model": self._declaring(
                self._ordered(self._model, self._effects, earlier), set(), is_local=True
            ),
            "generated quantities": quantities,
        }

    def _block_of(self, members: set[str], earlier: set[str]) -> Body:
        pieces = self._ordered(
            self._model, [piece for piece in self._model if piece.writes & members], earlier
        )
        return self._declaring(pieces, set(), is_local=False)

    def _piece(self, position: int, body: Body) -> _Piece:
        writes = frozenset(name.text for name in assigned(*body) if name.text in self._derived)
        reads = frozenset(
            names(*body) - introduced(*body) | names(*(self._derived[name].node for name in writes))
        )
        return _Piece(position, body, reads, writes, any(map(is_effect, walk(*body))))

    def _settled(self, names: set[str], given: set[str], allows: Callable[[_Piece], bool]) -> set[str]:
        """The most of `names` that can be computed once, ahead of the model, from `given` and each other."""
        names = names & _written(self._model)
        for name in list(names):
            first, *_, last = [piece.position for piece in self._model if name in piece.writes] * 2
            if any(
                name in p.reads - p.writes for p in (*self._model[first:last], *self._generated[first:last])
            ):
                names.remove(name)  # Its value matters between two assignments.
        while unfit := {
            name
            for piece in self._model
            if piece.has_effects or not allows(piece) or piece.reads - given - names
            for name in piece.writes & names
        }:
            names -= unfit
        return names

    def _needed(
        self, pieces: Sequence[_Piece], roots: Iterable[_Piece], earlier: Iterable[str] = ()
    ) -> list[_Piece]:
        needed, known = set(roots), set(earlier)
        while True:
            reads = {name for piece in needed for name in piece.reads} - known
            if not (more := {piece for piece in pieces if piece.writes & reads} - needed):
                return [piece for piece in pieces if piece in needed]
            needed |= more

    def _ordered(self, pieces: Sequence[_Piece], roots: Iterable[_Piece], earlier: set[str]) -> list[_Piece]:
        """As written, except that a definition moves up to its first use."""
        needed, seen, order = self._needed(pieces, roots, earlier), set[_Piece](), list[_Piece]()

        def visit(piece: _Piece) -> None:
            if piece in seen:
                return
            seen.add(piece)
            for other in needed:
                for name in piece.reads & other.reads:
                    first = min(
                        (each.position for each in needed if name in each.writes), default=len(pieces)
                    )
                    is_between = (
                        first <= other.position < piece.position and name in piece.writes | other.writes
                    )
                    if is_between or (name in other.writes and piece.position < first):
                        visit(other)
            order.append(piece)

        for piece in needed:
            visit(piece)
        return order

    def _declaring(self, pieces: Iterable[_Piece], declared: set[str], is_local: bool) -> Body:
        body: Body = []
        for piece in pieces:
            lines = piece.body
            for name in sorted(piece.writes - declared, reverse=True):
                lines = self._declared(name, lines, is_local)
            body += lines
            declared = declared | piece.writes
        return body

    def _declared(self, name: str, then: Body, is_local: bool) -> Body:
        quantity = self._derived[name]
        node = quantity.node
        if is_local:
            sizes = tuple(axis.size for axis in quantity.axes[quantity.type.dims :])
            node = replace(node, base=quantity.type.base, bounds=(), sizes=sizes)
        return declaration(node, quantity.name, then)


def _written(pieces: Iterable[_Piece]) -> set[str]:
    return {name for piece in pieces for name in piece.writes}


def _sizes(quantity: Quantity) -> set[str]:
    return names(*(axis.size for axis in quantity.axes))


def for_model(body: Body) -> Body:
    return rewrite_body(body, lambda node: [] if isinstance(node, Imputation) else None)


def for_generating(body: Body) -> Body:
    """Only what assigns, or steers the assigning."""

    def change(node: ast.Node) -> Any:
        if isinstance(node, Imputation):
            return list(node.body) if assigned(node) else []
        if not isinstance(node, ast.Statement):
            return node
        return (
            None
            if any(isinstance(e, ast.Assignment | ast.Declaration | ast.Jump) for e in walk(node))
            else []
        )

    return rewrite_body(body, change)
