"""This processor as LLVM sees it, and the loading of object code for it."""

from contextlib import suppress
from functools import cache
from typing import Any

import llvmlite.binding as llvm

ENTRY = "bmod_kernel"  # The one symbol that a kernel's object code exports.


@cache
def host() -> tuple[str, str, str]:
    """The triple, the processor's name and its features."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = ""
    with suppress(RuntimeError):  # LLVM cannot tell on every platform.
        features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def target_machine() -> Any:
    triple, cpu, features = host()
    return llvm.Target.from_triple(triple).create_target_machine(cpu=cpu, features=features, opt=3, jit=True)


def link(code: bytes) -> tuple[int, object]:
    """The address of the entry, and the object that keeps it alive."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address(ENTRY), engine
