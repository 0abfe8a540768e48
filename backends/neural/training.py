"""Trains members in rounds of doubling length, for as long as the held-out rows gain by it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array, BmodError, OptionError, Target

from . import TrainingOptions
from .calibration import Calibrated, calibrated
from .layout import Layout
from .members import Member, Round, trained
from .scores import Fold
from .start import Start

_HELD_OUT, _SAMPLE = 0.1, 10_000  # Each fold is this share of a sample of at most so many rows.
_ROUNDS, _SHORTEST = 7, 50
_EPOCHS, _LEAST_STEPS, _MOST_STEPS = 240, 16_000, 128_000  # In all, unless the epochs are given.
_PATIENCE = 2
_MASKS = 8  # For each member, to score held-out rows.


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
    def gain_over(self, other: "Stage") -> tuple[float, float]:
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
    def __init__(
        self, target: Target, options: TrainingOptions, members: int, per_fold: int, rng: Generator
    ) -> None:
        """`per_fold` members hold out the same rows, which then score their mixture."""
        self._target, self._rate, self._per_fold, self._rng = target, options.learning_rate, per_fold, rng
        self.layout, self.rows, self.evaluations = Layout(target), _row_count(target), 0
        sample = target.minibatch(min(self.rows, _SAMPLE))
        sample.rows[:], sample.weights[:] = rng.permutation(self.rows)[:_SAMPLE], self.rows / len(sample.rows)
        start = Start(target, self.layout, sample, rng)
        observed = sample.rows[sample.log_likelihoods(start.x) != 0]  # A missing outcome has no term.
        size = math.ceil(_HELD_OUT * len(observed))
        if (own := self.rows - size) < (options.batch_size or 1):
            raise OptionError(f"batch_size is {options.batch_size}, but only {own} rows are left to train on")
        self.batch_size = options.batch_size or min(own, 32 if own < 4000 else 64 if own < 40_000 else 128)
        self.steps_per_epoch = own / self.batch_size
        total = (options.epochs or _EPOCHS) * self.steps_per_epoch
        self.lengths = _lengths(round(total if options.epochs else np.clip(total, _LEAST_STEPS, _MOST_STEPS)))

        folds = (observed.take(np.arange(size) + k // per_fold * size, mode="wrap") for k in range(members))
        fresh = [start.member(rows) for rows in folds]
        # Steps of no length measure the scales of the other parameters.
        self._first = self._trained(fresh, Round(_SHORTEST, self.batch_size, 0, 0, False))

    def advance(self, course: Course, rounds: int | None = None) -> None:
        """Until it has had this many rounds, or all, or stops early."""
        for steps in self.lengths[len(course.stages) : rounds]:
            if course.has_stopped:
                return
            last = course.stages[-1] if course.stages else None
            plan = Round(steps, self.batch_size, self._rate, course.dropout, bool(last))
            members = self._trained(last.members if last else self._first, plan)
            folds = [
                Fold(self.draws(group, course.dropout, _MASKS * len(group)), group[0].held_out)
                for start in range(0, len(members), self._per_fold)
                if (group := members[start : start + self._per_fold])
            ]
            # As a task, it has one thread of BLAS like the others.
            (result,) = self._target.map(calibrated, [(folds, last and last.result.calibration.theta)])
            self.evaluations += result.evaluations
            course.stages.append(Stage(members, folds, result, steps + (last.steps if last else 0)))

    def draws(self, members: list[Member], dropout: float, count: int) -> Array:
        """The members themselves, or with dropout `count` masks shared among them."""
        if not dropout:
            return np.array([member.x for member in members])
        each = math.ceil(count / len(members))
        masked = [self.layout.masked(member.x, dropout, each, self._rng) for member in members]
        return np.stack(masked, axis=1).reshape(-1, self.layout.dim)[:count]

    def _trained(self, members: list[Member], plan: Round) -> list[Member]:
        self.evaluations += len(members) * plan.steps
        seeds = self._rng.integers(2**63, size=len(members)).tolist()
        return self._target.map(
            trained, [(each, plan, seed) for each, seed in zip(members, seeds, strict=True)]
        )


def _row_count(target: Target) -> int:
    try:
        return target.minibatch(1).total
    except BmodError as error:
        raise BmodError(error.message, error.span, "--backend nuts takes all the rows at once") from None


def _lengths(total: int) -> list[int]:
    ends = [total >> k for k in range(_ROUNDS) if not k or total >> k >= _SHORTEST]
    return [max(int(length), 1) for length in np.diff([0, *ends[::-1]])]
