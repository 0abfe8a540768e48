"""The memory that generated code works in, and the way back from its status to an error."""

import ctypes
import math
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.grammar.errors import BmodError

from ...ir import statements as ir
from ...ir.values import Kind
from ..faults import Printer, describe
from .layout import GROW, PADDING, REGIONS, Field, Tables

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64, ctypes.c_void_p)
_FIRST_SIZE = 2**24  # Bytes in a region, of which only the pages that are touched take memory.
_GROWTH = 8
_POLL_SECONDS = 0.1  # On Windows, Ctrl-C does not end a wait.


def padded(size: int, dtype: Any = np.float64) -> NDArray[Any]:
    """Memory that SIMD code may use, aligned to a cache line."""
    block = np.empty(size + 2 * PADDING + 8, dtype)
    start = PADDING + -block.ctypes.data // 8 % 8
    return block[start : start + size]


def view(address: int, kind: Kind, shape: Sequence[int]) -> NDArray[Any]:
    size = math.prod(shape)
    memory = memoryview((ctypes.c_char * (8 * size)).from_address(address))
    return np.frombuffer(memory, np.dtype(kind), size).reshape(shape)


class _Host:
    """What generated code asks Python to do. It is apart from the context, which then is in no cycle."""

    def __init__(self, tables: Tables, limit: int, heap: int) -> None:
        self.tables, self.limit, self.printer = tables, limit, Printer()
        self.fields = np.zeros(Field.COUNT, np.int64)
        self.fault: BaseException | None = None
        self.on_restart: Callable[[], None] = lambda: None
        self._regions: dict[Field, NDArray[Any]] = {}
        self.helpers: list[_Host] = []
        for region in REGIONS:
            self._resize(region, _FIRST_SIZE + heap * (region == Field.HEAP))

    def _resize(self, region: Field, size: int) -> None:
        memory = self._regions[region] = padded(min(size, self.limit) // 8)
        start = memory.ctypes.data
        self.fields[region : region + 3] = start, start + memory.nbytes, start

    def new_helper(self) -> _Host:
        """Its regions are as large as these, so that a block fits on any thread."""
        helper = _Host(self.tables, self.limit, 0)
        helper.fields[: Field.HEAP] = self.fields[: Field.HEAP]
        for region, memory in self._regions.items():
            helper._resize(region, memory.nbytes)
        return helper

    def serve(self, number: int, address: int) -> int:
        try:
            if number == GROW:
                return self._grow(ctypes.c_int32.from_address(address).value)
            self._carry_out(self.tables.callbacks[number], address)
        except BaseException as fault:  # ctypes would swallow it, even Ctrl-C.
            self.fault = fault
            return 1
        return 0

    def _grow(self, status: int) -> int:
        region = self.tables.full.get(status)
        if region is None or self._regions[region].nbytes >= self.limit // 8 * 8:
            return 1
        try:
            for host in (*self.helpers, self):
                host._resize(region, _GROWTH * self._regions[region].nbytes)
        except MemoryError:
            self.limit = self._regions[region].nbytes
            return 1
        self.on_restart()
        return 0

    def _carry_out(self, statement: ir.Print | ir.Host, address: int) -> None:
        if isinstance(statement, ir.Print):
            value = statement.value
            return self.printer.write(statement, 0 if value is None else view(address, value.kind, ()).item())
        buffers = statement.inputs + statement.outputs
        words = iter(view(address, int, [sum(1 + len(each.shape) for each in buffers)]).tolist())
        arrays = [view(next(words), each.kind, [next(words) for _ in each.shape]) for each in buffers]
        with np.errstate(all="ignore"):
            return statement.function(*arrays)


class Context:
    """For one thread at a time.

    When a region of scratch memory is full it grows, up to `limit` bytes, and the routine starts again.
    """

    def __init__(self, tables: Tables, shared: NDArray[np.int64], limit: int, heap: int = 0) -> None:
        """`heap` is how many bytes the heap is expected to need."""
        self._shared, self._host = shared, _Host(tables, limit, heap)
        self._fields, self._callback = self._host.fields, _CALLBACK(self._host.serve)
        self._fields[Field.SHARED] = shared.ctypes.data
        self._fields[Field.CALLBACK] = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        self.address: int = self._fields.ctypes.data
        self.inputs: dict[object, NDArray[Any]] = {}

    def use_random(self, rng: np.random.Generator, rewind: bool = False) -> None:
        """With `rewind`, a routine that starts again draws the same numbers again."""
        self._generator = generator = rng.bit_generator
        self._fields[Field.RANDOM] = generator.ctypes.bit_generator.value
        if rewind:
            self._host.on_restart = partial(setattr, generator, "state", generator.state)

    def use_threads(self, count: int) -> None:
        """For the threaded loops of the routines compiled so far. The caller is one of the `count`."""
        if self._host.tables.has_threads:
            from .crew import Crew  # Deferred: most models have no such loop.

            helpers = [self._host.new_helper() for _ in range(count - 1)]
            self._crew = Crew([each.fields.ctypes.data for each in helpers]) if helpers else None
            self._host.helpers, self._fields[Field.CREW] = helpers, self._crew.address if self._crew else 0

    def cancel(self) -> None:
        for host in (self._host, *self._host.helpers):
            host.fields[Field.CANCELLED] = 1

    @property
    def cancelled(self) -> bool:
        return bool(self._fields[Field.CANCELLED])

    def error[Error: BmodError](self, status: int, category: type[Error]) -> Error:
        """The error for the status that the last call returned."""
        host = self._host
        if host.fault:
            raise host.fault
        fault, kinds = host.tables.faults[abs(status) - 1]
        words = self._fields[Field.FAULT_VALUES :]
        values = [(words.view(np.float64) if kind is float else words)[k] for k, kind in enumerate(kinds)]
        return describe(fault, values, host.printer, category, limit=f"{host.limit / 2**30:.2g} GiB")

    def interruptibly[Result](self, work: Callable[[], Result]) -> Result:
        """Python sees Ctrl-C only between calls, so on the main thread long work runs on another."""
        if threading.current_thread() is not threading.main_thread():
            return work()
        from concurrent.futures import ThreadPoolExecutor, wait

        with ThreadPoolExecutor(1) as pool:
            try:
                result = pool.submit(work)
                while not wait([result], _POLL_SECONDS).done:
                    pass
                return result.result()
            except BaseException:
                self.cancel()
                raise
