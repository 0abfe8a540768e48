"""A backend's options are one dataclass, from which its flags, help and validation follow."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

from bmod.grammar.errors import BmodError, did_you_mean

from .backend import Backend

_KINDS: dict[type, tuple[type, str]] = {
    bool: (bool, "true or false"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "text"),
}

# What Stan's interfaces, PyMC and NumPyro call our settings.
SYNONYMS = {
    synonym: name
    for name, synonyms in {
        "draws": "iter iter_sampling samples num_samples",
        "warmup": "tune iter_warmup num_warmup burnin",
        "chains": "num_chains",
        "threads": "cores parallel_chains num_threads",
        "seed": "random_seed",
        "init": "inits initvals",
        "target_accept": "adapt_delta target_accept_prob",
        "max_depth": "max_treedepth max_tree_depth",
        "backend": "algorithm method sampler",
    }.items()
    for synonym in synonyms.split()
}


class OptionError(BmodError):
    """Wrong usage: an unknown backend or option, or a setting out of range."""


class Option(NamedTuple):
    """One field of an options dataclass, with all that a command-line flag needs."""

    name: str
    kind: type  # bool, int, float or str.
    default: Any
    help: str
    choices: tuple[Any, ...]  # Those of a `Literal`, else empty.
    optional: bool  # Whether None is allowed.

    def convert(self, value: Any) -> Any:
        if value is None and self.optional:
            return None
        accepted, wanted = _KINDS[self.kind]
        if not isinstance(value, accepted) or isinstance(value, bool) != (self.kind is bool):
            raise OptionError(f"{self.name} must be {wanted}, but is {value!r}")
        if self.choices and value not in self.choices:
            raise unknown(
                f"{self.name} cannot be {value!r}", str(value), "choices", [*map(str, self.choices)]
            )
        return self.kind(value)


def option[T](default: T, help: str) -> T:
    """A field of an options dataclass, with its line of help."""
    return dataclasses.field(default=default, metadata={"help": help})


def describe_options(backend: Backend) -> list[Option]:
    hints = get_type_hints(backend.options)
    return [_describe(field, hints[field.name]) for field in dataclasses.fields(backend.options)]


def build_options(backend: Backend, keywords: Mapping[str, Any]) -> Any:
    """The backend's options. Its `__post_init__` refuses a setting by raising `ValueError`."""
    options = {option.name: option for option in describe_options(backend)}
    for name in keywords:
        if name not in options:
            error = unknown(f"the backend '{backend.name}' has no option '{name}'", name, "options", options)
            hint = f"here it is called '{SYNONYMS[name]}'" if name in SYNONYMS else error.hint
            raise OptionError(error.message, hint="give the data to bmod.load" if name == "data" else hint)
    try:
        return backend.options(**{name: options[name].convert(value) for name, value in keywords.items()})
    except ValueError as error:
        raise OptionError(str(error)) from error


def unknown(
    message: str, name: str, plural: str, known: Collection[str], notes: Sequence[str] = ()
) -> OptionError:
    """The error for a name that is not among `known`, with the list and the nearest."""
    listing = f"the {plural} are {', '.join(known)}" if known else f"there are no {plural}"
    return OptionError("\n".join([f"{message}; {listing}", *notes]), hint=did_you_mean(name, known))


def _describe(field: dataclasses.Field[Any], hint: Any) -> Option:
    members = get_args(hint) if isinstance(hint, UnionType) else (hint,)
    kind, *others = (member for member in members if member is not NoneType)
    choices = get_args(kind) if get_origin(kind) is Literal else ()
    kind = type(choices[0]) if choices else kind
    if others or kind not in _KINDS or field.default is dataclasses.MISSING:
        raise TypeError(
            f"the option '{field.name}' must be a bool, int, float, str or Literal with a default"
        )
    return Option(
        field.name, kind, field.default, field.metadata.get("help", ""), choices, NoneType in members
    )
