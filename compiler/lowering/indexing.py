"""Brackets: which elements they select, for reading and for assignment alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bmod.grammar.source import Span

from ..ir import Expr, lift, loop, maximum, require, when
from ..ir.builder import quoted
from ..ir.values import Index
from ..library.arrays import Array, Value
from ..library.compounds import leafwise, settled
from ..types import Type


@dataclass(frozen=True, slots=True)
class Range:
    first: Expr | None
    last: Expr | None


@dataclass(frozen=True, slots=True)
class Selection:
    """Some elements of a container: their own shape, and where each lies in the container."""

    shape: Index
    locate: Callable[..., Index] = lambda *index: index

    def of(self, whole: Array, type: Type) -> Value:
        """The selected elements, as a value of the given type."""

        def of_leaf(type: Type, leaf: Array) -> Value:
            shape = self.shape + leaf.shape[len(whole.shape) :]
            return settled(Array(type, shape, lambda *index: leaf[self.locate(*index)], leaf.cheap))

        return leafwise(of_leaf, type, [whole])

    def select(self, indices: Sequence[Expr | Array | Range], operand: Span, whole: Span) -> Selection:
        """Apply one pair of brackets, with the language's 1-based indices, all checked."""
        axes = [
            _axis(index, size, _subject(operand, number, len(self.shape)), whole)
            for number, (index, size) in enumerate(zip(indices, self.shape, strict=False), 1)
        ]

        def locate(*index: Expr) -> Index:
            remaining = iter(index)
            chosen = [axis if isinstance(axis, Expr) else axis[1](next(remaining)) for axis in axes]
            return self.locate(*chosen, *remaining)

        kept = (axis[0] for axis in axes if not isinstance(axis, Expr))
        return Selection((*kept, *self.shape[len(axes) :]), locate)


def _subject(operand: Span, axis: int, rank: int) -> str:
    return quoted(operand) if rank == 1 else f"dimension {axis} of {quoted(operand)}"


def _axis(
    index: Expr | Array | Range, size: Expr, subject: str, span: Span
) -> Expr | tuple[Expr, Callable[[Expr], Expr]]:
    """The one position chosen, or how many are and a function that gives each."""

    def checked(position: Expr) -> Expr:
        message = f"index {{}} is out of range for {subject}, which goes from 1 to {{}}"
        require((position >= 1) & (position <= size), message, position, size, span=span)
        return position - 1

    if isinstance(index, Expr):
        return checked(index)
    if isinstance(index, Array):
        positions = index.stored()
        for i in loop(positions.size):
            checked(positions[i])
        return positions.size, lambda i: positions[i] - 1
    first = lift(1) if index.first is None else index.first
    last = size if index.last is None else index.last
    if index != Range(None, None):
        with when(first <= last):
            checked(first)
            checked(last)
    return maximum(last - first + 1, 0), lambda i: first - 1 + i
