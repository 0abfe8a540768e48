"""Predicts one outcome for new rows."""

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bmod.compiler.observations import Measure, Outcome
from bmod.data import Sources
from bmod.grammar.errors import EvaluationError
from bmod.sampling import Executor, spread

from . import review
from .batches import Measurer, RowError
from .drawing import JointDraws
from .figures import figures
from .kept_model import Arrays, KeptModel
from .layout import Layout
from .planning import Planner, evenly
from .reading import Array, Reader, Rows
from .results import Prediction

Figures = dict[str, Array]

_BATCHES_PER_TASK = 32
_ROWS_FOR_THE_LIMIT = 1000


@dataclass(frozen=True)
class Settings:
    review_above: float | None
    seed: int
    stretch: float  # By how much a backend's calibration widens the intervals.
    executor: Executor | None
    threads: int | None


class Predictor:
    def __init__(self, model: KeptModel, outcome: Outcome, settings: Settings) -> None:
        self._model, self._outcome, self._settings = model, outcome, settings
        self._layout, laws = Layout(model, outcome), model.observations.laws(outcome)
        self._first_class, *others = {law.first_class for law in laws} or {None}
        self._has_classes = self._first_class is not None and not others
        self._is_unordered = {bool(law.traits.classes and not law.traits.is_ordered) for law in laws} == {
            True
        }

    def predict(self, sources: Sources | None, draws: Arrays, count: int, joint: JointDraws) -> Prediction:
        """`draws` has `count` values of each parameter. Without `sources`, the rows are those of the fit."""
        layout, settings = self._layout, self._settings
        reader = Reader(layout, sources or self._model.sources)
        reader.find_new_labels()
        planner = Planner(layout, reader, draws, count)
        measurer = planner.for_figures(self._measures(reader))
        needs, scored = measurer.needs, measurer.only_for_the_score
        rows = reader.read(needs, may_lack=scored if sources else needs)
        reader.warn_of_ignored()

        found = self._figures(measurer, planner.batch, rows, reader)
        if not self._has_classes:
            for end in ("lower", "upper") if settings.stretch != 1 else ():
                found[end] = found["mean"] + settings.stretch * (found[end] - found["mean"])
        for name, values in found.items():
            values[rows.lacking(needs if name == "log_density" else {*needs} - scored)] = np.nan

        ignorance, is_usual = review.ignorance(found, self._is_unordered), settings.review_above is None
        limit = (
            self._usual_limit(measurer, planner.batch)
            if settings.review_above is None
            else settings.review_above
        )
        part = "mutual information" if self._is_unordered else "epistemic sd"
        flags = [
            (np.isnan(ignorance), "there is no prediction"),
            *review.new_labels(layout, reader, rows),
            (ignorance > limit, f"{part} is above {limit:.3g}"),
            *(review.far_out(layout, rows, but=scored) if is_usual else ()),
        ]
        reason = review.reasons(flags, rows.count)
        return Prediction(
            **found,
            review=reason != "",
            reason=reason,
            review_above=limit,
            classes=self._classes(found["probabilities"].shape[-1]) if self._has_classes else (),
            make_draws=joint.add(planner, rows, {*needs} - scored),
        )

    def _measures(self, reader: Reader) -> tuple[Measure, ...]:
        wanted: dict[Measure, bool] = {
            "moments": (has_moments := self._model.observations.has_moments(self._outcome)),
            "draw": not has_moments,
            "spread": not self._has_classes,
            "log_density": all(map(reader.has, self._layout.made_from)),
        }
        return tuple(measure for measure in wanted if wanted[measure])

    def _figures(self, measurer: Measurer, batch: int, rows: Rows, reader: Reader) -> Figures:
        settings, step = self._settings, batch * _BATCHES_PER_TASK
        levels = self._layout.levels
        values = levels.numbers if levels else range(self._first_class or 0, sys.maxsize)
        work = partial(_task, measurer, batch, values, settings.seed, rows.count)
        tasks = [(start, rows[start : start + step]) for start in range(0, rows.count, step)]
        try:
            return _joined(
                spread(work, tasks, settings.executor, settings.threads) if tasks[1:] else map(work, tasks)
            )
        except RowError as error:
            message = f"{reader.where(error.row, rows.values)} cannot be predicted: {error.message}"
            flags = [*review.new_labels(self._layout, reader, rows)]
            if new := review.reasons(flags, rows.count)[error.row]:
                message += f"; its {new}"
            raise EvaluationError(message, error.span, error.hint) from None

    def _usual_limit(self, measurer: Measurer, batch: int) -> float:
        reader = Reader(self._layout, self._model.sources)
        needs = [name for name in measurer.needs if self._layout.row_axis(name) is not None]
        rows = reader.read(needs, may_lack=needs)
        whole = np.flatnonzero(~rows.lacking(needs))
        if not len(whole):
            return math.inf
        found = self._figures(measurer, batch, rows[whole[evenly(len(whole), _ROWS_FOR_THE_LIMIT)]], reader)
        return review.usual_limit(review.ignorance(found, self._is_unordered))

    def _classes(self, count: int) -> tuple[str, ...]:
        recipe, first = self._layout.recipes.get(self._outcome.subject.name), self._first_class or 0
        if recipe and len(recipe.labels) == count:
            return recipe.labels
        return tuple(map(str, range(first, first + count)))


def _task(
    measurer: Measurer, batch: int, values: Sequence[float], seed: int, in_all: int, task: tuple[int, Rows]
) -> Figures:
    (first, rows), repeats = task, measurer.pooling.repeats if measurer.pooling else 1

    def of_batch(start: int) -> Figures:
        rng = np.random.default_rng([seed, first + start])
        try:
            return figures(measurer(rows[start : start + batch], rng, in_all), repeats, values)
        except RowError as error:
            raise RowError(error.args[0], first + start + error.row) from None

    return _joined(map(of_batch, range(0, rows.count, batch)))


def _joined(parts: Iterable[Figures]) -> Figures:
    every = list(parts)
    return {name: np.concatenate([part.pop(name) for part in every]) for name in list(every[0])}
