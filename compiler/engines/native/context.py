"""The memory that generated code works in, and the way back from its status to an error."""

import ctypes
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..faults import Printer, describe
from .layout import PADDING, REGIONS, Field, Tables

Result = TypeVar("Result")

_PRINT = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_double)


def padded(size: int, dtype: Any = np.float64) -> NDArray[Any]:
    """Memory that SIMD code may use, aligned to a cache line. Pages cost nothing until they are touched."""
    block = np.empty(size + 2 * PADDING + 8, dtype)
    start = PADDING + -block.ctypes.data // 8 % 8
    return block[start : start + size]


class Context:
    """For one thread at a time. Each region of scratch memory may grow to `limit` bytes."""

    def __init__(self, tables: Tables, shared: NDArray[np.int64], limit: int) -> None:
        self._tables, self._shared, self._limit = tables, shared, limit
        self._regions = [padded(limit // 8) for _ in REGIONS]
        printer = self._printer = Printer()
        self._print = _PRINT(lambda number, value: printer.write(tables.prints[number], value))
        self._fields = np.zeros(Field.COUNT, np.int64)
        self._fields[Field.SHARED] = shared.ctypes.data
        self._fields[Field.PRINT] = ctypes.cast(self._print, ctypes.c_void_p).value
        for field, region in zip(REGIONS, self._regions, strict=True):
            self._fields[field : field + 2] = region.ctypes.data, region.ctypes.data + region.nbytes
        self.address: int = self._fields.ctypes.data

    def use_random(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._fields[Field.RANDOM] = rng.bit_generator.ctypes.bit_generator.value

    def cancel(self) -> None:
        self._fields[Field.CANCELLED] = 1

    @property
    def cancelled(self) -> bool:
        return bool(self._fields[Field.CANCELLED])

    def error(self, status: int, category: type[Any]) -> Any:
        """The error for the status that the last call returned."""
        fault, kinds = self._tables.faults[abs(status) - 1]
        words = self._fields[Field.FAULT_VALUES :]
        values = [(words.view(np.float64) if kind is float else words)[k] for k, kind in enumerate(kinds)]
        return describe(fault, values, self._printer, category, limit=f"{self._limit / 2**30:.1f} GiB")

    def interruptibly(self, work: Callable[[], Result]) -> Result:
        """Python sees Ctrl-C only between calls, so on the main thread long work runs on another."""
        if threading.current_thread() is not threading.main_thread():
            return work()
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as pool:
            try:
                return pool.submit(work).result()
            except BaseException:
                self.cancel()
                raise
