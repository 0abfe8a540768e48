"""Runs `prepare`, and keeps its results for all the other routines of a model."""

import copy
import ctypes
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from bmod.grammar.errors import DataError
from bmod.grammar.nesting import room_to_recurse
from bmod.grammar.processor import Processor

from ...ir import statements as ir
from ...ir.analysis import Name
from ...ir.values import Buffer, Const, Expr
from .context import Context, padded, view
from .emitter import Module
from .jit import Library
from .layout import Tables

_LEAST_SCRATCH = 2**32  # The limit on each region, in bytes.
_SCRATCH_PER_DATA_BYTE = 8


class Routine:
    """One compiled function. Calling it releases the GIL."""

    operations = 0.0  # Counted only where a sampler weighs it against its own work.

    def __init__(self, library: Library, name: str, arguments: int) -> None:
        self._library, self.address = library, library.address(name)
        self.call: Callable[..., int] = ctypes.CFUNCTYPE(
            ctypes.c_int32, *[ctypes.c_void_p] * (1 + arguments)
        )(self.address)


class Prepared:
    def __init__(
        self,
        prepare: ir.Block,
        inputs: Mapping[Name, Any],
        exports: Collection[Name],
        processor: Processor,
        rng: np.random.Generator,
        general: bool = False,
    ) -> None:
        """`inputs` has a number for each scalar, and for each buffer an array in the order of storage.

        With `general`, routines learn nothing from these inputs, so that they serve `again` too.
        """
        self._processor, self.general = processor, general
        self._tables = Tables({name: slot for slot, name in enumerate({**inputs, **dict.fromkeys(exports)})})
        self._routines: dict[tuple[object, ...], Any] = {}
        self._prepare = self.compile(
            (), prepare, optimise=False, exports=[name for name in exports if name not in inputs]
        )
        self._run(inputs, rng)

    def again(self, inputs: Mapping[Name, Any], rng: np.random.Generator) -> Prepared:
        """On other inputs. The two share every routine that either builds with `once`."""
        other = copy.copy(self)
        other._run(inputs, rng)
        return other

    def _run(self, inputs: Mapping[Name, Any], rng: np.random.Generator) -> None:
        self._shared = np.zeros(len(self._tables.slots), np.int64)
        self._arrays = [self._bind(self._shared, name, value) for name, value in inputs.items()]
        for_data = _SCRATCH_PER_DATA_BYTE * sum(array.nbytes for array in self._arrays)
        self._limit = _LEAST_SCRATCH + for_data
        self._built: dict[tuple[object, ...], Any] = {}
        # Its heap holds the exported buffers.
        self._context = context = Context(self._tables, self._shared, self._limit, for_data)
        context.use_random(rng, rewind=True)
        if status := context.interruptibly(lambda: self._prepare.call(context.address)):
            raise context.error(status, DataError)

    def _bind(self, shared: NDArray[np.int64], name: Name, value: Any) -> NDArray[Any]:
        array = padded(np.size(value), name.kind)
        array.reshape(np.shape(value))[...] = value
        shared[self._tables.slots[name]] = (
            array.ctypes.data if isinstance(name, Buffer) else array.view(np.int64)[0]
        )
        return array

    def context(
        self, own: Mapping[Name, Any] | None = None, lent: Mapping[Buffer, NDArray[Any]] | None = None
    ) -> Context:
        """`own` has other values for some inputs. Only this context sees them, and keeps them in `inputs`.

        The same goes for the `lent` arrays, which it uses in place, and the caller must keep.
        """
        shared = self._shared.copy() if own or lent else self._shared
        for buffer, array in (lent or {}).items():
            shared[self._tables.slots[buffer]] = array.ctypes.data
        context = Context(self._tables, shared, self._limit)
        context.inputs = {name: self._bind(shared, name, value) for name, value in (own or {}).items()}
        return context

    def integer(self, value: Expr) -> int | None:
        """The value of an integer, if it is an input or an export."""
        return int(self.scalar(value)) if value in self._tables.slots else None

    def once[Built](self, build: Callable[..., Built], *arguments: object, serves: object = None) -> Built:
        """What a method builds, the first time that any thread asks for it, for whatever it `serves`."""
        key = (build.__qualname__, serves, *arguments)
        if key not in self._built:
            with room_to_recurse():  # It holds a lock.
                if key not in self._built:
                    self._built[key] = built = self._routines.get(key) or build(*arguments)
                    if isinstance(built, Routine):
                        self._routines[key] = built
        return cast(Built, self._built[key])

    def compile(
        self,
        arguments: Sequence[Buffer],
        body: ir.Block,
        optimise: bool = True,
        exports: Collection[Name] = (),
        by_rows: bool = False,
    ) -> Routine:
        """With `by_rows`, the routine is that of `Module.over_rows`."""
        module = Module(self._tables)
        module.routine("routine", arguments, body, exports)
        if by_rows:
            module.over_rows("rows", "routine", arguments)
        library = Library(module.text(), self._processor, optimise)
        return Routine(library, "rows" if by_rows else "routine", len(arguments) + by_rows)

    def scalar(self, value: Expr) -> Any:
        if isinstance(value, Const):
            return value.value
        return self._shared[self._tables.slots[value] :].view(value.kind)[0]

    def whole_numbers(self) -> dict[Expr, Expr]:
        """The integers and truth values among the inputs and exports, as constants."""
        names = (name for name in self._tables.slots if isinstance(name, Expr) and name.kind is not float)
        return {} if self.general else {name: Const(self.scalar(name).item()) for name in names}

    def values(self, buffer: Buffer) -> range | None:
        """From the least to the greatest element of an input or export of integers."""
        if self.general or buffer not in self._tables.slots or not (elements := self[buffer]).size:
            return None
        return range(elements.min(), elements.max() + 1)

    def __getitem__(self, name: Name) -> Any:
        """An input or export: a number, or a flat view of a buffer."""
        if isinstance(name, Expr):
            return self.scalar(name)
        shape = [int(self.scalar(size)) for size in name.shape]
        return view(int(self._shared[self._tables.slots[name]]), name.kind, shape).reshape(-1)
