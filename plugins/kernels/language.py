"""What kernels are written with. All of it also runs as ordinary Python, which helps in debugging."""

import ctypes
from collections.abc import Callable, Iterator
from inspect import isfunction
from typing import Any, NamedTuple

from numpy.random import Generator

from ..target import Array

_MARK = "bmod_compiled"
_MODEL_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4)


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Marks a function that a kernel calls. It may neither allocate nor raise."""
    setattr(function, _MARK, {"fastmath": False})
    return function


def compiled_sum[F: Callable[..., Any]](function: F) -> F:
    """Like `compiled`, but its sums may be reordered, so that they run on vectors.

    It must write to no array: the order, and so the rounding, could then depend on where the arrays lie.
    """
    setattr(function, _MARK, {"fastmath": {"reassoc", "contract"}})
    return function


def jit_options(function: Callable[..., Any]) -> dict[str, Any]:
    return dict(getattr(function, _MARK, {}))


def globals_of(function: Callable[..., Any]) -> Iterator[tuple[str, Any]]:
    names = function.__code__.co_names
    return ((name, function.__globals__[name]) for name in names if name in function.__globals__)


def functions_behind(kernel: Callable[..., Any]) -> list[Callable[..., Any]]:
    """A kernel, and every marked function that it reaches."""
    found = [kernel]
    for function in found:
        for _, value in globals_of(function):
            if isfunction(value) and hasattr(value, _MARK) and value not in found:
                found.append(value)
    return found


class Model(NamedTuple):
    """The two addresses of a `Native`."""

    function: int
    context: int


def evaluate(model: Model, x: Array, value: Array, gradient: Array) -> int:
    """Fills `value[0]` and `gradient`, and returns the model's code. The arrays must be contiguous."""
    function = _MODEL_FUNCTION(model.function)
    return int(function(model.context, x.ctypes.data, value.ctypes.data, gradient.ctypes.data))


def uniform(rng: Generator) -> float:
    """A draw from [0, 1)."""
    return rng.random()


def fill_normal(rng: Generator, out: Array) -> None:
    """Standard normal draws. The vector must be contiguous."""
    rng.standard_normal(out=out)


@compiled
def copy(source: Array, out: Array) -> None:
    """`out[:] = source`, which in Numba would allocate."""
    for i in range(len(source)):
        out[i] = source[i]


@compiled_sum
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
