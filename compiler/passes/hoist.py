"""Moves out of a loop whatever is the same in every iteration."""

from dataclasses import replace

from ..ir import statements as ir
from ..ir.analysis import Name, defined
from ..ir.builder import building, emit, when


def hoist(block: ir.Block) -> ir.Block:
    return ir.rewrite(
        lambda statement: _hoist(statement) if isinstance(statement, ir.For) else (statement,), block
    )


def _hoist(loop: ir.For) -> ir.Block:
    own = defined(loop.body)
    varying: set[Name] = {loop.counter, *(loop.all_writes - own)}
    staying: set[ir.Statement] = set()
    while _find_staying(loop.body, varying, staying):
        pass

    # The same term added in every iteration is added once, times their number.
    plainly_used = {*loop.all_reads, *(each.buffer for each in loop.within if isinstance(each, ir.Store))}
    terms = [
        each
        for each in loop.body
        if isinstance(each, ir.Accumulate)
        and not (each.index or each.buffer in own or each.buffer in plainly_used or each.value in varying)
    ]
    if len(staying) == len(loop.body) and not terms:
        return (loop,)
    count = loop.counter.count
    with building() as result, when(count > 0):
        emit(*(each for each in loop.body if each not in staying))
        for term in terms:
            term.buffer.add(count * term.value)
        emit(replace(loop, body=tuple(each for each in loop.body if each in staying and each not in terms)))
    return tuple(result)


def _find_staying(body: ir.Block, varying: set[Name], staying: set[ir.Statement]) -> bool:
    """Grow the set of statements that must stay, and of names that vary. Says whether it grew."""
    before = len(staying)
    read: set[Name] = set()
    guarded = checked = False  # By what stays: indices by a fatal check, and faults by any check or effect.
    for statement in body:
        if statement not in staying and (
            not read.isdisjoint(statement.all_writes)
            or any(
                not varying.isdisjoint(inner.uses)
                or (guarded and isinstance(inner, ir.Load | ir.Write | ir.Primitive))
                or (
                    isinstance(inner, ir.Check) and (guarded or (checked and inner.fault.severity == "fatal"))
                )
                for inner in statement.within
            )
        ):
            staying.add(statement)
        if statement in staying:
            varying.update(statement.defines, statement.all_writes)
            read |= statement.all_reads
            for inner in statement.within:
                checked |= isinstance(inner, ir.Check)
                guarded |= isinstance(inner, ir.Print) or (
                    isinstance(inner, ir.Check) and inner.fault.severity == "fatal"
                )
    return len(staying) > before
