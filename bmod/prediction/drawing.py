"""Draws of the outcomes for new rows. They are made when first asked for."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from .planning import Planner
from .reading import Array, Rows
from .room import refuse_too_large


class _Member(NamedTuple):
    planner: Planner
    rows: Rows
    predictors: set[str]


class JointDraws:
    """Outcomes of the same rows are drawn in one run, so they share the draws for new labels but no noise."""

    def __init__(self, seed: int) -> None:
        self._seed, self._drawn = seed, cache(self._draw)
        self._members = defaultdict[frozenset[str], dict[str, _Member]](dict)  # By what counts their rows.

    def add(self, planner: Planner, rows: Rows, predictors: set[str]) -> Callable[[], Array]:
        """The result gives (draw, row), with NaN in a row that lacks one of the `predictors`."""
        key, name = frozenset(planner.layout.rows), planner.layout.outcome.name
        self._members[key][name] = _Member(planner, rows, predictors)
        return lambda: self._drawn(key)[name]

    def _draw(self, key: frozenset[str]) -> dict[str, Array]:
        members, rng = self._members[key], np.random.default_rng([self._seed, list(self._members).index(key)])
        first, *others = members
        rows = Rows(members[first].rows.count)
        for member in members.values():
            rows.values |= member.rows.values
            rows.by_label |= member.rows.by_label
        measurer = members[first].planner.for_draws(rows.count, tuple(others))
        refuse_too_large(len(measurer.chosen), rows.count * len(members))
        found = measurer(rows, rng, rows.count)
        draws = {name: found["draw" if name == first else f"draw of {name}"] for name in members}
        for name, member in members.items():
            if levels := member.planner.layout.levels:
                draws[name] = levels.decoded(draws[name])
            draws[name][:, member.rows.lacking(member.predictors)] = np.nan
        return draws
