"""Variables that are declared outside a loop, but carry nothing from one iteration to the next."""

from ..ir import Buffer, Const, Expr
from ..ir import statements as ir
from ..ir.analysis import defined


def scratch_of(loop: ir.For) -> list[Buffer]:
    kept = defined((loop,)) | _read_first(loop.body, set())
    written = dict.fromkeys(each.buffer for each in loop.within if isinstance(each, ir.Write))
    return [buffer for buffer in written if buffer in loop.all_reads and buffer not in kept]


def _read_first(block: ir.Block, whole: set[Buffer]) -> set[Buffer]:
    """The buffers whose earlier contents may matter. Adds to `whole` those that are surely overwritten."""
    found: set[Buffer] = set()
    stored: dict[Buffer, set[Expr]] = {}
    for statement in block:
        found |= {
            *statement.reads,
            *(statement.writes if isinstance(statement, ir.Accumulate) else ()),
        } - whole
        sides = [set(whole) for _ in statement.blocks]
        for inner, side in zip(statement.blocks, sides, strict=True):
            found |= _read_first(inner, side)
        match statement:
            case ir.If():
                whole |= set.intersection(*sides)
            case ir.For(counter, body):
                fills = (each for each in body if isinstance(each, ir.Store) and each.index == (counter,))
                whole |= {each.buffer for each in fills if each.buffer.shape == (counter.count,)}
            case ir.Store(buffer, ()):
                whole.add(buffer)
            case ir.Store(buffer, (Const() as place,)):
                stored.setdefault(buffer, set()).add(place)
                whole |= {buffer} if buffer.shape == (Const(len(stored[buffer])),) else set()
    return found
