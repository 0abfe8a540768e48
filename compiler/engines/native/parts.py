"""A very long block as several functions, since LLVM's time grows with the square of a function's length.

Each is `i32 (ptr context, ptr frame, i64 depth)`. The frame has a word for each name that they pass on.
"""

from itertools import accumulate, groupby
from typing import TYPE_CHECKING

from ...ir import statements as ir
from ...ir.analysis import Name, defined, free
from ...ir.values import Buffer
from .assembly import type_of

if TYPE_CHECKING:
    from .emitter import Emitter

_LONGEST_WHOLE, _LENGTH = 6000, 250  # In statements, nested ones included.
_LONGEST_RUN = 1500  # Without nested ones. Straight code is the slowest to compile.


def is_too_long(block: ir.Block) -> bool:
    nested = sum(len(each.within) for each in block)
    return len(block) > _LONGEST_RUN or (len(block) > 1 and nested > _LONGEST_WHOLE)


def emit_block(emitter: Emitter, block: ir.Block) -> None:
    code, module = emitter.code, emitter.module
    ends = accumulate(len(each.within) for each in block)
    groups = groupby(zip(block, ends, strict=True), lambda pair: pair[1] // _LENGTH)
    parts = [tuple(statement for statement, _ in group) for _, group in groups]
    own, inputs = defined(block), [free(part) for part in parts]
    passed = dict.fromkeys(name for names in inputs for name in names if name in own or name in emitter.names)
    slots = {name: slot for slot, name in enumerate(passed)}
    cells = {name for name in slots if name in own and isinstance(name, Buffer) and not name.shape}

    frame = code.variable(f"[{len(slots)} x i64]")
    _store(emitter, frame, {name: slot for name, slot in slots.items() if name not in own})
    emitter.save_tops()
    for statements, names in zip(parts, inputs, strict=True):
        function, made = module.new_name("part"), [name for each in statements for name in each.defines]
        part = module.begin(f"internal i32 @{function}(ptr %context, ptr %frame, i64 %depth)", 2, "%depth")
        part.is_task, part.contended = emitter.is_task, emitter.contended
        for name in (*(name for name in names if name in slots), *(name for name in made if name in cells)):
            word = part.code.offset("%frame", slots[name])
            part.names[name] = word if name in cells else part.code.let(f"load {type_of(name)}, ptr {word}")
        for statement in statements:
            if not (isinstance(statement, ir.Allocate) and statement.buffer in cells):
                part.statement(statement)
            elif statement.fill is not None:
                part.statement(ir.Store(statement.buffer, (), statement.fill))
        _store(part, "%frame", {name: slots[name] for name in made if name in slots and name not in cells})
        part.save_tops()
        part.finish()
        emitter.succeed(code.let(f"call i32 @{function}(ptr %context, ptr {frame}, i64 {emitter.depth})"))
    emitter.load_tops(2)


def _store(emitter: Emitter, frame: str, slots: dict[Name, int]) -> None:
    for name, slot in slots.items():
        emitter.code.do(f"store {type_of(name)} {emitter.get(name)}, ptr {emitter.code.offset(frame, slot)}")
