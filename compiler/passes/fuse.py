"""Joins the loops that pass values through a buffer, so that the buffer shrinks to one iteration's share."""

from dataclasses import replace

from ..ir import statements as ir
from ..ir.analysis import is_independent
from ..ir.linear import Linear
from ..ir.values import Buffer, Counter, Expr
from .simplify import simplify


def fuse(block: ir.Block) -> ir.Block:
    """Outer loops first, since joining those brings their inner loops together."""
    fused = block
    for buffer in [
        each.buffer for each in reversed(block) if isinstance(each, ir.Allocate) and each.buffer.shape
    ]:
        fused = _contract(fused, buffer) or fused
    return tuple(ir.map_blocks(fuse, statement) for statement in fused)


def _contract(block: ir.Block, buffer: Buffer) -> ir.Block | None:
    allocation, *users = (each for each in block if buffer in each.all_reads or buffer in each.all_writes)
    loops = [each for each in users if isinstance(each, ir.For)]
    if not users or len(loops) < len(users) or not isinstance(allocation, ir.Allocate):
        return None
    axis = _own_axis(loops, buffer)
    if axis is None or (len(loops) > 1 and not _can_join(loops, block)):
        return None

    local = Buffer(buffer.name, buffer.kind, buffer.shape[:axis] + buffer.shape[axis + 1 :])
    counter = loops[-1].counter

    def localise(statement: ir.Statement) -> ir.Block:
        if isinstance(statement, ir.Load | ir.Write) and statement.buffer is buffer:
            return (
                replace(statement, buffer=local, index=statement.index[:axis] + statement.index[axis + 1 :]),
            )
        return (statement,)

    body = tuple(each for loop in loops for each in ir.rewrite(localise, loop.body))
    renamed = simplify(
        (ir.Allocate(local, allocation.fill), *body), {loop.counter: counter for loop in loops}
    )
    joined = replace(loops[-1], body=renamed)
    if len(loops) > 1 and not is_independent(joined):
        return None
    return tuple(
        joined if each is loops[-1] else each for each in block if each not in (allocation, *loops[:-1])
    )


def _own_axis(loops: list[ir.For], buffer: Buffer) -> int | None:
    """An axis along which iteration i of every loop keeps to position i, plus the same constant."""

    def offset(index: Expr, counter: Counter) -> int | None:
        form = Linear.of(index)
        return form.constant if form.terms == {counter: 1} else None

    uses = [(loop, each) for loop in loops for each in loop.within if buffer in (*each.reads, *each.writes)]
    for axis in range(len(buffer.shape)):
        offsets = {
            offset(each.index[axis], loop.counter) if isinstance(each, ir.Load | ir.Write) else None
            for loop, each in uses
        }
        if len(offsets) == 1 and None not in offsets:
            return axis
    return None


def _can_join(loops: list[ir.For], block: ir.Block) -> bool:
    """Whether all can move down to the last, and none would lose its SIMD to another's inner loops."""
    if len({(loop.counter.count, _depth(loop)) for loop in loops}) > 1 or not all(map(is_independent, loops)):
        return False
    moving: list[ir.Statement] = []
    for statement in block[block.index(loops[0]) : block.index(loops[-1]) + 1]:
        if any(_has_fatal_check(each) for each in moving):
            return False
        if statement in loops:
            moving.append(statement)
        elif not all(_commute(statement, each) for each in moving):
            return False
    return True


def _depth(statement: ir.Statement) -> int:
    inner = max((_depth(each) for block in statement.blocks for each in block), default=0)
    return inner + isinstance(statement, ir.For | ir.While)


def _has_fatal_check(statement: ir.Statement) -> bool:
    return any(isinstance(each, ir.Check) and each.fault.severity == "fatal" for each in statement.within)


def _commute(a: ir.Statement, b: ir.Statement) -> bool:
    """Whether `a` may run before `b`, which it follows."""
    if any(isinstance(each, ir.Check) for each in b.within) and (
        _has_fatal_check(a) or any(isinstance(each, ir.While | ir.Effect) for each in a.within)
    ):
        return False  # A point that `b` rejects must not reach these.
    shared = (a.all_writes & (b.all_reads | b.all_writes)) | (b.all_writes & a.all_reads)
    return all(
        isinstance(each, ir.Accumulate) or shared.isdisjoint((*each.reads, *each.writes))
        for each in (*a.within, *b.within)
    )
