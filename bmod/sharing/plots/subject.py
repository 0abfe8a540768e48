"""A fit as the plots see it: which elements deserve a panel, and what several plots need."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bmod.grammar.errors import BmodError
from bmod.results import Fit
from bmod.results.summary import Row

_LARGEST_DERIVED = 1000  # A larger quantity has a value for each row, as log_lik does.
_PRIOR_DRAWS, _LEAST_DRAWS = 4000, 200
_MOST_VALUES = 5 * 10**6


class Element(NamedTuple):
    variable: str
    position: int
    row: Row

    def of(self, draws: NDArray[Any], leading: int = 2) -> NDArray[Any]:
        """Its part of the draws of its variable."""
        index: Any = (..., *np.unravel_index(self.position, draws.shape[leading:]))
        return np.asarray(draws[index])


class Subject:
    def __init__(self, fit: Fit, variables: str | Iterable[str] | None = None) -> None:
        self.fit, self.chosen = fit, variables is not None
        self.without_prior: BmodError | None = None  # Why, once `prior` has been asked for.
        if variables is None:
            variables = [name for name in fit if self._is_of_interest(name)]
        names = [variables] if isinstance(variables, str) else variables
        self.variables = {name: fit[name] for name in names}

    def _is_of_interest(self, name: str) -> bool:
        weights = self.fit.run.weights
        if name in weights or (weights and name.endswith("_head")):  # The first rows of a network's output.
            return False
        return self.fit.blocks[name] == "parameters" or self.fit[name][0, 0].size <= _LARGEST_DERIVED

    @cached_property
    def elements(self) -> dict[str, list[Element]]:
        """Those that vary, by variable."""
        return {
            name: [
                Element(name, position, row)
                for position, row in enumerate(self.fit.summary().rows_of(name))
                if 0 < row.figures["sd"] < math.inf
            ]
            for name in self.variables
        }

    def leading(self, most: int) -> list[Element]:
        """The scalars, and then the first elements of each other variable."""
        groups = sorted(self.elements.values(), key=lambda group: len(group) > 1)
        kept = islice((each for rank in zip_longest(*groups) for each in rank if each), most)
        order = {group[0].variable: place for place, group in enumerate(groups) if group}
        return sorted(kept, key=lambda each: order[each.variable])

    def of_parameters(self) -> list[Element]:
        """Or of whichever variables were asked for."""
        names = [name for name in self.variables if self.chosen or self.fit.blocks[name] == "parameters"]
        return [each for name in names for each in self.elements[name]]

    def draws(self, element: Element) -> NDArray[Any]:
        return element.of(self.variables[element.variable])

    @cached_property
    def prior(self) -> Mapping[str, NDArray[Any]]:
        """In batches, because each draw may come with values for all the rows."""
        fit, batches = self.fit, []
        try:
            size = sum(map(np.size, fit.prior(draws=1, seed=0, outcomes=False).values()))
            step = max(1, 4 * _MOST_VALUES // max(size, 1))
            for start in range(0, count := affordable(size, _PRIOR_DRAWS), step):
                simulated = fit.prior(draws=min(step, count - start), seed=start, outcomes=False)
                batches.append({name: simulated[name] for name in self.variables if name in simulated})
        except BmodError as error:
            self.without_prior = error
            return {}
        return {name: np.concatenate([each[name] for each in batches]) for name in batches[0]}


def affordable(size: int, most: int) -> int:
    """How many draws to simulate, when each has `size` values."""
    return min(most, max(_LEAST_DRAWS, _MOST_VALUES // max(size, 1)))
