"""Tries each rate for the first quarter of the training, and goes on with the best."""

from numpy.random import Generator

from bmod.plugins import Approximated, Target

from ..neural.training import Course, Training
from ..neural.verdict import judged
from . import MEMBERS, DropoutOptions

_RATES = 0.002, 0.01, 0.04, 0.15


class Dropout:
    def __init__(self, target: Target, options: DropoutOptions) -> None:
        self._target, self._options = target, options

    def fit(self, draws: int, rng: Generator) -> Approximated:
        options = self._options
        training = Training(self._target, options, options.members or MEMBERS, rng)
        courses: list[Course] = []
        for rate in [options.rate] if options.rate else _RATES:
            courses.append(Course(rate))
            training.advance(courses[-1], max(len(training.schedule.lengths) - 2, 1))
            best = max(courses, key=lambda course: course.chosen.score)
            if sum(courses[-1].chosen.gain_over(best.chosen)) < 0:  # A higher rate would be worse still.
                break
        training.advance(best)
        return judged(self._target, training, best, draws, rng)
