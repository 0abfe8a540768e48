"""Times a C function of a context, a point, a value and a gradient, with no Python between the calls."""

import ctypes
import time

import numpy as np

from bmod.compiler.engines.native.assembly import Function
from bmod.compiler.engines.native.jit import Library
from bmod.grammar.processor import host

_code = Function("void @repeat(ptr %f, ptr %context, ptr %x, ptr %value, ptr %gradient, i64 %times)", {})
with _code.counting("%times", 1, backward=False):
    _code.do("call i32 %f(ptr %context, ptr %x, ptr %value, ptr %gradient)")
_code.do("ret void")
_library = Library(_code.text(), host(), optimise=True)
_repeat = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5, ctypes.c_int64)(_library.address("repeat"))


def seconds_per_call(function, context, x):
    """CPU time, as the best of ten runs of at least 3 ms."""
    value, gradient = np.zeros(1), np.zeros_like(x)

    def run(times):
        start = time.process_time()
        _repeat(function, context, x.ctypes.data, value.ctypes.data, gradient.ctypes.data, times)
        return time.process_time() - start

    times = 1
    while run(times) < 0.003:
        times *= 2
    return min(run(times) for _ in range(10)) / times
