"""Targets written by hand, so that samplers are tested apart from the compiler.

A density is a function `(x, gradient) -> value` that fills `gradient`, and returns -inf to reject `x`.
"""

import ctypes
import threading
from concurrent.futures import CancelledError
from functools import cache

import numpy as np

from bmod.grammar.errors import EvaluationError
from bmod.plugins import build_options, discover
from bmod.sampling import Plan, Positions, Work, run

DOUBLES = ctypes.POINTER(ctypes.c_double)
FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, DOUBLES, DOUBLES, DOUBLES)


class ToyNative:
    context, operations = 0, 1000.0

    def __init__(self, target):
        self.target, self.error = target, None
        self.cancelled = threading.Event()
        self.callback = target.machine_code or FUNCTION(self._call_python)
        self.function = ctypes.cast(self.callback, ctypes.c_void_p).value

    def _call_python(self, _, x, value, gradient):
        self.target.calls += 1
        x, gradient = (np.ctypeslib.as_array(array, (self.target.dim or 1,)) for array in (x, gradient))
        try:
            if self.cancelled.wait(self.target.seconds_per_call):
                raise CancelledError
            value[0] = self.target.density(x, gradient)
        except Exception as error:
            self.error = error
            return -1
        return int(value[0] == -np.inf)

    def value_and_grad(self, x):
        x, value, gradient = np.array(x, float), np.zeros(1), np.zeros(len(x))
        code = self.callback(None, *(array.ctypes.data_as(DOUBLES) for array in (x, value, gradient)))
        if code < 0:
            self.raise_fault(code, x)
        return value[0], gradient

    def use_threads(self, count):
        pass

    def cancel(self):
        self.cancelled.set()

    def raise_fault(self, code, x):
        self.target.faulted_at = x.copy()
        raise self.error


class ToyTarget:
    init = None

    def __init__(self, density, dim, fast=False):
        self.density, self.dim = density, dim
        self.machine_code = _machine_code(density, dim) if fast else None
        self.calls, self.seconds_per_call, self.natives = 0, 0, []

    def native(self, gradient=True):
        self.natives.append(native := ToyNative(self))
        return native

    def value_and_grad(self, x):
        return self.native().value_and_grad(x)

    def value(self, x):
        return self.value_and_grad(x)[0]

    def networks(self):
        return {}

    def hierarchies(self):
        raise EvaluationError("a toy has no hierarchies")

    def explain(self, x):
        return EvaluationError(f"the toy rejects {x}") if self.value(x) == -np.inf else None


@cache
def _machine_code(density, dim):
    import numba

    jitted, doubles = numba.njit(density, error_model="numpy"), numba.types.CPointer(numba.float64)

    @numba.cfunc(numba.int32(numba.types.voidptr, doubles, doubles, doubles))
    def function(context, x, value, gradient):
        value[0] = jitted(numba.carray(x, dim), numba.carray(gradient, dim))
        return value[0] == -np.inf

    return function.ctypes


def standard_normal(x, gradient):
    value = 0.0
    for i in range(len(x)):
        gradient[i] = -x[i]
        value -= x[i] * x[i] / 2
    return value


def sample(target, backend="nuts", options=None, *, seed=1, threads=1, progress=False, **counts):
    backend = discover().backend(backend) if isinstance(backend, str) else backend
    work = Work(target, Positions(target.dim), backend, build_options(backend, options or {}))
    return run(work, Plan.of(backend, seed=seed, **counts), threads=threads, progress=progress)
