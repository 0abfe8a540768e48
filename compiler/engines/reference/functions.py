"""The scalar operations, as functions that autograd can trace."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.tracer import getval, isbox

from ...ir.operations import OPERATIONS
from .memory import spread


def _select(condition: Any, then: Any, otherwise: Any) -> Any:
    if not np.ndim(condition):
        return then if condition else otherwise
    return anp.where(condition, spread(then, len(condition)), spread(otherwise, len(condition)))


def _quotient(a: Any, b: Any) -> Any:
    return np.sign(a) * np.sign(b) * (np.abs(a) // np.maximum(np.abs(b), 1))


def _fmod(a: Any, b: Any) -> Any:
    exact = np.fmod(getval(a), getval(b))
    linear = a - np.round((getval(a) - exact) / getval(b)) * b
    return exact + (linear - getval(linear)) if isbox(linear) else exact


def _special(name: str, *arguments: Any) -> Any:
    from autograd.scipy import special  # Deferred: it takes a second to import.

    return getattr(special, name)(*arguments)


_OWN: dict[str, Callable[..., Any]] = {
    "select": _select,
    "detach": getval,
    "real": np.float64,
    "integer": np.int64,
    "linear": lambda constant, *pairs: sum(
        (k * term for k, term in zip(pairs[::2], pairs[1::2], strict=True)), constant
    ),
    "quotient": _quotient,
    "fmod": _fmod,
    "trigamma": partial(_special, "polygamma", 1),
}


@cache
def operation(name: str) -> Callable[..., Any]:
    entry = OPERATIONS[name]
    if entry.reference is None:
        function = _OWN[name]
    elif "." in entry.reference:
        function = partial(_special, entry.reference.removeprefix("special."))
    else:
        function = getattr(anp if entry.partials else np, entry.reference)
    if entry.partials or name == "select":
        return function
    return lambda *arguments: function(*map(getval, arguments))
