"""Values that outlive their block. Those whose size is known only inside it go by way of a stack."""

import math

from ..ir import allocate, loops
from ..ir.builder import emit
from ..ir.statements import PASSED, Pop, Push
from ..ir.values import Index, Kind, Var
from ..library.arrays import Array, Value, at, kind_of
from ..library.compounds import Compound, assembled, leaves
from ..types import Type


class Result:
    """Where several branches may each leave a value. Scalars go in cells, so loops stay independent."""

    def __init__(self, type: Type, name: str) -> None:
        self._type, is_sized = type, any(leaf.rank for leaf in type.leaves)
        self._cells = [] if is_sized else [allocate(name, kind_of(leaf)) for leaf in type.leaves]

    def put(self, value: Value) -> None:
        if not self._cells:
            return send(value)
        for cell, leaf in zip(self._cells, leaves(value), strict=True):
            cell[()] = at(leaf, ())
        return None

    def take(self) -> Value:
        if not self._cells:
            return receive(self._type)
        return assembled(self._type, iter([cell[()] for cell in self._cells]))


def send(value: Value) -> None:
    if isinstance(value, Compound):
        for member in reversed(value.members):
            send(member)
        return None
    if not isinstance(value, Array):
        return emit(Push(PASSED, (value,)))
    for index in loops(value.shape, backward=True):
        send(value[index])
    return emit(Push(PASSED, value.shape))


def receive(type: Type) -> Value:
    """The value that was sent last."""
    if type.is_compound:
        return Compound(type, map(receive, type.parts))
    if not type.rank:
        return _pop(kind_of(type), 1)[0]
    result = Array.new(type, *_pop(int, type.rank, low=0))
    for index in loops(result.shape):
        result[index] = _pop(kind_of(type), 1)[0]
    return result


def _pop(kind: Kind, count: int, low: float = -math.inf) -> Index:
    emit(Pop(PASSED, results := tuple(Var(kind, low=low) for _ in range(count))))
    return results
