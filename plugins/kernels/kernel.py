"""A Python function that runs as machine code, without the GIL."""

import ctypes
import functools
import hashlib
import sys
import threading
from collections.abc import Callable
from importlib.metadata import version
from inspect import getfile
from pathlib import Path
from typing import Any

import llvmlite

from bmod.grammar import cache
from bmod.grammar.processor import host

from . import machine
from .arguments import Layout, describe, flatten
from .language import functions_behind, globals_of

_ENTRY_TYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
_LOADING = threading.Lock()  # Chains ask at the same moment, and only one should compile.


class Kernel[**P]:
    """Compiles a function at its first call. The function returns an integer.

    Its arguments are arrays, integers, NumPy generators, and tuples or named tuples of them. Neither it
    nor the `compiled` functions that it calls may allocate or raise.
    """

    def __init__(self, function: Callable[P, int]) -> None:
        self.function = function
        self._entries: dict[Layout, Callable[[Any], int]] = {}
        self._owners: list[object] = []  # They keep the machine code alive.

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> int:
        if kwargs:
            raise TypeError("a kernel takes its arguments by position")
        words: list[int] = []
        layout = flatten(args, words)
        entry = self._entries.get(layout) or self._load(layout)
        if (result := entry((ctypes.c_int64 * len(words))(*words))) == machine.RAISED:
            raise RuntimeError(f"the kernel {self.function.__name__} raised; its `function` will show what")
        return result

    def _load(self, layout: Layout) -> Callable[[Any], int]:
        with _LOADING:
            if layout not in self._entries:
                address, owner = self._link(layout)
                self._owners.append(owner)
                self._entries[layout] = _ENTRY_TYPE(address)
            return self._entries[layout]

    def _link(self, layout: Layout) -> tuple[int, object]:
        name = _cache_name(self.function, layout)
        if code := name and cache.read(f"kernels/{name}"):
            return machine.link(code)
        _announce()
        from .compiling import compile_entry, object_code  # Importing Numba takes most of a second.

        entry = compile_entry(self.function, layout)
        code, stands_alone = object_code(entry)
        if name and stands_alone:
            cache.write(f"kernels/{name}", code)
        address, engine = machine.link(code)
        return address, (engine, entry)


@functools.cache
def _announce() -> None:
    """Once, however many kernels follow."""
    print("Compiling the sampler for this machine. Only the first run waits.", file=sys.stderr)


def _cache_name(kernel: Callable[..., int], layout: Layout) -> str | None:
    """A name that changes with anything that the code depends on. None for a function with no file."""
    functions = functions_behind(kernel)
    constants = [
        (name, value)
        for function in functions
        for name, value in globals_of(function)
        if isinstance(value, int | float | str | tuple)
    ]
    files = {*(Path(getfile(function)) for function in functions), *Path(__file__).parent.glob("*.py")}
    try:
        sources = sorted(file.read_bytes() for file in files)
    except OSError:
        return None
    tools = version("numba"), llvmlite.__version__, host()
    facts = repr((kernel.__qualname__, describe(layout), constants, tools)).encode()
    return f"{kernel.__module__}-{hashlib.sha256(b''.join([facts, *sources])).hexdigest()[:32]}.o"
