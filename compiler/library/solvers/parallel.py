"""`reduce_sum` and `map_rect`, as plain loops: the native engine finds for itself what threads can share."""

from ...ir import Expr, cell, lift, loop, when
from ...ir.builder import emit
from ...ir.statements import PASSED, Pop, Push
from ...ir.values import Var
from ...types import INT, REAL, VECTOR
from ..arrays import Array, Value, at, require_equal
from ..domains import check_argument
from ..registry import define
from .systems import PACKED_TYPES, Function


def _reduce_sum(f: Function, terms: Array, grainsize: Expr, *shared: Value) -> Expr:
    check_argument(2, grainsize > 0, "the grainsize must be positive", grainsize)
    result, count = cell(0.0, "sum"), terms.shape[0]
    with when(count > 0):
        result.add(at(f(terms, lift(1), count, *shared), ()))
    return result[()]


def _map_rect(f: Function, shared: Array, *jobs: Array) -> Array:
    for each in jobs[1:]:
        require_equal(jobs[0].shape[0], each.shape[0], "its arrays must have an element for each job")
    # The results' sizes are known only inside the loop, so they wait on the stack.
    size, shared = cell(0, "size"), shared.stored()
    for job in loop(jobs[0].shape[0]):
        part = f(shared, *(each.part(job) for each in jobs))
        assert isinstance(part, Array)
        size.add(part.size)
        for index in part.indices():
            emit(Push(PASSED, (part[index],)))
    result = Array.new(VECTOR, size[()])
    for i in loop(result.size, backward=True):
        emit(Pop(PASSED, (element := Var(float),)))
        result[i] = element
    return result


for _name in ("reduce_sum", "reduce_sum_static"):
    define(
        _name,
        "function, array[] T, int, ... -> real",
        _reduce_sum,
        callee=lambda types: ((types[1], INT, INT, *types[3:]), REAL),
    )
define(
    "map_rect",
    "function, vector, array[] vector, data array[,] real, data array[,] int -> vector",
    _map_rect,
    callee=lambda _: ((VECTOR, VECTOR, *PACKED_TYPES), VECTOR),
)
