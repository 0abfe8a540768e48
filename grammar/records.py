"""Frozen data classes that are quick to define and to make, for the many kinds of node in our trees.

A frozen `dataclass` compiles six methods for each class, which for these trees is a twentieth of a short run.
Here the type checker alone keeps the fields from changing.
"""

from dataclasses import dataclass, field, fields
from typing import Any, dataclass_transform


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record[T](cls: type[T]) -> type[T]:
    """Instances are equal only to themselves, unless the class is `Structural`."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # Otherwise `dataclass` writes one, slowly.
    return dataclass(cls, eq=False, repr=False)


class Structural:
    """Compares and prints a record by its fields."""

    def _compared(self: Any) -> tuple[object, ...]:
        return type(self), *(getattr(self, each.name) for each in fields(self) if each.compare)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Structural) and self._compared() == other._compared()

    def __hash__(self) -> int:
        return hash(self._compared())

    def __repr__(self: Any) -> str:
        shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
        return f"{type(self).__name__}({', '.join(shown)})"
