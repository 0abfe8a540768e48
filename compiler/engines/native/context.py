"""The memory that generated code works in, and the way back from its status to an error."""

import ctypes
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...ir import statements as ir
from ...ir.values import Kind
from ..faults import Printer, describe
from .layout import PADDING, REGIONS, Field, Tables

Result = TypeVar("Result")

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64, ctypes.c_void_p)


def padded(size: int, dtype: Any = np.float64) -> NDArray[Any]:
    """Memory that SIMD code may use, aligned to a cache line. Pages cost nothing until they are touched."""
    block = np.empty(size + 2 * PADDING + 8, dtype)
    start = PADDING + -block.ctypes.data // 8 % 8
    return block[start : start + size]


def view(address: int, kind: Kind, shape: Sequence[int]) -> NDArray[Any]:
    size = math.prod(shape)
    return np.frombuffer(
        memoryview((ctypes.c_char * (8 * size)).from_address(address)), np.dtype(kind), size
    ).reshape(shape)


class _Host:
    """What generated code asks Python to do."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self.printer = tables, Printer()
        self.fault: BaseException | None = None

    def serve(self, number: int, address: int) -> int:
        try:
            match statement := self._tables.callbacks[number]:
                case ir.Print(value=value):
                    self.printer.write(
                        statement, 0 if value is None else view(address, value.kind, ()).item()
                    )
                case ir.Host(function, inputs, outputs):
                    count = sum(1 + len(buffer.shape) for buffer in inputs + outputs)
                    words = iter(view(address, int, (count,)).tolist())
                    with np.errstate(all="ignore"):
                        function(
                            *[
                                view(next(words), b.kind, [next(words) for _ in b.shape])
                                for b in inputs + outputs
                            ]
                        )
        except BaseException as fault:  # ctypes would swallow it, even Ctrl-C.
            self.fault = fault
            return 1
        return 0


class Context:
    """For one thread at a time. Each region of scratch memory may grow to `limit` bytes."""

    def __init__(self, tables: Tables, shared: NDArray[np.int64], limit: int) -> None:
        self._tables, self._shared, self._limit = tables, shared, limit
        self._regions = [padded(limit // 8) for _ in REGIONS]
        self._host = _Host(tables)
        self._callback = _CALLBACK(self._host.serve)
        self._fields = np.zeros(Field.COUNT, np.int64)
        self._fields[Field.SHARED] = shared.ctypes.data
        self._fields[Field.CALLBACK] = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        for field, region in zip(REGIONS, self._regions, strict=True):
            self._fields[field : field + 2] = region.ctypes.data, region.ctypes.data + region.nbytes
        self.address: int = self._fields.ctypes.data
        self.inputs: dict[object, NDArray[Any]] = {}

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
        if self._host.fault:
            raise self._host.fault
        fault, kinds = self._tables.faults[abs(status) - 1]
        words = self._fields[Field.FAULT_VALUES :]
        values = [(words.view(np.float64) if kind is float else words)[k] for k, kind in enumerate(kinds)]
        return describe(fault, values, self._host.printer, category, limit=f"{self._limit / 2**30:.1f} GiB")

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
