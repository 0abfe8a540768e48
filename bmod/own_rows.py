"""What one position predicts for the rows of the data, for a backend that holds some out."""

import threading
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from .compiler import CompiledModel
from .compiler.binding import Arrays
from .compiler.checking.typed import Program
from .plugins import Array
from .plugins.target import Predictive

if TYPE_CHECKING:
    from .compiler.observations import Evaluation, Measure, Observations


class OwnRows:
    def __init__(self, program: Program, data: Arrays, seed: int, compiled: CompiledModel) -> None:
        self._program, self._data, self._seed, self._compiled = program, data, seed, compiled
        self._evaluation, self._lock = cache(self._compile), threading.Lock()

    def at(self, x: Array, samples: int, rng: Generator) -> dict[str, Predictive]:
        from .compiler.observations import LEVELS

        levels = (np.arange(samples) + rng.random()) / max(samples, 1)
        given = {name: value[None] for name, value in {**self._compiled.constrain(x), LEVELS: levels}.items()}
        results = {}
        for name, outcome in self._observations.outcomes.items():
            laws = self._observations.laws(outcome)
            if not laws or not all(law.has_moments for law in laws):
                continue
            with self._lock:
                evaluation = self._evaluation(name, samples)
            run = evaluation.run(1, evaluation.bind(given), rng, in_all=20)
            found = {measure: values[0] for measure, values in run.items()}
            observed, mean, probabilities = found["observed"], found["mean"], found.get("probabilities")
            if first := laws[0].first_class:
                observed, mean = observed - first, mean - first
            spread = found.get("spread", np.empty((0, *mean.shape)))
            is_discrete = outcome.sites[0].outcome.type.is_int
            results[name] = Predictive(observed, mean, found["variance"], spread, probabilities, is_discrete)
        return results

    @cached_property
    def _observations(self) -> Observations:
        from .compiler.observations import Observations  # Deferred: few backends ask.

        return Observations(self._program, self._seed)

    def _compile(self, name: str, samples: int) -> Evaluation:
        outcome = self._observations.outcomes[name]
        measures: list[Measure] = ["observed", "moments"]
        if samples and all(law.first_class is None for law in self._observations.laws(outcome)):
            measures.append("spread")
        return self._observations.on_own_rows(outcome, measures, self._data, samples)
