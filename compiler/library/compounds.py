"""Tuples and complex numbers, as the plain values that they are made of. The IR knows nothing of them.

An array of tuples is a tuple of arrays, and a complex matrix is two real ones.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn

from ..ir import Const, Expr, convert, lift
from ..types import Type
from .arrays import Array, Value, kind_of, shape_of, stored

ZERO = Const(0.0)


class Compound(Array):
    """A value of a compound type. It has a shape, if only an empty one, but its leaves have the elements."""

    members: tuple[Value, ...]  # Of the types `type.parts`.

    def __init__(self, type: Type, members: Iterable[Value]) -> None:
        object.__setattr__(self, "members", members := tuple(members))
        cheap = all(member.cheap for member in members if isinstance(member, Array))
        super().__init__(type, shape_of(members[0])[: type.rank], _no_element, cheap)

    def copy(self, name: str = "temporary") -> Compound:
        return Compound(
            self.type, (each.copy(name) if isinstance(each, Array) else each for each in self.members)
        )

    def stored(self) -> Compound:
        return Compound(self.type, map(stored, self.members))


def _no_element(*index: Expr) -> NoReturn:
    raise TypeError("a compound has no elements of its own")


def _zero(*index: Expr) -> Expr:
    return ZERO


def is_zero(value: Value) -> bool:
    """Whether it is surely all zero, as the imaginary part of a promoted real is."""
    return value.element is _zero if isinstance(value, Array) else value == ZERO


def zero_like(value: Value) -> Value:
    return Array(value.type.as_real(), value.shape, _zero, cheap=True) if isinstance(value, Array) else ZERO


def settled(value: Value) -> Value:
    """A plain array with no axes as its one element."""
    return value[()] if type(value) is Array and not value.shape else value


def as_type(value: Value | float | tuple[Any, ...], type: Type) -> Value:
    """A value as one of a type that its own promotes to. A Python tuple has the parts of a compound."""
    if isinstance(value, Compound | tuple):
        return Compound(
            type,
            map(as_type, value.members if isinstance(value, Compound) else value, type.parts, strict=True),
        )
    if type.is_complex:
        return Compound(type, (real := as_type(value, type.real_part()), zero_like(real)))
    return value.retyped(type) if isinstance(value, Array) else convert(lift(value), kind_of(type))


def leaves(value: Value) -> list[Value]:
    if not isinstance(value, Compound):
        return [value]
    return [leaf for member in value.members for leaf in leaves(member)]


def assembled(type: Type, values: Iterator[Value]) -> Value:
    """A value of the type, from as many of `values` as it has leaves."""
    return Compound(type, [assembled(part, values) for part in type.parts]) if type.parts else next(values)


def leafwise(build: Callable[..., Value], type: Type, arguments: Sequence[Value]) -> Value:
    """A result of `type`: `build` gets the type of each leaf, and that leaf of each compound argument."""
    if not type.is_compound:
        return build(type, *arguments)
    return Compound(
        type,
        (
            leafwise(
                build, part, [each.members[k] if isinstance(each, Compound) else each for each in arguments]
            )
            for k, part in enumerate(type.parts)
        ),
    )
