"""A fit's outcomes, from its source, its data and the draws of its parameters."""

import math
import warnings
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from numbers import Real

import numpy as np

from bmod import BmodWarning
from bmod.compiler.observations import Evaluation, Measure, Outcome
from bmod.data import Data, MissingDataError, Sources
from bmod.data.compounds import with_leaves
from bmod.grammar.errors import BmodError, CompileError
from bmod.plugins import OptionError
from bmod.sampling import Executor, whole_number

from .batches import Window, window
from .drawing import JointDraws
from .figures import collapsed
from .kept_model import Arrays, KeptModel
from .levels import Levels
from .planning import evenly
from .predictor import Predictor, Settings
from .reading import Array
from .results import Predictions
from .room import refuse_too_large

_MOST_AT_ONCE = 2**20  # Values. The memory of a larger array would be fetched from the system each time.
_LARGEST_PART = 5 * 10**7  # Values, where a part costs as much as the whole.
_MANY_ROWS = 20_000


class Fitted:
    def __init__(self, model: KeptModel, variables: Arrays, shape: tuple[int, int], seed: int) -> None:
        """Each of the `variables` begins with the axes in `shape`: the chains and their draws."""
        self.model, self._shape, self._seed = model, shape, seed
        self._evaluation, self._suited = cache(_compile), cache(partial(_suited, model))
        self._latest = lru_cache(maxsize=1)(partial(_thinned, variables, shape))
        self._windows: dict[tuple[KeptModel, Outcome, int], Window | None] = {}

    @property
    def outcomes(self) -> tuple[str, ...]:
        return tuple(self._suited(is_drawn=False).observations.outcomes)

    def measure(
        self, measure: Measure, only: str | None, rows: slice, draws: int | None, seed: int | None = None
    ) -> dict[str, Array]:
        """For each outcome, as (chain, draw, row, ...)."""
        model = self._suited(is_drawn=measure == "draw")
        (chains, length), given = self._thinned(model, draws)
        rng = np.random.default_rng(self._seed if seed is None else whole_number("seed", seed, least=0))
        count, found = chains * length, {}
        for name in model.observations.outcomes if only is None else [only]:
            outcome, is_part = model.outcome(name), measure == "log_density" and rows != slice(None)
            if is_part and (some := self._window(model, outcome, given, count)):
                values = some(rows)
            else:
                values = _by_draws(
                    self._evaluation(model, outcome, measure), measure, rows, count, given, rng
                )
            if measure != "log_density" and (levels := Levels.of(model, outcome)):
                values = levels.decoded(values)
            found[name] = values.reshape(chains, length, *values.shape[1:])
        return found

    def labels(self, name: str) -> tuple[str, ...]:
        """What the numbers of an outcome stand for, if that is not themselves."""
        model = self._suited(is_drawn=False)
        outcome = model.observations.outcomes[name]
        if recipe := (model.analysed.recipes or {}).get(outcome.subject.name):
            return () if Levels.of(model, outcome) else recipe.labels
        return model.labels.get(outcome.subject.name, ())

    def log_densities(self, name: str) -> tuple[tuple[int, ...], Iterator[Array]]:
        """The shape of one outcome's, and those of some of its rows at a time, as (draw, row, ...)."""
        model, count, rng = self._suited(is_drawn=False), math.prod(self._shape), np.random.default_rng(0)
        outcome, (_, given) = model.outcome(name), self._thinned(model, None)
        of_whole = partial(_by_draws, self._evaluation(model, outcome, "log_density"), "log_density")
        shape = of_whole(slice(None), 1, given, rng).shape[1:]
        some = self._window(model, outcome, given, count)
        step = max(1, (2 * _MOST_AT_ONCE if some else _LARGEST_PART) // max(1, count * math.prod(shape[1:])))
        parts = (slice(start, start + step) for start in range(0, shape[0] if shape else 1, step))
        return shape, (some(part) if some else of_whole(part, count, given, rng) for part in parts)

    def _window(self, model: KeptModel, outcome: Outcome, given: Arrays, count: int) -> Window | None:
        """The log density of a few of very many rows, without the cost of the others, where that can be."""
        if np.size(model.arrays.get(outcome.subject.name, 0)) < _MANY_ROWS:
            return None
        if (key := (model, outcome, count)) not in self._windows:
            self._windows[key] = window(model, outcome, given, count)
        return self._windows[key]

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
        symbols = [node.symbol for node in self.model.analysed.program.data]
        sources = None if data is None else with_leaves(Sources(data, "the new data"), symbols)
        shape, given = self._thinned(model := self._suited(is_drawn=True), draws)
        seed = self._seed if seed is None else whole_number("seed", seed, least=0)
        settings, joint = Settings(review_above, seed, stretch, executor, threads), JointDraws(seed)
        done, failed = {}, {}
        for name, outcome in model.observations.outcomes.items():
            try:
                done[name] = Predictor(model, outcome, settings).predict(
                    sources, given, math.prod(shape), joint
                )
            except (CompileError, MissingDataError) as error:
                failed[name] = error
        if not done:
            raise next(iter(failed.values()))
        for name, cause in failed.items():
            warnings.warn(f"'{name}' is not predicted: {cause}", BmodWarning, stacklevel=3)
        return Predictions(done, sources or self.model.sources)

    def _thinned(self, model: KeptModel, draws: int | None) -> tuple[tuple[int, int], Arrays]:
        return self._latest(
            model, math.prod(self._shape) if draws is None else whole_number("draws", draws, least=1)
        )


def _suited(model: KeptModel, is_drawn: bool) -> KeptModel:
    """A discrete unknown stays summed out if each row has its own. If not, its draws are used."""
    observations = model.observations
    try:
        for outcome in observations.outcomes.values():
            outcome.require_density()
            if is_drawn:
                observations.has_moments(outcome)
    except CompileError:
        return model.drawable
    return model


def _thinned(
    variables: Arrays, whole: tuple[int, int], model: KeptModel, wanted: int
) -> tuple[tuple[int, int], Arrays]:
    """About so many draws in all, evenly spaced in each chain, along one axis."""
    names, (chains, length) = [node.symbol.name for node in model.analysed.program.parameters], whole
    if lacking := [name for name in names if name not in variables]:
        hint = "sample again, and keep every parameter"
        raise BmodError(f"the fit has no draws of the parameter '{lacking[0]}'", hint=hint)
    shape = min(chains, wanted), min(length, math.ceil(wanted / chains))
    kept = slice(None) if shape[1] == length else evenly(length, shape[1])
    arrays = {name: variables[name][: shape[0], kept] for name in names}
    return shape, {name: each.reshape(math.prod(shape), *each.shape[2:]) for name, each in arrays.items()}


def _compile(model: KeptModel, outcome: Outcome, measure: Measure) -> Evaluation:
    return model.observations.on_own_rows(outcome, [measure], model.arrays)


def _by_draws(
    evaluation: Evaluation, measure: Measure, rows: slice, count: int, given: Arrays, rng: np.random.Generator
) -> Array:
    step, result = max(1, _MOST_AT_ONCE // max(evaluation.size(measure), 1)), np.empty(0)
    for start in range(0, count, step):
        own = evaluation.bind(
            {name: given[name][start : min(start + step, count)] for name in evaluation.given}
        )
        part = evaluation.run(min(step, count - start), own, rng, in_all=count)[measure]
        part = collapsed(part, keep=2) if measure == "log_density" else part
        part = part[:, rows] if part.ndim > 1 else part
        if not start:
            refuse_too_large(count, part[0].size)
            result = np.empty((count, *part.shape[1:]))
        result[start : start + step] = part
    return result
