"""What a calibration found: its ranks, the verdict on them, and their plot."""

from __future__ import annotations  # `inspect.signature` would evaluate names that only mypy imports.

import math
from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bmod.plugins import Array

from .plots.panels import BLUE, PALE_BLUE, RED, Panel, figure_of, name_axes, save_figure
from .uniformity import LEVELS, band, counts_below

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FALSE_ALARMS = 0.01  # How often a right model and backend fail, however many quantities there are.

_MOST_NAMED, _MOST_PLOTTED = 5, 12


class Calibration:
    """`ranks` has, for each quantity, the share of the draws that were below the truth in each fit."""

    def __init__(self, ranks: Mapping[str, Array], seed: int, warnings: list[str]) -> None:
        self.ranks, self.seed, self.warnings = dict(ranks), seed, warnings
        table = np.transpose(list(ranks.values()))
        self.fits = len(table)
        self._band, counts = band(self.fits, FALSE_ALARMS / len(ranks)), counts_below(table)
        self._counts = dict(zip(ranks, counts, strict=True))
        errors = np.abs(counts / self.fits - LEVELS)[:, 1:-1] / np.sqrt(LEVELS * (1 - LEVELS))[1:-1]
        outside = np.any((counts < self._band.low) | (counts > self._band.high), axis=1)
        names, order = list(ranks), np.lexsort((-errors.max(axis=1), ~outside))
        self._worst_first = [names[k] for k in order]
        self.faults = {names[k]: _fault(table[:, k]) for k in order if outside[k]}

    @property
    def calibrated(self) -> bool:
        return not self.faults

    def __repr__(self) -> str:
        return self.verdict()

    def verdict(self) -> str:
        count = len(self.ranks)
        among = (
            f"{count:,} quantit{'y' if count == 1 else 'ies'}, in {self.fits:,} fits with seed {self.seed}"
        )
        if self.calibrated:
            lines = [f"Calibrated: the ranks are uniform for {among}."]
        else:
            faults = [f"- {name}: its draws are {fault}." for name, fault in self.faults.items()]
            lines = [
                f"Not calibrated: the ranks are not uniform for {len(faults):,} of {among}.",
                *faults[:_MOST_NAMED],
                *[f"- And {len(faults) - _MOST_NAMED:,} more."] * (len(faults) > _MOST_NAMED),
                "Try another backend. If that fails too, look in the model for a wrong or missing Jacobian.",
            ]
        return "\n".join([*lines, *(f"\n{each}" for each in self.warnings)])

    def plot(self) -> Figure:
        """For the worst quantities, how far the ECDF of the ranks is from uniform, and how far it may be."""
        return figure_of(self._panels())

    def save_plot(self, path: str | PathLike[str]) -> Path:
        """As PNG, SVG or PDF, by the ending of `path`."""
        return save_figure(self._panels(), Path(path))

    def _panels(self) -> list[Panel]:
        shown = set(self._worst_first[:_MOST_PLOTTED])
        return [
            Panel(name, partial(self._draw, name), self.faults.get(name, "calibrated"), height=170)
            for name in self.ranks
            if name in shown
        ]

    def _draw(self, name: str, axes: Axes) -> None:
        low, high, seen = (each / self.fits - LEVELS for each in (*self._band, self._counts[name]))
        axes.fill_between(LEVELS, low, high, color=PALE_BLUE, alpha=0.6, linewidth=0)
        axes.plot(LEVELS, seen, color=RED if name in self.faults else BLUE, linewidth=1.5)
        axes.margins(x=0)
        name_axes(axes, "rank of the truth", "excess of lower ranks")


def _fault(ranks: Array) -> str:
    """By whichever is further from uniform: the mean of the ranks, or their spread."""
    shift = (ranks.mean() - 1 / 2) * math.sqrt(12)
    spread = (np.mean((ranks - 1 / 2) ** 2) - 1 / 12) * math.sqrt(180)
    if 2 * abs(shift) > abs(spread):  # A shift puts ranks at one end, which is a spread too.
        return "too low" if shift > 0 else "too high"
    return "too narrow" if spread > 0 else "too wide"
