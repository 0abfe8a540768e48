"""The scalar operations, as functions of arrays that can be differentiated."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.tracer import getval, isbox

from ...ir.operations import OPERATIONS


class Functions:
    """In autograd's namespace. A subclass gives another by replacing the members down to `harmless`."""

    xp: Any = anp
    detach = staticmethod(getval)
    is_traced = staticmethod(isbox)

    def __init__(self) -> None:
        self.operation = cache(self._operation)

    def surely(self, condition: Any) -> bool:
        """Whether it is known to hold in every lane."""
        return bool(np.all(condition))

    def special(self, name: str, *arguments: Any) -> Any:
        from autograd.scipy import special  # Deferred: it takes a second to import.

        return getattr(special, name)(*arguments)

    def harmless(self, condition: Any, value: Any) -> Any:
        """Where the condition fails, its result will be dropped, and no NaN must come back through it."""
        return self.select(condition, value, 0.5)

    def select(self, condition: Any, then: Any, otherwise: Any) -> Any:
        if not np.ndim(condition) and not self.is_traced(condition):
            return then if condition else otherwise
        return self.xp.where(
            condition, *(self.spread(each, np.shape(condition)) for each in (then, otherwise))
        )

    def spread(self, value: Any, lanes: int | tuple[int, ...]) -> Any:
        """A scalar once for each lane; a vector as it is."""
        if np.ndim(value):
            return value
        return value * np.ones(lanes) if isbox(value) else self.xp.full(lanes, value)

    def _operation(self, name: str) -> Callable[..., Any]:
        entry, function = OPERATIONS[name], self._function(name)
        if entry.may_be_singular:
            return partial(self._flat_where_not_finite, function)
        if entry.partials or name == "select":
            return function
        return lambda *arguments: function(*map(self.detach, arguments))

    def _function(self, name: str) -> Callable[..., Any]:
        xp, reference = self.xp, OPERATIONS[name].reference
        own: dict[str, Callable[..., Any]] = {
            "select": self.select,
            "power": self._power,
            "sqrt": lambda x: self._sloped_where(self.detach(x) != 0, xp.sqrt, x),
            "abs": lambda x: self._sloped_where(self.detach(x) != 0, xp.abs, x),
            "detach": self.detach,
            "real": xp.float64,
            "integer": xp.int64,
            "linear": _linear,
            "quotient": lambda a, b: xp.sign(a) * xp.sign(b) * (abs(a) // xp.maximum(abs(b), 1)),
            "fmod": self._fmod,
            "trigamma": partial(self.special, "polygamma", 1),
        }
        if reference is None or name in own:
            return own[name]
        module, _, stem = reference.rpartition(".")
        return partial(self.special, stem) if module else getattr(xp, stem)

    def _power(self, base: Any, exponent: Any) -> Any:
        """As in Stan, an infinite slope at a base of zero counts as none: it would spoil a whole gradient."""
        is_gentle = (self.detach(base) != 0) | (self.detach(exponent) >= 1)
        if self.surely(is_gentle):
            return self.xp.power(base, exponent)
        gentle = self.xp.power(self.select(is_gentle, base, 1.0), exponent)
        return self.select(is_gentle, gentle, self.xp.power(0.0, self.detach(exponent)))

    def _fmod(self, a: Any, b: Any) -> Any:
        exact = self.xp.fmod(self.detach(a), self.detach(b))
        linear = a - self.xp.round((self.detach(a) - exact) / self.detach(b)) * b
        return exact + (linear - self.detach(linear)) if self.is_traced(linear) else exact

    def _flat_where_not_finite(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The target can only do without such a result, and its slope must not spoil the rest."""
        result = function(*arguments)
        if not self.is_traced(result) or self.surely(is_finite := self.xp.isfinite(self.detach(result))):
            return result
        return self._sloped_where(is_finite, function, *arguments)

    def _sloped_where(self, condition: Any, function: Callable[..., Any], *arguments: Any) -> Any:
        if self.surely(condition):
            return function(*arguments)
        sloped = function(*(self.harmless(condition, each) for each in arguments))
        return self.select(condition, sloped, function(*map(self.detach, arguments)))


def _linear(constant: Any, *pairs: Any) -> Any:
    return sum((k * term for k, term in zip(pairs[::2], pairs[1::2], strict=True)), constant)


NUMPY = Functions()
