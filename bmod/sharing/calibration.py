"""Simulation-based calibration (Talts et al., 2018): draw the truth from the prior, data from the truth,
and fit the data. If model and backend are right, the truth's rank among the draws is uniform.
"""

import secrets
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bmod import BmodWarning
from bmod.elements import element_name
from bmod.grammar.errors import BmodError
from bmod.model import Model
from bmod.plugins import Array, Backend, OptionError
from bmod.results import Fit
from bmod.sampling import Executor, spread, whole_number
from bmod.sampling.progress import Progress, Row, display

from .plots.curves import evenly
from .ranks import Calibration

Values = Mapping[str, NDArray[Any]]

_LEAST_SIMULATIONS = 20
_RANKED_DRAWS = 99  # Few enough to be nearly independent in any fit that passes its checks.
_LARGEST_DERIVED = 100
_ROUNDING_ERROR = 1e-12


class _Trial(NamedTuple):
    truth: Values
    seed: int


class _Ranked(NamedTuple):
    ranks: dict[str, float]
    doubt: str | None


def calibrate(
    model: Model,
    backend: str | Backend = "nuts",
    *,
    simulations: int = 200,
    simulate_from: Model | None = None,
    seed: int | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    **settings: Any,
) -> Calibration:
    """Fit `simulations` data sets that the model's prior made, and test the ranks of the true values.

    With `simulate_from`, that model makes them instead: a plain statement of what `model` is meant to be.
    Any other keyword goes to `Model.sample`. The same seed gives the same ranks, wherever the fits run.
    """
    simulations = whole_number("simulations", simulations, least=_LEAST_SIMULATIONS)
    seed = whole_number("seed", secrets.randbits(31) if seed is None else seed, least=0)
    threads = None if threads is None else whole_number("threads", threads, least=1)
    simulated = (simulate_from or model).simulate(draws=simulations, seed=seed)
    seeds = np.random.SeedSequence(seed).spawn(1)[0].generate_state(simulations).tolist()
    trials = [
        _Trial({name: each[k] for name, each in simulated.items()}, seeds[k]) for k in range(simulations)
    ]
    run = partial(_run, model, simulated.outcomes, {"backend": backend, **settings})
    tally, results = Progress(), []
    tally.phase, tally.rows = "calibrating", [Row("fits", simulations)]
    with display(tally, progress) as refresh, warnings.catch_warnings(action="ignore", category=BmodWarning):
        for result in spread(run, trials, executor, threads, refresh):
            results.append(result)
            tally.advance(0, 1)
            refresh()
    return _gathered(results, seed)


def _run(
    model: Model, outcomes: tuple[str, ...], settings: dict[str, Any], trial: _Trial
) -> _Ranked | BmodError:
    try:
        model = model.with_outcomes({name: trial.truth[name] for name in outcomes})
        fit = model.sample(seed=trial.seed, threads=1, progress=False, output=False, **settings)
    except OptionError:
        raise
    except BmodError as error:
        return error
    kept = np.unravel_index(
        evenly(fit.run.chains * fit.run.draws, _RANKED_DRAWS), (fit.run.chains, fit.run.draws)
    )
    draws = {name: fit[name][kept] for name in _comparable(fit, trial.truth)}
    rng, ranks = np.random.default_rng([trial.seed, 1]), {}
    for name, values in draws.items():
        own = _ranks(trial.truth[name], values, rng)
        for position, rank in enumerate(own.ravel().tolist() if name not in fit.run.weights else []):
            ranks[element_name(name, own.shape, position, fit.axes.get(name, ()))] = rank
    parameters = [name for name, block in fit.blocks.items() if block == "parameters"]
    if draws.keys() >= {*parameters}:
        # A backend that returned the prior would pass on every parameter, but not here (Modrák et al., 2025).
        points = [{name: draws[name][k] for name in parameters} for k in range(len(kept[0]))]
        truth, *others = (_log_density(model, each) for each in [trial.truth, *points])
        ranks["log density"] = float(_ranks(np.array(truth), np.array(others), rng))
    return _Ranked(ranks, None if fit.trustworthy else fit.warnings[0])


def _comparable(fit: Fit, truth: Values) -> list[str]:
    names = [
        name
        for name, draws in fit.items()
        if name in truth
        and truth[name].shape == draws.shape[2:]
        and (fit.blocks[name] == "parameters" or truth[name].size <= _LARGEST_DERIVED)
    ]
    if not names:
        raise BmodError(
            "the simulation has no true value for any variable of the model",
            hint="give the parameters the same names and sizes in both",
        )
    return names


def _log_density(model: Model, values: Values) -> float:
    try:
        return model.value_and_grad(model.unconstrain(values))[0]
    except BmodError:  # Outside the model's support, or rounded to its edge.
        return -np.inf


def _ranks(truth: NDArray[Any], draws: NDArray[Any], rng: np.random.Generator) -> Array:
    """As a fraction. Spread evenly over its ties and its own step, it is uniform for any number of draws."""
    tied = np.isclose(draws, truth, rtol=_ROUNDING_ERROR, atol=0, equal_nan=True)
    below, ties = ((draws < truth) & ~tied).sum(axis=0), tied.sum(axis=0)
    return np.asarray((below + rng.random(truth.shape) * (ties + 1)) / (len(draws) + 1))


def _gathered(results: list[_Ranked | BmodError], seed: int) -> Calibration:
    """Failures depend on the data alone, so the ranks of the other fits are still uniform."""
    failures = [each for each in results if isinstance(each, BmodError)]
    fitted = [each for each in results if isinstance(each, _Ranked)]
    if 2 * len(failures) > len(results):
        first = failures[0]
        message = (
            f"{len(failures)} of {len(results)} simulated data sets could not be fitted: {first.message}"
        )
        raise type(first)(message, first.span, first.hint)
    doubts = []
    if failures:
        doubts.append(
            f"{len(failures)} of {len(results)} fits failed, and are left out. The first: {failures[0]}"
        )
    if untrusted := [each.doubt for each in fitted if each.doubt]:
        doubts.append(
            f"{len(untrusted)} of {len(fitted)} fits failed their own checks. The first: {untrusted[0]}"
        )
    ranks = {name: np.array([each.ranks[name] for each in fitted]) for name in fitted[0].ranks}
    return Calibration(ranks, seed, doubts)
