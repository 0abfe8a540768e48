"""The rows of the library's table-driven test, and the program that each becomes.

An argument is an `int`, a `float`, a nested list of either (an array), or made by one of the helpers here.
Every real is a parameter, so that its gradient is tested, unless it is wrapped in `data`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from bmod.compiler.types import Type


@dataclass(frozen=True)
class Argument:
    value: np.ndarray
    base: str
    is_data: bool = False
    # For an argument that must stay on a surface: the same projection onto it, in Stan and in NumPy.
    text: str = "{0}"
    project: Callable = lambda value: value

    @property
    def type(self):
        return Type(self.base, self.value.ndim - Type(self.base).rank)


def as_argument(value):
    if isinstance(value, Argument):
        return value
    value = np.asarray(value)
    return Argument(value, "int", is_data=True) if value.dtype.kind == "i" else Argument(value, "real")


def data(value):
    return replace(as_argument(value), is_data=True)


def vector(value):
    """A vector, or from deeper nesting an array of them."""
    return Argument(np.asarray(value, float), "vector")


def row(value):
    return Argument(np.asarray(value, float), "row_vector")


def matrix(value):
    return Argument(np.asarray(value, float), "matrix")


def complexes(value, kind=as_argument):
    """Complex scalars, or with `kind` a `vector` and so on: an array of a real and an imaginary part."""
    parts = kind(np.stack([np.real(value), np.imag(value)]).astype(float))
    return replace(parts, text="to_complex({0}[1], {0}[2])", project=lambda v: v[0] + 1j * v[1])


def simplex(value):
    return replace(vector(value), text="{0} / sum({0})", project=lambda v: v / v.sum())


def symmetric(value):
    return replace(matrix(value), text="({0} + {0}') / 2", project=lambda m: (m + m.T) / 2)


@dataclass(frozen=True)
class Value:
    """`name(*arguments)` must equal `reference(*arguments)`, and have its derivatives."""

    name: str
    reference: Callable
    arguments: tuple
    tolerance: float = 1e-11  # Relative, of the value.
    functions: str = ""  # The body of a functions block; a `str` argument is passed as it is written.


@dataclass(frozen=True)
class Draws:
    """`statistic` of the draws of `name(*arguments)` must follow `cdf`."""

    name: str
    cdf: Callable
    arguments: tuple
    statistic: Callable = field(default=lambda draws: draws)  # From all the draws, to a scalar for each.


def value(name, reference, *arguments, **options):
    return Value(name, reference, arguments, **options)


def draws(name, cdf, *arguments, **options):
    return Draws(name, cdf, arguments, **options)


def declaration(type, shape, name):
    """For a tuple, `shape` goes on after those of any array with a shape for each member."""
    outer, inner = (", ".join(map(str, part)) for part in (shape[: type.dims], shape[type.dims :]))
    base = type.base + f"[{inner}]" * bool(inner)
    if type.members:
        members = map(declaration, type.members, shape[type.dims :], [""] * len(type.members), strict=True)
        base = f"tuple({', '.join(members)})"
    return f"array[{outer}] " * bool(outer) + f"{base} {name}"


def leaves(type, value, name="r"):
    """For each plain part of a result: its name in the output, how the program reads it, and its value."""
    if type.is_complex:
        for part, take in (("real", np.real), ("imag", np.imag)):
            yield f"{name}.{part}", f"get_{part}({name}{{}})", take(np.asarray(value, complex))
    elif type.members:
        for slot, (member, own) in enumerate(zip(type.members, value, strict=True), 1):
            yield from leaves(member, own, f"{name}.{slot}")
    else:
        yield name, name + "{}", np.asarray(value, float)


def named_arguments(entry):
    return {f"a{k}": as_argument(each) for k, each in enumerate(entry.arguments) if not isinstance(each, str)}


def call(entry):
    named = named_arguments(entry)
    texts = [
        named[f"a{k}"].text.format(f"a{k}") if f"a{k}" in named else a for k, a in enumerate(entry.arguments)
    ]
    has_bar = entry.name.endswith(("_lpdf", "_lpmf", "_cdf", "_lcdf", "_lccdf")) and len(texts) > 1
    return f"{entry.name}({' | '.join([texts[0], ', '.join(texts[1:])]) if has_bar else ', '.join(texts)})"


def blocks(entry):
    """The blocks that declare the entry's arguments."""
    named = named_arguments(entry).items()
    data, parameters = (
        " ".join(declaration(a.type, a.value.shape, name) + ";" for name, a in named if a.is_data == wanted)
        for wanted in (True, False)
    )
    return (
        f"functions {{ {getattr(entry, 'functions', '')} }} data {{ {data} }} parameters {{ {parameters} }}\n"
    )
