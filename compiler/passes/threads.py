"""Cuts each long independent loop into blocks, which any number of threads may take in any order.

The blocks depend on the data alone. Each adds to its own copy of what many iterations add to, and the copies
are summed in order afterwards, so the result is the same to the last bit however the blocks are dealt out.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

from ..ir import statements as ir
from ..ir.builder import allocate, building, emit, loop, loops, minimum
from ..ir.cost import operations
from ..ir.intervals import Intervals, Values
from ..ir.values import Buffer, Const, Counter, Expr
from .contention import Window, contested
from .simplify import simplify
from .vectorise import vectorise

# In the units of `operations`, of about half a nanosecond.
_LEAST_WORK = 2**18  # With less, waking a thread takes as long as it saves.
_LEAST_BLOCK = 2**15
_WORK_PER_COPIED_ELEMENT = 64
_MOST_BLOCKS = 256
_ENOUGH_BLOCKS = 16  # A loop with fewer gives way to those inside it.


def split_among_threads(block: ir.Block, known: Mapping[Expr, Expr], values: Values, width: int) -> ir.Block:
    """`known` has constants for the sizes. A loop whose length is not known stays whole."""
    typical = _typical_sizes(block, values)
    if operations(block, typical) < _LEAST_WORK:
        return block
    intervals = Intervals(block, values, lambda n: (known[n].low, known[n].high) if n in known else None)

    def change(statement: ir.Statement) -> ir.Block:
        if not statement.blocks or (work := operations((statement,), typical)) < _LEAST_WORK:
            return (statement,)
        inside = ir.map_blocks(lambda inner: tuple(new for each in inner for new in change(each)), statement)
        if not (isinstance(statement, ir.For) and isinstance(statement.counter.count, Const)):
            return (inside,)
        if (windows := contested(statement, intervals)) is None:
            return (inside,)
        blocks = _blocks(statement, work, sum(window.size for window in windows))
        is_split_inside = any(isinstance(each, ir.For) and each.threaded for each in inside.within)
        if blocks < (_ENOUGH_BLOCKS if is_split_inside else 2):
            return (inside,)
        return _in_blocks(statement, blocks, windows, width)

    return tuple(new for each in block for new in change(each))


def _typical_sizes(block: ir.Block, values: Values) -> dict[Expr, Expr]:
    """A guess for each length of a loop that comes from the data, as those of ragged groups do."""
    lengths = {each.counter.count for each in ir.walk(block) if isinstance(each, ir.For)}
    loads = (each for each in ir.walk(block) if isinstance(each, ir.Load) and each.result in lengths)
    return {each.result: Const(held[len(held) // 2]) for each in loads if (held := values(each.buffer))}


def _blocks(whole: ir.For, work: float, copied: int) -> int:
    """A power of two, which the usual numbers of threads divide."""
    most = min(work / max(_LEAST_BLOCK, _WORK_PER_COPIED_ELEMENT * copied), _MOST_BLOCKS)
    return min(1 << int(math.log2(max(most, 1))), _chunks(whole))


def _chunks(whole: ir.For) -> int:
    return math.ceil(whole.counter.count.high / whole.lanes)


def _in_blocks(whole: ir.For, blocks: int, windows: list[Window], width: int) -> ir.Block:
    count, lanes, chunks = int(whole.counter.count.high), whole.lanes, _chunks(whole)
    block = Counter(Const(blocks))
    with building() as result:
        shares = [allocate("shares", each.buffer.kind, (blocks, *map(len, each.axes))) for each in windows]
        with building() as body:
            # The first few blocks take one chunk of lanes more.
            each, extra = divmod(chunks, blocks)
            start, length = lanes * (each * block + minimum(block, extra)), lanes * (each + (block < extra))
            copies = [allocate(w.buffer.name, w.buffer.kind, tuple(map(len, w.axes)), 0) for w in windows]
            iteration = _redirected(whole.body, dict(zip(windows, copies, strict=True)))
            for i in loop(minimum(length, count - start) if count % lanes else length, lanes=lanes):
                emit(*simplify(iteration, {whole.counter: start + i}))
            with building() as keeping:
                for share, copy in zip(shares, copies, strict=True):
                    for index in loops(copy.shape):
                        share[block, *index] = copy[index]
            emit(*vectorise(tuple(keeping), width))
        emit(ir.For(block, tuple(body), span=whole.span, threaded=True))
        with building() as summing:
            for share, window in zip(shares, windows, strict=True):
                _add_shares(share, window)
        emit(*vectorise(tuple(summing), width))
    return tuple(result)


def _add_shares(shares: Buffer, window: Window) -> None:
    for block, *index in loops(shares.shape):
        place = (i + axis.start for i, axis in zip(index, window.axes, strict=True))
        window.buffer.add(shares[block, *index], *place)


def _redirected(body: ir.Block, copies: Mapping[Window, Buffer]) -> ir.Block:
    windows = {(window.buffer, index): window for window in copies for index in window.indices}

    def redirect(write: ir.Statement) -> ir.Block:
        if not (isinstance(write, ir.Accumulate) and (window := windows.get((write.buffer, write.index)))):
            return (write,)
        with building() as moved:
            index = tuple(i - axis.start for i, axis in zip(write.index, window.axes, strict=True))
            emit(replace(write, buffer=copies[window], index=index))
        return tuple(moved)

    return ir.rewrite(redirect, body)
