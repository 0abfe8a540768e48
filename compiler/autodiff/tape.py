"""Gives a reverse block the forward values that it needs, each computed again or else taped."""

from collections.abc import Set

from ..ir import statements as ir
from ..ir.analysis import free
from ..ir.builder import allocate, building, emit, loops
from ..ir.operations import OPERATIONS
from ..ir.values import Buffer, Expr, Var

_CHEAP = 1  # An operation of at most this cost is repeated rather than taped.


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
