"""Gives a reverse block the forward values that it needs, each computed again or else taped."""

from collections.abc import Mapping, Set
from functools import partial

from ..ir import statements as ir
from ..ir.analysis import free
from ..ir.builder import allocate, building, cell, convert, emit, loops
from ..ir.cost import operations
from ..ir.operations import OPERATIONS
from ..ir.values import Buffer, Const, Counter, Expr, Var

_CHEAP = 1  # An operation of at most this cost is repeated rather than taped.
_LONG = 2**17  # Operations, from which a loop or its reverse may be worth threads.


def connect(forward: ir.Block, reverse: ir.Block, overwritten: Set[Buffer]) -> tuple[ir.Block, ir.Block]:
    """`overwritten` are the buffers that may have changed, or gone, by the time of the reverse block.

    The reverse block defines the same values again, under the same names.
    """
    needed = set(free(reverse))
    # Among the block's own buffers are some that the sweep has made, such as a count of iterations.
    overwritten = {*overwritten, *(each.buffer for each in forward if isinstance(each, ir.Allocate))}
    missing: set[Expr | Buffer] = set()  # Defined here, and not to be had without taping more.
    repeatable: list[ir.Statement] = []
    taped: list[Expr] = []
    for statement in forward:
        if isinstance(statement, ir.For) or not (
            results := [r for r in statement.defines if isinstance(r, Expr)]
        ):
            continue
        if _is_cheap(statement, overwritten) and missing.isdisjoint(statement.operands):
            repeatable.append(statement)
            continue
        taped += (result for result in results if result in needed)
        missing.update(result for result in results if result not in needed)

    repeated: list[ir.Statement] = []
    for statement in reversed(repeatable):
        if not needed.isdisjoint(statement.defines):
            needed.update(statement.uses)
            repeated.append(statement)
    if not taped:
        return forward, (*repeated[::-1], *reverse)
    return (*forward, ir.Push(ir.TAPE, tuple(taped))), (
        ir.Pop(ir.TAPE, tuple(taped)),
        *repeated[::-1],
        *reverse,
    )


def _is_cheap(statement: ir.Statement, overwritten: Set[Buffer]) -> bool:
    if isinstance(statement, ir.Let):
        return OPERATIONS[statement.result.name].cost <= _CHEAP
    return isinstance(statement, ir.Load) and statement.buffer not in overwritten


def save(buffer: Buffer) -> ir.Block:
    """Code that tapes all of a buffer."""
    with building() as saving:
        for index in loops(buffer.shape):
            emit(ir.Push(ir.TAPE, (buffer[index],)))
    return tuple(saving)


def restore(buffer: Buffer) -> Buffer:
    """A new buffer with what `save` taped."""
    copy = allocate(buffer.name, buffer.kind, buffer.shape)
    for index in loops(buffer.shape, backward=True):
        emit(ir.Pop(ir.TAPE, (element := Var(buffer.kind),)))
        copy[index] = element
    return copy


def in_arrays(block: ir.Block) -> ir.Block:
    """Gives what a long loop tapes a place for each iteration, so that the iterations need no order."""
    outer = [each for each in block if isinstance(each, ir.For)]
    changes: dict[ir.Statement, ir.Block] = {}
    for forward in (each for each in outer if ir.TAPE in each.all_writes and operations((each,)) >= _LONG):
        _, *mirror = pair = [each for each in outer if each.counter is forward.counter]
        if mirror and forward is pair[0] and (places := _places(forward, mirror[0])):
            arrays = {
                value: Buffer("kept", float if value.kind is float else int, tuple(i.count for i in index))
                for value, index in places.items()
            }
            for each in pair:
                changes[each] = ir.rewrite(partial(_off_the_tape, arrays, places), (each,))
            changes[forward] = (*(ir.Allocate(array, None) for array in arrays.values()), *changes[forward])
    return tuple(new for each in block for new in changes.get(each, (each,)))


def _places(forward: ir.For, reverse: ir.For) -> dict[Expr, tuple[Counter, ...]] | None:
    """The counters around each taped value, if they all have constant counts."""
    popped = {each.results for each in reverse.within if isinstance(each, ir.Pop)}
    places = {}
    for push in (each for each in forward.within if ir.TAPE in each.writes or isinstance(each, ir.Call)):
        around = [
            each for each in forward.within if isinstance(each, ir.For | ir.While) and push in each.within
        ]
        index = tuple(
            e.counter for e in around if isinstance(e, ir.For) and isinstance(e.counter.count, Const)
        )
        if not (isinstance(push, ir.Push) and push.values in popped and len(index) == len(around)):
            return None
        places.update(dict.fromkeys(push.values, index))
    return places


def _off_the_tape(
    arrays: Mapping[Expr, Buffer], places: Mapping[Expr, tuple[Counter, ...]], statement: ir.Statement
) -> ir.Block:
    if not (isinstance(statement, ir.Push | ir.Pop) and statement.channel is ir.TAPE):
        return (statement,)
    with building() as moved:
        for value in statement.operands:
            arrays[value][places[value]] = value
        for value in statement.results if isinstance(statement, ir.Pop) else ():
            emit(ir.Load(value, cell(convert(arrays[value][places[value]], value.kind)), ()))
    return tuple(moved)
