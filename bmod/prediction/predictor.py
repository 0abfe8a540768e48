"""Predicts one outcome for new rows."""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from bmod.compiler.observations import Measure, Outcome
from bmod.data import Sources
from bmod.grammar.errors import DataError, EvaluationError
from bmod.sampling import Executor, spread

from . import review
from .batches import Measurer, RowError
from .figures import figures
from .layout import Layout
from .reading import Array, Reader, Rows
from .results import Prediction
from .subject import Arrays, Subject

_LEAST_SAMPLES = 2000  # Behind an interval.
_REPEATS, _MOST_REPEATED = 32, 1000  # Where the noise of a draw must itself be found by drawing.
_LEAST_DRAWS = 1000  # That `draws` has.
_BATCH, _LARGEST_BATCH = 2**19, 2**22  # Values of one measure.
_BATCHES_PER_TASK = 32
_WORTH_OPTIMISING = 10**6
_ROWS_FOR_THE_LIMIT = 1000


class Predictor:
    def __init__(self, subject: Subject, outcome: Outcome, draws: Arrays, count: int, seed: int) -> None:
        """`draws` has `count` values of each parameter."""
        self._subject, self._outcome, self._seed = subject, outcome, seed
        self._draws, self._count = draws, count
        self.layout, observations = Layout(subject, outcome), subject.observations
        laws = observations.laws(outcome)
        self._is_binary = bool(laws) and all(law.is_binary and not law.site.truncation for law in laws)
        self._has_classes = self._is_binary or (bool(laws) and all(law.has_classes for law in laws))
        self._is_unordered = self._has_classes and all(law.family.startswith("categorical") for law in laws)
        self._has_moments = observations.has_moments(outcome)

    def __call__(
        self,
        sources: Sources | None,
        review_above: float | None,
        stretch: float,
        executor: Executor | None,
        threads: int | None,
    ) -> Prediction:
        """Without `sources`, the rows are those of the fit. `stretch` widens the intervals."""
        layout, own = self.layout, self._outcome.subject.name
        reader = Reader(layout, sources or self._subject.sources)
        reader.find_new_labels(but=own)
        is_scored = self._is_given(reader)
        measurer, draws = self._measurer(reader, is_scored)
        rows, gaps = reader.read(measurer.needs, (own if is_scored else "") if sources else None)
        reader.warn_of_ignored()
        found = self._figures(measurer, draws, rows, reader, executor, threads)
        if stretch != 1 and not self._has_classes:
            found |= {
                end: found["mean"] + stretch * (found[end] - found["mean"]) for end in ("lower", "upper")
            }
        if "log_density" in found:
            found["log_density"][gaps] = np.nan

        ignorance = review.ignorance(found, self._is_unordered)
        limit = self._usual_limit(measurer, draws) if review_above is None else review_above
        subject = "mutual information" if self._is_unordered else "epistemic sd"
        flags = [
            (np.isnan(ignorance), "the model gives it no distribution"),
            *review.new_labels(layout, reader, rows),
            (ignorance > limit, f"{subject} is above {limit:.3g}"),
            *(review.far_out(layout, rows, but=own) if review_above is None else ()),
        ]
        reason = review.reasons(flags, rows.count)
        return Prediction(
            **found,
            review=reason != "",
            reason=reason,
            review_above=limit,
            classes=self._classes(found["probabilities"].shape[-1]) if self._has_classes else (),
            make_draws=partial(self._joint_draws, reader, rows),
        )

    def _is_given(self, reader: Reader) -> bool:
        """Whether the new data has all that the outcome is made from."""
        dependence = self._subject.observations.likelihood.dependence
        behind = dependence.behind(
            dependence.mentions(site.outcome for site in self._outcome.sites + self._outcome.factors)
        )
        recipes = self.layout.recipes
        names = (each.name for each in behind if each.origin == "data" and each.name in recipes)
        by_row = (name for name in names if recipes[name].column and self.layout.row_axis(name) is not None)
        return all(map(reader.has, by_row))

    def _measurer(self, reader: Reader, is_scored: bool) -> tuple[Measurer, int]:
        """With the number of distinct draws that it has."""
        is_exact = self._has_moments and not self.layout.is_latent
        distinct = self._count if is_exact else min(self._count, _MOST_REPEATED)
        repeats = _REPEATS if self.layout.is_latent else 1
        chosen = np.repeat(np.linspace(0, self._count, distinct, endpoint=False).astype(int), repeats)
        samples = max(
            math.ceil(_LEAST_SAMPLES / len(chosen)), 1 if self._has_moments else _REPEATS // repeats
        )
        wanted: dict[Measure, bool] = {
            "moments": self._has_moments,
            "spread": not self._has_classes,
            "log_density": is_scored,
        }
        measures = tuple(measure for measure in wanted if wanted[measure])
        room = self._room(reader, self._batch(len(chosen) * samples))
        is_large = len(chosen) * samples * _ROWS_FOR_THE_LIMIT > _WORTH_OPTIMISING
        draws = self._draws if len(chosen) == self._count and is_exact else self._taken(chosen)
        return Measurer(
            self._subject, self._outcome.name, measures, draws, len(chosen), samples, room, is_large
        ), distinct

    def _taken(self, chosen: Array) -> Arrays:
        return {name: values[chosen] for name, values in self._draws.items()}

    def _room(self, reader: Reader, rows: int) -> dict[str, int]:
        layout, room = self.layout, {}
        for count, new in reader.new_labels.items():
            if new and count in layout.counts:
                names = [name for name, recipe in layout.recipes.items() if recipe.count == count]
                arrays = (self._subject.arrays[name] for name in names)
                room[count] = min(len(new), rows * sum(each.size // len(each) for each in arrays))
        return room

    def _batch(self, width: int) -> int:
        """Small enough for the processor's cache, unless that would waste more on the parameters."""
        width *= math.prod(np.shape(self._subject.arrays.get(self._outcome.subject.name, ()))[1:])
        parameters = sum(math.prod(each.shape[1:]) for each in self._draws.values()) * (
            not self.layout.is_latent
        )
        return max(1, _BATCH // width, min(parameters, _LARGEST_BATCH // width))

    def _figures(
        self,
        measurer: Measurer,
        draws: int,
        rows: Rows,
        reader: Reader,
        executor: Executor | None,
        threads: int | None,
    ) -> dict[str, Array]:
        if not rows.count:
            raise DataError(f"{' and '.join(each.origin for each in reader.sources.sets)} has no rows")
        batch = self._batch(measurer.count * measurer.samples)
        step = batch * _BATCHES_PER_TASK
        work = partial(_task, measurer, draws, self._is_binary, batch, self._seed)
        tasks = [(start, rows[start : start + step]) for start in range(0, rows.count, step)]
        try:
            return _joined(
                spread(work, tasks, executor, threads) if executor or tasks[1:] else map(work, tasks)
            )
        except RowError as error:
            column = next(
                filter(None, (reader.column(self.layout.recipes[name].column) for name in rows.values)), None
            )
            place = (
                f"row {column.row(error.row * math.prod(column.shape[1:]))} of {column.origin}"
                if column
                else "the new rows"
            )
            raise EvaluationError(
                f"{place} cannot be predicted: {error.message}", error.span, error.hint
            ) from None

    def _usual_limit(self, measurer: Measurer, draws: int) -> float:
        reader = Reader(self.layout, self._subject.sources)
        rows, gaps = reader.read(
            [name for name in measurer.needs if self.layout.row_axis(name) is not None], None
        )
        whole = np.flatnonzero(~gaps)
        if not len(whole):
            return math.inf
        some = rows[
            whole[
                np.linspace(0, len(whole), min(len(whole), _ROWS_FOR_THE_LIMIT), endpoint=False).astype(int)
            ]
        ]
        found = self._figures(measurer, draws, some, reader, None, 1)
        return review.usual_limit(review.ignorance(found, self._is_unordered))

    def _classes(self, count: int) -> tuple[str, ...]:
        recipe = self.layout.recipes.get(self._outcome.subject.name)
        first = 0 if self._is_binary else 1
        return (
            recipe.labels
            if recipe and len(recipe.labels) == count
            else tuple(map(str, range(first, first + count)))
        )

    def _joint_draws(self, reader: Reader, rows: Rows) -> Array:
        """In one batch, so that rows with the same new label share its draws."""
        chosen = np.repeat(np.arange(self._count), math.ceil(_LEAST_DRAWS / self._count))
        room, is_large = self._room(reader, rows.count), len(chosen) * rows.count > _WORTH_OPTIMISING
        measurer = Measurer(
            self._subject, self._outcome.name, ("draw",), self._taken(chosen), len(chosen), 1, room, is_large
        )
        return measurer(rows, np.random.default_rng(self._seed))["draw"]


def _task(
    measurer: Measurer, draws: int, is_binary: bool, batch: int, seed: int, task: tuple[int, Rows]
) -> dict[str, Array]:
    first, rows = task

    def of_batch(start: int) -> dict[str, Array]:
        try:
            measured = measurer(rows[start : start + batch], np.random.default_rng([seed, first + start]))
        except RowError as error:
            raise RowError(error.args[0], first + start + error.row) from None
        return figures(measured, draws, is_binary)

    return _joined(map(of_batch, range(0, rows.count, batch)))


def _joined(parts: Iterable[dict[str, Array]]) -> dict[str, Array]:
    every = list(parts)
    return {name: np.concatenate([part.pop(name) for part in every]) for name in list(every[0])}
