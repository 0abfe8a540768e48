"""Values that outlive their block, by way of a stack: those whose size is known only inside it."""

import math

from ..ir import loops
from ..ir.builder import emit
from ..ir.statements import PASSED, Pop, Push
from ..ir.values import Index, Kind, Var
from ..library.arrays import Array, Value, kind_of
from ..library.compounds import Compound
from ..types import Type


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
