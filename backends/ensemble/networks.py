"""The ensemble of a model with networks."""

from numpy.random import Generator

from bmod.plugins import Approximated, Target

from ..neural.training import Course, Training
from ..neural.verdict import judged
from . import MEMBERS, EnsembleOptions


class Networks:
    def __init__(self, target: Target, options: EnsembleOptions) -> None:
        self._target, self._options = target, options

    def fit(self, draws: int, rng: Generator) -> Approximated:
        training = Training(self._target, self._options, self._options.members or MEMBERS, rng)
        training.advance(course := Course(0))
        return judged(self._target, training, course, draws, rng)
