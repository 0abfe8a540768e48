"""Trains members in rounds of doubling length, for as long as the held-out rows gain by it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array, BmodError, Target

from . import TrainingOptions, require_room
from .calibration import Calibrated, calibrated
from .members import Member, Round, all_trained
from .schedule import schedule
from .scores import Fold
from .start import Start

_HELD_OUT = 0.1  # For each fold, of the start's sample.
_ENOUGH = 100  # Held-out rows in all.
_PATIENCE = 2
_MASKS = 5  # For each member, to score held-out rows.


class Stage(NamedTuple):
    """The members at the end of a round."""

    members: list[Member]
    folds: list[Fold]
    result: Calibrated
    steps: int  # So far.

    @property
    def score(self) -> float:
        return float(np.nan_to_num(self.result.scores.mean(), nan=-np.inf, neginf=-np.inf))

    @np.errstate(invalid="ignore")
    def gain_over(self, other: Stage) -> tuple[float, float]:
        """In the log density of a held-out row, with its standard error."""
        gains = self.result.scores - other.result.scores
        return float(gains.mean()), float(gains.std() / math.sqrt(len(gains)))


@dataclass
class Course:
    """The training so far at one rate of dropout."""

    dropout: float
    stages: list[Stage] = field(default_factory=list)

    @property
    def chosen(self) -> Stage:
        """The latest that is within a standard error of the best."""
        best = max(self.stages, key=lambda stage: stage.score)
        return next(each for each in self.stages[::-1] if each is best or sum(each.gain_over(best)) > 0)

    @property
    def has_stopped(self) -> bool:
        return len(self.stages) > _PATIENCE and self.chosen.steps < self.stages[-_PATIENCE].steps


class Training:
    def __init__(self, target: Target, options: TrainingOptions, members: int, rng: Generator) -> None:
        self._target, self._rate, self._rng = target, options.learning_rate, rng
        require_room(members, target.dim)
        try:
            self.rows = target.minibatch(1).total
        except BmodError as error:
            raise BmodError(error.message, error.span, "--backend nuts takes all the rows at once") from None
        start = Start(target, rng)
        observed = start.sample.rows[start.sample.log_likelihoods(start.x) != 0]  # A gap has no term.
        if not (size := math.ceil(_HELD_OUT * len(observed))):
            raise BmodError(
                "no row of the data has a likelihood to train on", hint="write 'y ~ normal(f, s)'"
            )
        # Members that hold out the same rows are scored as a mixture. A few large groups are most like the
        # whole: calibrated one by one, members would count their spread twice.
        count = max(min(max(math.ceil(_ENOUGH / size), 2), members // 2), 1)
        self._groups = np.array_split(np.arange(members), count)
        folds = [
            observed.take(k * size + np.arange(size), mode="wrap")
            for k, group in enumerate(self._groups)
            for _ in group
        ]
        self.schedule = schedule(self.rows - size, options.batch_size, options.epochs)
        self._layout, self._first = start.layout, start.members(folds, self.schedule.batch_size)
        self.evaluations = start.evaluations

    def advance(self, course: Course, rounds: int | None = None) -> None:
        """Until it has had this many rounds, or all, or stops early."""
        for steps in self.schedule.lengths[len(course.stages) : rounds]:
            if course.has_stopped:
                return
            last = course.stages[-1] if course.stages else None
            plan = Round(steps, self.schedule.batch_size, self._rate, course.dropout, bool(last))
            members = all_trained(self._target, last.members if last else self._first, plan, self._rng)
            groups = ([members[k] for k in group] for group in self._groups)
            folds = [
                Fold(self.draws(each, course.dropout, _MASKS * len(each)), each[0].held_out)
                for each in groups
            ]
            # As a task, it has one thread of BLAS like the others.
            (result,) = self._target.map(calibrated, [(folds, last and last.result.calibration.theta)])
            self.evaluations += len(members) * steps + result.evaluations
            course.stages.append(Stage(members, folds, result, steps + (last.steps if last else 0)))

    def draws(self, members: list[Member], dropout: float, count: int) -> Array:
        """The members themselves, or with dropout `count` masks shared among them."""
        if not dropout:
            return np.array([member.x for member in members])
        each = math.ceil(count / len(members))
        masked = [self._layout.masked(member.x, dropout, each, self._rng) for member in members]
        return np.stack(masked, axis=1).reshape(-1, self._layout.dim)[:count]
