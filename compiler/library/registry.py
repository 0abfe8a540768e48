"""The table of built-in functions, and the choice among overloads.

A signature is text, such as `"matrix, vector -> vector"`. Beside the language's types it may use:

| Word | Stands for |
|---|---|
| `ints`, `reals` | a scalar, or a one-dimensional container of such scalars |
| `vectors` | a vector or row vector, or an array of either |
| `numbers` | any plain type (one with no tuples or complex numbers), with integers promoted |
| `complexes` | any type without tuples, with integers and reals promoted |
| `integers` | an integer, or an array of them of any depth |
| `any` | any type |
| `function` | the name of a user's function |
| `T`, `array[] T` | any plain type, the same at each mention |
| `U`, `array[] U` | any other type, the same at each mention |
| `V` | `vector` or `row_vector`, the same at each mention |
| `data real`, `data T` | the same type, with a value that does not depend on the parameters |
| `...` | last only: any further arguments |

Where the result depends on the arguments in another way, the overload computes it.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import Any

from bmod.grammar.records import record

from ..types import INT, REAL, ROW_VECTOR, VECTOR, Type, tuple_of

Types = tuple[Type, ...]

_COMMA_OUTSIDE_BRACKETS = re.compile(r",\s*(?![,\]])")
_FAMILIES = {
    "ints": (INT, INT.array()),
    "reals": (REAL, REAL.array(), VECTOR, ROW_VECTOR),
    "vectors": (VECTOR, ROW_VECTOR, VECTOR.array(), ROW_VECTOR.array()),
}


@record
class Overload:
    """One signature of a built-in function, with the code that builds its IR."""

    name: str
    parameters: tuple[str, ...]
    result: str | Callable[[Types], Type | None]
    build: Callable[..., Any]
    # Of a higher-order function: from its argument types, those that it passes on and the one it needs back.
    callee: Callable[[Types], tuple[Types, Type]] | None = None
    data_only: frozenset[int] = frozenset()  # The positions of the parameters that are marked `data`.

    def __repr__(self) -> str:
        words = ("data " * (k in self.data_only) + word for k, word in enumerate(self.parameters))
        return f"{self.name}({', '.join(words)})"

    @cached_property
    def needs_compound(self) -> bool:
        return any("complex" in word or word.endswith("U") for word in self.parameters)

    def match(self, given: Types) -> tuple[Types, Type] | None:
        """The argument types after promotion, and the result type; None if the arguments do not fit."""
        words = self.parameters
        if words[-1:] == ("...",):
            words = words[:-1] + ("any",) * (len(given) - len(words) + 1)
        if len(words) != len(given):
            return None
        variables = _bind(words, given)
        promoted = tuple(
            t for word, type in zip(words, given, strict=True) if (t := _fit(word, type, variables))
        )
        if len(promoted) != len(given):
            return None
        result = _concrete(self.result, variables) if isinstance(self.result, str) else self.result(promoted)
        return (promoted, result) if result else None


OVERLOADS: dict[str, list[Overload]] = {}


def define(
    name: str,
    signature: str,
    build: Callable[..., Any],
    result: Callable[[Types], Type | None] | None = None,
    callee: Callable[[Types], tuple[Types, Type]] | None = None,
) -> None:
    words, returned, data_only = _parsed(signature)
    OVERLOADS.setdefault(name, []).append(Overload(name, words, result or returned, build, callee, data_only))


@cache  # Many functions share a signature, and every run starts by defining them all.
def _parsed(signature: str) -> tuple[tuple[str, ...], str, frozenset[int]]:
    parameters, _, returned = (part.strip() for part in signature.partition("->"))
    words = tuple(filter(None, _COMMA_OUTSIDE_BRACKETS.split(parameters)))
    data_only = frozenset(k for k, word in enumerate(words) if word.startswith("data "))
    return tuple(word.removeprefix("data ") for word in words), returned, data_only


def function[Build: Callable[..., Any]](
    *signatures: str, name: str | None = None
) -> Callable[[Build], Build]:
    """Register a function under its own name, less any trailing underscore, or under each word of `name`."""

    def register(build: Build) -> Build:
        for spelling in (name or build.__name__.rstrip("_")).split():
            for signature in signatures:
                define(spelling, signature, build)
        return build

    return register


def promotions(given: Types, wanted: Iterable[Type]) -> int:
    """What a call costs: the overload that needs the fewest promotions wins."""
    return sum(map(Type.steps_to, given, wanted, strict=True))


def resolve(overloads: Sequence[Overload], given: Types) -> tuple[Overload, Types, Type] | None:
    """The cheapest overload that fits, and of equally cheap ones the first."""
    # Any plain overload that fits is cheaper than a complex one.
    plain = tuple(overload for overload in overloads if not overload.needs_compound)
    return _cheapest(plain, given) or _cheapest(tuple(overloads), given)


@cache
def _cheapest(overloads: tuple[Overload, ...], given: Types) -> tuple[Overload, Types, Type] | None:
    fitting = [(overload, *match) for overload in overloads if (match := overload.match(given))]
    return min(fitting, key=lambda found: promotions(given, found[1]), default=None)


def _split(word: str) -> tuple[str, int]:
    brackets, _, base = word.rpartition(" ")
    return base, brackets.count(",") + 1 if brackets else 0


def _bind(words: Sequence[str], given: Types) -> dict[str, Type]:
    variables: dict[str, Type] = {}
    for word, type in zip(words, given, strict=True):
        name, dims = _split(word)
        element = type.array(-dims)
        if type.dims >= dims if name in ("T", "U") else name == "V" and element in (VECTOR, ROW_VECTOR):
            variables[name] = variables.get(name, element).common(element) or variables[name]
    return {name: type for name, type in variables.items() if type.is_compound == (name == "U")}


def _concrete(word: str, variables: dict[str, Type]) -> Type:
    if word.startswith("tuple("):
        return tuple_of(*(_concrete(each, variables) for each in _COMMA_OUTSIDE_BRACKETS.split(word[6:-1])))
    base, dims = _split(word)
    return variables.get(base, Type(base)).array(dims)


def _fit(word: str, given: Type, variables: dict[str, Type]) -> Type | None:
    if word == "integers":
        return given if given.is_int else None
    if word == "numbers":
        return None if given.is_compound else given.as_real()
    if word == "complexes":
        return given.as_complex() if given.as_complex().is_complex else None
    if word == "any":
        return given
    options = _FAMILIES.get(word) or (_concrete(word, variables),)
    return next((option for option in options if given.promotes_to(option)), None)
