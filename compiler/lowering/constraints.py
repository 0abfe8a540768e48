"""A declaration's constraint, applied to a whole variable."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import mul

from bmod.grammar.leaves import subscripted

from ..checking import typed
from ..ir import Expr, check, lift, loop, loops, require
from ..ir.values import Index
from ..library.arrays import (
    Array,
    Value,
    at,
    flatten,
    in_memory,
    indices_of,
    product,
    shape_of,
    vector,
)
from ..library.bounds import Bounds
from ..library.special import is_finite
from ..library.structures import STRUCTURES, Structure
from . import expressions
from .scope import Scope


@dataclass(frozen=True)
class Constraint:
    node: typed.Declaration
    shape: Index
    strides: Index = ()  # Among the unconstrained values, of the axes that it shares with other leaves.

    @property
    def structure(self) -> Structure | None:
        return STRUCTURES[self.node.structure] if self.node.structure else None

    @property
    def outer(self) -> Index:
        return self.shape[: self.node.symbol.type.dims]

    @property
    def inner(self) -> Index:
        return self.shape[len(self.outer) :]

    def free_shape(self) -> Index:
        """The axes of its unconstrained values, the last fastest."""
        if self.structure:
            return (*self.outer, self.structure.free_size(*self.inner))
        return in_memory(self.node.symbol.type, self.shape)

    def free_size(self) -> Expr:
        return product(self.free_shape())

    def position(self, index: Index, shape: Index) -> Expr:
        """How far from its first unconstrained value is the one at an index of `free_shape()`."""
        assert bool(self.strides) == self.node.symbol.is_interleaved, "use `laid_out_parameters`"
        shared = len(self.strides)
        return sum(
            map(mul, index[:shared], self.strides, strict=True), flatten(index[shared:], shape[shared:])
        )

    def constrain(self, free: Callable[[Expr], Expr], scope: Scope) -> Value:
        """The variable, from its unconstrained values."""
        symbol, structure, shape = self.node.symbol, self.structure, self.free_shape()
        result = view = Array(
            symbol.type, self.shape, lambda *at: free(self.position(in_memory(symbol.type, at), shape)), True
        )
        if structure:
            result, size = Array.new(symbol.type, *self.shape, name=symbol.name), shape[-1]
            for outer in loops(self.outer):
                start = self.position((*outer, lift(0)), shape)
                own = vector(size, lambda i: free(start + i), cheap=True)  # noqa: B023
                part = structure.constrain(own, scope.jacobian, *self.inner)
                for index in part.indices():
                    result[*outer, *index] = part[index]
        elif self.node.bounds:
            bounds, result = self._bounds(scope), Array.new(symbol.type, *self.shape, name=symbol.name)
            for index in view.indices():
                result[index] = bounds(index).constrain(view[index], scope.jacobian, symbol.name)
        return result if self.shape else result[()]

    def unconstrain(self, value: Array, write: Callable[[Expr, Expr], None], scope: Scope) -> None:
        def keep(position: Expr, free: Expr) -> None:
            name = self.node.symbol.name
            check(is_finite(free), f"'{name}' must be finite, and not on the edge of its constraint")
            write(position, free)

        self.validate(value, scope)
        if structure := self.structure:
            for outer, part in value.parts(len(self.inner)):
                free = structure.unconstrain(part)
                for i in loop(free.size):
                    keep(self.position((*outer, i), (*self.outer, free.size)), free[i])
            return
        bounds = self._bounds(scope)
        for index in value.indices():
            position = self.position(in_memory(value.type, index), self.free_shape())
            keep(position, bounds(index).unconstrain(value[index]))

    def validate(self, value: Value, scope: Scope) -> None:
        if self.structure and isinstance(value, Array):
            for outer, part in value.parts(len(self.inner)):
                self.structure.validate(part, self._subject(outer), *(i + 1 for i in outer))
        elif self.node.bounds:
            bounds = self._bounds(scope)
            for index in indices_of(value):
                bounds(index).validate(at(value, index), self._subject(index), *(i + 1 for i in index))

    def _subject(self, index: Index) -> str:
        return f"'{subscripted(self.node.symbol.name, ['{}'] * len(index))}'"

    def _bounds(self, scope: Scope) -> Callable[[Index], Bounds]:
        values = {word: expressions.evaluate(node, scope) for word, node in self.node.bounds.items()}
        for word, value in values.items():
            for size, own in zip(shape_of(value)[::-1], self.shape[::-1], strict=False):
                message = f"'{self.node.symbol.name}' has size {{}}, but its {word} has size {{}}"
                require(size.eq(own), message, own, size, span=self.node.bounds[word].span)
        return lambda index: Bounds(
            **{word: at(value, index[len(index) - len(shape_of(value)) :]) for word, value in values.items()}
        )
