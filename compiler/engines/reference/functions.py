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


def _power(base: Any, exponent: Any) -> Any:
    """As in Stan, an infinite slope at a base of zero counts as none: it would spoil a whole gradient."""
    is_steep = (getval(base) == 0) & (getval(exponent) < 1)
    if not np.any(is_steep):
        return anp.power(base, exponent)
    return _select(
        is_steep, np.power(0.0, getval(exponent)), anp.power(_select(is_steep, 1.0, base), exponent)
    )


def _quotient(a: Any, b: Any) -> Any:
    return np.sign(a) * np.sign(b) * (np.abs(a) // np.maximum(np.abs(b), 1))


def _fmod(a: Any, b: Any) -> Any:
    exact = np.fmod(getval(a), getval(b))
    linear = a - np.round((getval(a) - exact) / getval(b)) * b
    return exact + (linear - getval(linear)) if isbox(linear) else exact


def _special(name: str, *arguments: Any) -> Any:
    from autograd.scipy import special  # Deferred: it takes a second to import.

    return getattr(special, name)(*arguments)


def _flat_where_not_finite(function: Callable[..., Any], *arguments: Any) -> Any:
    """Such a result can only be one that the target does without, and its slope must not spoil the rest."""
    result = function(*arguments)
    if not isbox(result) or np.all(is_finite := np.isfinite(getval(result))):
        return result
    harmless = (_select(is_finite, each, 0.5) for each in arguments)
    return _select(is_finite, function(*harmless), getval(result))


_OWN: dict[str, Callable[..., Any]] = {
    "select": _select,
    "power": _power,
    "sqrt": lambda x: anp.sqrt(x) if np.all(getval(x)) else _power(x, 0.5),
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
    if entry.may_be_singular:
        return partial(_flat_where_not_finite, function)
    if entry.partials or name == "select":
        return function
    return lambda *arguments: function(*map(getval, arguments))
