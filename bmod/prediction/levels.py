"""Labels that are numbers. The model knows them by their places, but results give their own values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.compiler.observations import Outcome
from bmod.grammar.errors import DataError

from .kept_model import KeptModel

_NUMBER = re.compile(r"[+-]?(?=\.?[0-9])(0|[1-9][0-9]*)?(\.[0-9]*)?([eE][+-][0-9]{1,3})?")


def as_number(label: str) -> Decimal | None:
    """1, 1.0 and TRUE are one number, but not 007 and 7, 1_2 and 12, or two long ones that round alike."""
    label = {"FALSE": "0", "TRUE": "1"}.get(label, label)
    return Decimal(label) if _NUMBER.fullmatch(label) else None


def as_numbers(labels: Sequence[str]) -> list[Decimal]:
    """None at all if any is a word: among those, 1.10 is not 1.1."""
    numbers = [number for number in map(as_number, labels) if number is not None]
    return numbers if len(numbers) == len(labels) else []


@dataclass(frozen=True)
class Levels:
    """Those of an outcome such as `rating in {0, 5, 10}`."""

    first: int  # What the model calls the first.
    numbers: tuple[float, ...]

    @staticmethod
    def of(model: KeptModel, outcome: Outcome) -> Levels | None:
        recipe, laws = (
            (model.analysed.recipes or {}).get(outcome.subject.name),
            model.observations.laws(outcome),
        )
        if not (recipe and recipe.kind == "codes" and laws) or (first := laws[0].first_class) is None:
            return None
        numbers = as_numbers(recipe.labels)
        return Levels(first, tuple(map(float, numbers))) if numbers else None

    def decoded(self, places: NDArray[Any]) -> NDArray[np.float64]:
        known = np.array([*self.numbers, np.nan])
        return np.asarray(known[np.nan_to_num(places - self.first, nan=-1).astype(int)])

    def codes(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """As the data has them, from 1. NaN stays so."""
        matches = values[..., np.newaxis] == self.numbers
        if (others := values[~matches.any(axis=-1) & ~np.isnan(values)]).size:
            raise DataError(f"{others[0]:g} is not a level of the outcome")
        return np.where(np.isnan(values), np.nan, 1 + matches.argmax(axis=-1))
