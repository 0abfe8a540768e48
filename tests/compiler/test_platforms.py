"""What generated code needs of the process that it runs in."""

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor

from bmod.compiler.engines.native import jit
from bmod.compiler.ir.operations import OPERATIONS
from bmod.grammar.processor import C_MATHS


def test_every_c_function_of_an_operation_is_one_that_windows_is_told_of():
    called = {each.native.removeprefix("llvm.") for each in OPERATIONS.values() if each.native}
    assert called - C_MATHS == {"fabs"}  # One instruction on any processor.


def test_threads_that_compile_a_lasting_library_at_once_get_the_one_that_is_kept(monkeypatch):
    text, both, library = "define i32 @seven() { ret i32 7 }", threading.Barrier(2), jit.Library

    def at_once(*arguments, **options):
        both.wait()
        return library(*arguments, **options)

    monkeypatch.setattr(jit, "Library", at_once)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(jit.lasting, [text, text])

    assert first is second is jit.lasting(text)
    assert ctypes.CFUNCTYPE(ctypes.c_int32)(first.address("seven"))() == 7
