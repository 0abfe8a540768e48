"""A kernel's arguments cross into machine code as one table of 64-bit words."""

import ctypes
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator, _generator

# Where NumPy's C interface has an array's address. `array.ctypes.data` would be a tenth of a small fit.
_DATA_FIELD = object.__basicsize__


class Layout(NamedTuple):
    """The type of an argument: all that compiled code depends on."""

    kind: type  # int, ndarray, Generator, or a class of tuple.
    dtype: np.dtype[Any] | None = None
    ndim: int = 0
    members: tuple[Layout, ...] = ()


def flatten(value: object, words: list[int]) -> Layout:
    """Appends the words of `value`: for an array its address and shape, for a generator four addresses."""
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous or value.ndim == 0 or value.dtype.hasobject:
            raise TypeError("a kernel's arrays must be C-contiguous, hold numbers and have an axis")
        words += ctypes.c_size_t.from_address(id(value) + _DATA_FIELD).value, *value.shape
        return _array_layout(value.dtype, value.ndim)
    if isinstance(value, tuple):
        return Layout(type(value), None, 0, tuple([flatten(member, words) for member in value]))
    if isinstance(value, Generator):
        interface = value.bit_generator.ctypes
        # Not `ctypes.cast`, which would tie the function into a reference cycle.
        words += ctypes.c_size_t.from_buffer(interface.next_double).value, interface.state_address
        words += _normal_filler(), interface.bit_generator.value or 0
        return Layout(Generator)
    if isinstance(value, int | Integral):
        words.append(int(value))
        return Layout(int)
    raise TypeError(f"a kernel takes arrays, integers, generators and tuples of them, not {value!r}")


@cache
def _array_layout(dtype: np.dtype[Any], ndim: int) -> Layout:
    return Layout(np.ndarray, dtype, ndim)


@cache
def _normal_filler() -> int:
    """The address of what `Generator.standard_normal` calls, which is part of NumPy's C interface."""
    return ctypes.c_size_t.from_buffer(ctypes.CDLL(_generator.__file__).random_standard_normal_fill).value


def describe(layout: Layout) -> str:
    """A layout as text that is the same in every process."""
    members = ", ".join(map(describe, layout.members))
    fields = getattr(layout.kind, "_fields", "")
    return f"{layout.kind.__name__}{fields}({layout.dtype}, {layout.ndim}, {members})"
