"""Runs a backend of either kind on a target, and gathers what it made."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.plugins import Approximation, Array, Backend, Doubt, OptionError, Report, Sampler, Target
from bmod.plugins.starts import starting_point

from .chains import ThreadedChains
from .progress import Progress, display
from .supervision import SupervisedTarget
from .workers import Workers, usable_cores


@dataclass(frozen=True)
class Draws:
    """The result of a run. An approximation's draws are one chain."""

    positions: Array  # (chain, draw, dim), unconstrained.
    stats: Mapping[str, NDArray[Any]]  # Each (chain, draw), under ArviZ's names.
    gradient_evaluations: int  # Initialisation, warm-up and sampling.
    doubts: tuple[Doubt, ...]  # The backend's own; R-hat, ESS and divergences are the caller's to judge.
    choices: Mapping[str, Any]  # What the backend chose by itself, as JSON values.
    seed: int  # The one given, or the one drawn in its place.
    warmup: int
    markov: bool  # Whether these are Markov chains, to which R-hat and ESS apply.
    extras: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    findings: tuple[str, ...] = ()


def run(
    target: Target,
    backend: Backend,
    options: Any,
    *,
    chains: int = 4,
    draws: int | None = None,
    warmup: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool = True,
) -> Draws:
    """Draw from `target`. The same seed gives the same draws, whatever the number of threads.

    A setting out of range is an `OptionError`. The run uses only children of `SeedSequence(seed)`,
    so `default_rng(seed)` is independent of it.
    """
    chains = _count("chains", chains, least=1)
    plan = _Plan(
        chains=chains,
        gradient=backend.gradient,
        draws=_count("draws", backend.draws if draws is None else draws, least=1),
        warmup=_count("warmup", backend.warmup if warmup is None else warmup, least=0),
        seed=_count("seed", secrets.randbits(31) if seed is None else seed, least=0),
    )
    threads = min(chains, _count("threads", usable_cores() if threads is None else threads, least=1))
    supervised, tally = SupervisedTarget(target), Progress()

    def conduct(workers: Workers) -> Draws:
        if target.dim == 0:
            return _without_parameters(supervised, plan)
        algorithm = backend.load(supervised, options)
        if isinstance(algorithm, Approximation):
            return _approximate(algorithm, supervised, plan, tally)
        return _sample(algorithm, supervised, plan, tally, workers)

    with display(tally, shown=progress) as refresh:
        return Workers(threads, supervised.cancel).conduct(conduct, refresh)


@dataclass(frozen=True)
class _Plan:
    chains: int
    gradient: bool
    draws: int
    warmup: int
    seed: int

    def rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))


_STARTS, _MOVES = range(2)  # The two families of random streams.


def _count(name: str, value: object, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise OptionError(f"{name} must be a whole number of at least {least}, but is {value!r}")
    return int(value)


def _sample(
    sampler: Sampler[Any], target: SupervisedTarget, plan: _Plan, progress: Progress, workers: Workers
) -> Draws:
    rngs = [plan.rng(_MOVES, chain) for chain in range(plan.chains)]

    def init(chain: int) -> Any:
        return sampler.init(_start(target, plan, chain), rngs[chain])

    progress.begin_chains(plan.chains, plan.warmup, plan.draws)
    chains = ThreadedChains(workers.map(init, range(plan.chains)), rngs, workers, progress)
    if hasattr(sampler, "warm_up"):
        sampler.warm_up(chains, plan.warmup)
    else:
        chains.run(sampler.advance, plan.warmup)
    progress.end_warmup()
    positions, stats = chains.collect(sampler.advance, plan.draws, target.dim)
    report = sampler.report(chains.states) if hasattr(sampler, "report") else Report()
    evaluations = target.evaluations + report.native_evaluations
    draws = Draws(positions, stats, evaluations, report.doubts, report.choices, plan.seed, plan.warmup, True)
    return replace(draws, findings=report.findings)


def _start(target: Target, plan: _Plan, chain: int) -> Array:
    """Chains start in pairs on opposite sides, so that mirror-image modes are both found.

    The first pair chooses with care, so that some chain finds the bulk of the mass. The others stay
    dispersed, to find whatever else there is.
    """
    pair, side = (chain, 0) if target.init else divmod(chain, 2)
    rng = plan.rng(_STARTS, pair)
    return starting_point(target, rng, 2 if pair else 16, mirrored=bool(side), gradient=plan.gradient)


def _approximate(method: Approximation, target: SupervisedTarget, plan: _Plan, progress: Progress) -> Draws:
    progress.begin_fitting()
    fitted = method.fit(plan.draws, plan.rng(_MOVES))
    positions, report = fitted.positions[np.newaxis], fitted.report
    evaluations = target.evaluations + report.native_evaluations
    draws = Draws(positions, {}, evaluations, report.doubts, report.choices, plan.seed, 0, False)
    return replace(draws, extras=fitted.extras, findings=report.findings)


def _without_parameters(target: SupervisedTarget, plan: _Plan) -> Draws:
    value = target.value(starting_point(target, plan.rng(_STARTS), gradient=False))
    shape = plan.chains, plan.draws
    return Draws(
        np.empty((*shape, 0)), {"lp": np.full(shape, value)}, target.evaluations, (), {}, plan.seed, 0, False
    )
