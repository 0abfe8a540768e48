"""The loading of object code for this processor."""

from typing import Any

import llvmlite.binding as llvm

from bmod.grammar.processor import host

ENTRY = "bmod_kernel"  # The one symbol that a kernel's object code exports.
RAISED = -(2**63)  # What that returns if the kernel raised an exception.


def target_machine() -> Any:
    return host().machine(3)


def link(code: bytes) -> tuple[int, object]:
    """The address of the entry, and the object that keeps it alive."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address(ENTRY), engine
