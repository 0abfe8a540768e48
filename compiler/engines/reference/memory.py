"""Mutable memory for traced values, which autograd itself does not allow to change."""

from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defjvp, defjvp_argnums, defvjp, defvjp_argnums, primitive
from autograd.tracer import getval, isbox

from .functions import NUMPY


@primitive  # type: ignore[untyped-decorator]
def _group_sums(values: Any, groups: Any, count: int) -> Any:
    return np.bincount(groups, values, count)


defvjp(_group_sums, lambda sums, values, groups, count: lambda seed: seed[groups])
defjvp(_group_sums, "same")


@primitive  # type: ignore[untyped-decorator]
def _joined(*parts: Any) -> Any:
    """As `anp.concatenate`, whose reverse step is quadratic in the number of parts."""
    return np.concatenate(parts)


def _unjoined(positions: Any, whole: Any, parts: Any, _: Any) -> Any:
    ends = np.cumsum([0, *map(len, parts)])
    return lambda seed: [seed[ends[k] : ends[k + 1]] for k in positions]


defvjp_argnums(_joined, _unjoined)
defjvp_argnums(
    _joined, lambda positions, tangents, whole, parts, _: _joined(*_placed(positions, tangents, parts))
)


def _placed(positions: Any, tangents: Any, parts: Any) -> list[Any]:
    given = dict(zip(positions, tangents, strict=True))
    return [given[k] if k in given else np.zeros(len(part)) for k, part in enumerate(parts)]


class Memory:
    """Each element is a plain number, or a reference into one of the traced values that were stored.

    So a load or store costs what it moves, however large the buffer is.
    """

    def __init__(self, plain: Any) -> None:
        self._plain = plain
        self._traced: list[Any] = []
        self._owner = self._place = np.empty(0, np.int64)

    def load(self, index: Any) -> Any:
        """`index` is one position or a vector of them."""
        if not self._traced:
            return self._plain[index]
        owners, places = self._owner[index], self._place[index]
        if not np.ndim(index):
            source = self._plain[index] if owners < 0 else self._traced[owners]
            return source[places] if np.ndim(getval(source)) else source
        order = np.argsort(owners, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(owners[order])) + 1) if len(order) else []
        parts = [self._gather(owners[group[0]], index[group], places[group]) for group in groups]
        if len(parts) <= 1:
            return parts[0] if parts else self._plain[index]
        return _joined(*parts)[np.argsort(order)]

    def _gather(self, owner: int, index: Any, places: Any) -> Any:
        if owner < 0:
            return self._plain[index]
        source = self._traced[owner]
        return source[places] if np.ndim(getval(source)) else NUMPY.spread(source, len(index))

    def store(self, index: Any, value: Any) -> None:
        """The positions must differ."""
        if isbox(value):
            if not self._traced:
                self._owner, self._place = np.full(len(self._plain), -1), np.zeros(len(self._plain), np.int64)
            self._owner[index], self._place[index] = (
                len(self._traced),
                np.arange(len(index)) if np.ndim(index) else 0,
            )
            self._traced.append(value)
        else:
            self._plain[index] = value
            if self._traced:
                self._owner[index] = -1

    def add(self, index: Any, value: Any, lanes: int | None) -> None:
        """Add each lane's value to that lane's position."""
        if np.ndim(index):
            index, groups = np.unique(index, return_inverse=True)
            value = _group_sums(NUMPY.spread(value, len(groups)), groups, len(index))
        elif lanes is not None:
            value = anp.sum(value) if np.ndim(getval(value)) else lanes * value
        self.store(index, self.load(index) + value)
