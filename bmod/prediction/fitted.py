"""A fit's outcomes, from its source, its data and the draws of its parameters."""

import math
import warnings
from functools import cache
from numbers import Real

import numpy as np

from bmod import BmodWarning
from bmod.compiler.observations import Evaluation, Measure, Outcome
from bmod.data import Data, MissingDataError, Sources
from bmod.grammar.errors import BmodError, CompileError
from bmod.plugins import OptionError
from bmod.sampling import Executor, whole_number

from .figures import collapsed
from .predictor import Predictor
from .reading import Array
from .results import Predictions
from .subject import Arrays, Subject

_MOST_AT_ONCE = 2**23  # Values.


class Fitted:
    def __init__(self, subject: Subject, variables: Arrays, shape: tuple[int, int], seed: int) -> None:
        """Each of the `variables` begins with the axes in `shape`: the chains and their draws."""
        self.subject, self._shape, self._seed = subject, shape, seed
        names = [node.symbol.name for node in subject.analysed.program.parameters]
        if lacking := [name for name in names if name not in variables]:
            raise BmodError(
                f"the fit has no draws of the parameter '{lacking[0]}'",
                hint="sample again, and keep every parameter",
            )
        self._variables = {name: variables[name] for name in names}
        self._evaluation = cache(self._compile)

    def measure(
        self, measure: Measure, rows: slice, draws: int | None, seed: int | None = None
    ) -> dict[str, Array]:
        """For each outcome, as (chain, draw, row, ...)."""
        (chains, length), given = self._thinned(draws)
        rng, found = np.random.default_rng(self._seed if seed is None else seed), {}
        for name, outcome in self.subject.observations.outcomes.items():
            evaluation = self._evaluation(outcome, measure)
            size = evaluation.size(measure)
            step, is_large = max(1, _MOST_AT_ONCE // max(size, 1)), evaluation.is_large(chains * length)
            result = np.empty(0)
            for start in range(0, chains * length, step):
                count = min(step, chains * length - start)
                own = evaluation.bind({key: each[start : start + count] for key, each in given.items()})
                part = evaluation.run(count, own, rng, is_large=is_large)[measure]
                part = collapsed(part, keep=2) if measure == "log_density" else part
                part = part[:, rows] if part.ndim > 1 else part
                result = result if start else np.empty((chains * length, *part.shape[1:]))
                result[start : start + count] = part
            found[name] = result.reshape(chains, length, *result.shape[1:])
        return found

    def predict(
        self,
        data: Data,
        review_above: float | None,
        draws: int | None,
        seed: int | None,
        stretch: float,
        executor: Executor | None,
        threads: int | None,
    ) -> Predictions:
        if review_above is not None and not (isinstance(review_above, Real) and review_above >= 0):
            raise OptionError(f"review_above must be a number, 0 or more, but is {review_above!r}")
        sources = None if data is None else Sources(data, "the new data")
        shape, given = self._thinned(draws)
        seed = self._seed if seed is None else whole_number("seed", seed, least=0)
        done, failed = {}, {}
        for name, outcome in self.subject.observations.outcomes.items():
            try:
                predictor = Predictor(self.subject, outcome, given, math.prod(shape), seed)
                done[name] = predictor(sources, review_above, stretch, executor, threads)
            except (CompileError, MissingDataError) as error:
                failed[name] = error
        if not done:
            raise next(iter(failed.values()))
        for name, cause in failed.items():
            warnings.warn(f"'{name}' is not predicted: {cause}", BmodWarning, stacklevel=3)
        return Predictions(done, sources or self.subject.sources)

    def _compile(self, outcome: Outcome, measure: Measure) -> Evaluation:
        return self.subject.observations.on_own_rows(outcome, [measure], self.subject.arrays)

    def _thinned(self, draws: int | None) -> tuple[tuple[int, int], Arrays]:
        """About `draws` in all, evenly spaced in each chain, along one axis."""
        chains, length = self._shape
        wanted = chains * length if draws is None else whole_number("draws", draws, least=1)
        shape = min(chains, wanted), min(length, math.ceil(wanted / chains))
        kept = (
            slice(None)
            if shape[1] == length
            else np.linspace(0, length, shape[1], endpoint=False).astype(int)
        )
        arrays = {name: each[: shape[0], kept] for name, each in self._variables.items()}
        return shape, {name: each.reshape(math.prod(shape), *each.shape[2:]) for name, each in arrays.items()}
