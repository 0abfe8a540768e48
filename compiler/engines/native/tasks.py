"""A threaded loop as LLVM text. Its body is a function, `i32 (ptr context, ptr captured, i64 block)`."""

from typing import TYPE_CHECKING

from ...ir import statements as ir
from ...ir.analysis import defined, free
from .assembly import type_of
from .layout import PADDING, Field

if TYPE_CHECKING:
    from .emitter import Emitter


def emit_loop(emitter: Emitter, loop: ir.For) -> None:
    code, module, blocks = emitter.code, emitter.module, emitter.get(loop.counter.count)
    module.tables.has_threads = True
    captured = [name for name in free((loop,)) if name in emitter.names]
    words, name = emitter.in_words(captured), module.new_name("task")

    task = module.begin(f"internal i32 @{name}(ptr %context, ptr %captured, i64 %block)", top=2, depth="0")
    task.is_task, task.contended = True, loop.all_writes - defined((loop,))
    task.names[loop.counter] = "%block"
    for k, each in enumerate(captured):
        task.names[each] = task.code.let(f"load {type_of(each)}, ptr {task.code.offset('%captured', k)}")
    task.reserve(Field.HEAP, PADDING)  # Between its own buffers and those that other threads write.
    task.statements(loop.body)
    task.finish()

    def alone() -> None:
        with code.counting(blocks, 1, False) as block:
            emitter.succeed(code.let(f"call i32 @{name}(ptr %context, ptr {words}, i64 {block})"))

    def together() -> None:
        dispatch = code.let(f"load ptr, ptr {crew}")
        arguments = f"ptr {crew}, ptr %context, ptr @{name}, ptr {words}, i64 {blocks}"
        emitter.succeed(code.let(f"call i32 {dispatch}({arguments})"))

    emitter.save_tops()
    crew = "null" if emitter.is_task else emitter.field(Field.CREW)  # It has one loop at a time.
    code.branch(code.let(f"icmp eq ptr {crew}, null"), alone, together)
