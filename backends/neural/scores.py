"""What positions say about single rows of the data."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array, BmodError, Target
from bmod.plugins.target import Predictive

from .adam import Places

_MOST_ROWS = 200_000  # Predicting takes all the rows at once, and holds every hidden unit of each.
_WIDEST_EMPHASIS = 10


class Fold(NamedTuple):
    positions: Array
    rows: Places  # None of the positions was trained on these.


def predictions(target: Target, x: Array, total: int, samples: int, rng: Generator) -> dict[str, Predictive]:
    """Of the outcomes that have one number for each row. Training can do without them."""
    try:
        found = target.predictive(x, samples, rng) if total <= _MOST_ROWS else {}
    except BmodError:
        return {}
    return {name: each for name, each in found.items() if each.observed.shape == (total,)}


@np.errstate(all="ignore")
def emphasis(target: Target, x: Array, total: int, rng: Generator) -> Array:
    """A weight for each row, in proportion to the sd of its noise.

    A likelihood weights a row by its precision, so a network could write off a hard row as noise and never
    learn it. This halves that power, as beta-NLL does.
    """
    outcomes = [*predictions(target, x, total, 0, rng).values()]
    if len(outcomes) != 1 or outcomes[0].is_discrete:
        return np.ones(total)
    sd = np.sqrt(outcomes[0].variance)
    ratios = np.nan_to_num(sd / np.median(sd[~np.isnan(sd)]), nan=1)
    weights: Array = np.clip(ratios, 1 / _WIDEST_EMPHASIS, _WIDEST_EMPHASIS)
    return weights
