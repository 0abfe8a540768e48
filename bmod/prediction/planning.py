"""How many draws and samples a prediction takes, and how many rows go in a batch."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bmod.compiler.observations import Measure, Pooling

from .batches import Measurer
from .kept_model import Arrays
from .layout import Layout
from .reading import Array, Reader

_SAMPLES = 2000  # Behind an interval.
_LEAST_DRAWS = 1000  # Of all the rows together.
_REPEATS, _MOST_REPEATED = 32, 1000  # Where the noise of a draw must itself be found by drawing.
_BATCH, _LARGEST_BATCH = 256, 4096  # Elements of the outcome.


@dataclass(frozen=True)
class Planner:
    layout: Layout
    reader: Reader
    draws: Arrays
    count: int  # Of the draws.

    @property
    def batch(self) -> int:
        """Small enough for the processor's cache, unless that would waste more on the parameters."""
        layout = self.layout
        width = math.prod(np.shape(layout.model.arrays.get(layout.outcome.subject.name, ()))[1:])
        parameters = sum(math.prod(each.shape[1:]) for each in self.draws.values())
        return max(1, min(max(_BATCH, parameters), _LARGEST_BATCH) // max(width, 1))

    def for_figures(self, measures: tuple[Measure, ...]) -> Measurer:
        is_exact = "moments" in measures and not self.layout.is_latent
        chosen = evenly(self.count, self.count if is_exact else _MOST_REPEATED)
        spread = evenly(len(chosen), _SAMPLES)
        samples = math.ceil(_SAMPLES / len(spread))
        # Evenly spaced over (0, 1), both for each draw and for all together.
        order = np.random.default_rng(0).permutation(len(spread))[:, np.newaxis]
        levels = np.full((len(chosen), samples), np.nan)
        levels[spread] = (np.arange(samples) + (order + 0.5) / len(spread)) / samples
        numbers = self.layout.levels.numbers if self.layout.levels else ()
        pooling = Pooling(1 if is_exact else _REPEATS, samples * len(spread), numbers)
        return self._measurer(measures, chosen, self.batch, levels=levels, pooling=pooling)

    def for_draws(self, rows: int, others: tuple[str, ...]) -> Measurer:
        """For one batch of all the rows, so that those with the same new label share its draws."""
        chosen = np.repeat(np.arange(self.count), math.ceil(_LEAST_DRAWS / self.count))
        return self._measurer(("draw",), chosen, rows, others=others)

    def _measurer(self, measures: tuple[Measure, ...], chosen: Array, batch: int, **more: Any) -> Measurer:
        layout, room = self.layout, {}
        for count, new in self.reader.new_labels.items():
            if new and count in layout.counts:
                names = (name for name, recipe in layout.recipes.items() if recipe.count == count)
                width = sum(math.prod(layout.model.arrays[name].shape[1:]) for name in names)
                room[count] = min(len(new), batch * width)
        return Measurer(layout.model, layout.outcome.name, measures, self.draws, chosen, room, **more)


def evenly(count: int, most: int) -> Array:
    """Evenly spaced positions among `count`."""
    return np.linspace(0, count, min(count, most), endpoint=False).astype(int)
