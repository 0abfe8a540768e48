"""How many draws and samples a prediction takes, and how many rows go in a batch."""

import math
from dataclasses import dataclass

import numpy as np

from bmod.compiler.observations import Measure

from .batches import Measurer
from .layout import Layout
from .reading import Array, Reader
from .subject import Arrays

_LEAST_SAMPLES = 2000  # Behind an interval.
_LEAST_DRAWS = 1000  # Of all the rows together.
_REPEATS, _MOST_REPEATED = 32, 1000  # Where the noise of a draw must itself be found by drawing.
_BATCH, _LARGEST_BATCH = 2**19, 2**22  # Values of one measure.
_WORTH_OPTIMISING = 10**6


@dataclass(frozen=True)
class Plan:
    measurer: Measurer
    draws: int  # The distinct ones among the measurer's.
    batch: int


@dataclass(frozen=True)
class Planner:
    layout: Layout
    reader: Reader
    draws: Arrays
    count: int  # Of the draws.

    def for_figures(self, measures: tuple[Measure, ...]) -> Plan:
        has_moments, repeats = "moments" in measures, _REPEATS if self.layout.is_latent else 1
        distinct = self.count if has_moments and repeats == 1 else min(self.count, _MOST_REPEATED)
        chosen = np.repeat(evenly(self.count, distinct), repeats)
        samples = max(math.ceil(_LEAST_SAMPLES / len(chosen)), 1 if has_moments else _REPEATS // repeats)
        batch = self._batch(len(chosen) * samples)
        return Plan(self._measurer(measures, chosen, samples, batch, is_large=True), distinct, batch)

    def for_draws(self, rows: int) -> Measurer:
        """For one batch of all the rows, so that those with the same new label share its draws."""
        chosen = np.repeat(np.arange(self.count), math.ceil(_LEAST_DRAWS / self.count))
        return self._measurer(("draw",), chosen, 1, rows, len(chosen) * rows > _WORTH_OPTIMISING)

    def _measurer(
        self, measures: tuple[Measure, ...], chosen: Array, samples: int, batch: int, is_large: bool
    ) -> Measurer:
        layout, room = self.layout, self._room(batch)
        return Measurer(
            layout.subject, layout.outcome.name, measures, self.draws, chosen, samples, room, is_large
        )

    def _room(self, batch: int) -> dict[str, int]:
        layout, room = self.layout, {}
        for count, new in self.reader.new_labels.items():
            if new and count in layout.counts:
                codes = (
                    layout.subject.arrays[name]
                    for name, each in layout.recipes.items()
                    if each.count == count
                )
                room[count] = min(len(new), batch * sum(math.prod(each.shape[1:]) for each in codes))
        return room

    def _batch(self, width: int) -> int:
        """Small enough for the processor's cache, unless that would waste more on the parameters."""
        layout = self.layout
        width *= math.prod(np.shape(layout.subject.arrays.get(layout.outcome.subject.name, ()))[1:])
        parameters = sum(math.prod(each.shape[1:]) for each in self.draws.values())
        return max(1, _BATCH // width, min(parameters, _LARGEST_BATCH // width))


def evenly(count: int, most: int) -> Array:
    """Evenly spaced positions among `count`."""
    return np.linspace(0, count, min(count, most), endpoint=False).astype(int)
