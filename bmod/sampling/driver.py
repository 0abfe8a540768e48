"""Runs a backend of either kind on a target, and gathers what it made."""

import os
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.plugins import Approximation, Array, Backend, Doubt, OptionError, Report, Sampler, Target
from bmod.plugins.starts import starting_point

from .blas import one_blas_thread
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
    outputs: int = 0,
    wanted: Callable[[Draws], int] = lambda _: 0,
) -> Draws:
    """Draw from `target`. The same seed gives the same draws, whatever the number of threads.

    A setting out of range is an `OptionError`. The run uses only children of `SeedSequence(seed)`,
    so `default_rng(seed)` is independent of it. `outputs` is how many values the caller will keep for
    each draw. Chains go on for as long as `wanted` asks for more draws than they have, and memory lasts.
    """
    chains = whole_number("chains", chains, least=1)
    plan = _Plan(
        chains=chains,
        gradient=backend.gradient,
        draws=whole_number("draws", backend.draws if draws is None else draws, least=1),
        warmup=whole_number("warmup", backend.warmup if warmup is None else warmup, least=0),
        seed=whole_number("seed", secrets.randbits(31) if seed is None else seed, least=0),
    )
    threads = whole_number("threads", usable_cores() if threads is None else threads, least=1)
    supervised, tally = SupervisedTarget(target, threads), Progress()
    workers, most = Workers(min(chains, threads), supervised.cancel), _most_draws(plan, target.dim, outputs)

    def begin(workers: Workers) -> "Draws | _Sampling":
        if target.dim == 0:
            return _without_parameters(supervised, plan)
        algorithm = backend.load(supervised, options)
        if isinstance(algorithm, Approximation):
            return _approximate(algorithm, supervised, plan, tally)
        return _Sampling(algorithm, supervised, plan, tally, workers)

    with display(tally, shown=progress) as refresh:
        sampling = workers.conduct(begin, refresh)
        if isinstance(sampling, Draws):
            return sampling
        while (total := min(wanted(sampling.draws), most)) > sampling.draws.positions.shape[1]:
            workers.conduct(lambda _: sampling.extend(total), refresh)
        return sampling.draws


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
_STATISTICS = 12  # Roughly the values that a draw takes beside its position.


def whole_number(name: str, value: object, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise OptionError(f"{name} must be a whole number of at least {least}, but is {value!r}")
    return int(value)


def _most_draws(plan: _Plan, dim: int, outputs: int) -> int:
    """How many fit in memory, for each chain. A plan that asks for more is refused."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    each = 8 * plan.chains * (2 * dim + outputs + _STATISTICS)
    for name, count in (("draws", plan.draws), ("warmup", plan.warmup)):
        if count * each > memory:
            raise OptionError(
                f"{name} is too large: {count:,} for each of {plan.chains:,} chains do not fit in "
                f"this machine's {memory / 1e9:.0f} GB of memory",
                hint=f"at most {memory // each:,} would fit, and a few thousand are usually enough",
            )
    return memory // each // 2  # Going on takes a second copy.


class _Sampling:
    """Chains that have warmed up and made the planned draws, and that can go on."""

    def __init__(
        self,
        sampler: Sampler[Any],
        target: SupervisedTarget,
        plan: _Plan,
        progress: Progress,
        workers: Workers,
    ) -> None:
        self._sampler, self._target, self._plan, self._progress = sampler, target, plan, progress
        rngs = [plan.rng(_MOVES, chain) for chain in range(plan.chains)]

        def init(chain: int) -> Any:
            return sampler.init(_start(target, plan, chain), rngs[chain])

        progress.begin_chains(plan.chains, plan.warmup, plan.draws)
        self._chains = chains = ThreadedChains(workers.map(init, range(plan.chains)), rngs, workers, progress)
        with one_blas_thread():
            if hasattr(sampler, "warm_up"):
                sampler.warm_up(chains, plan.warmup)
            else:
                chains.run(sampler.advance, plan.warmup)
            progress.end_warmup()
            self.draws = self._reported(*chains.collect(sampler.advance, plan.draws, target.dim))

    def extend(self, total: int) -> None:
        self._progress.extend(total)
        earlier, count = self.draws, total - self.draws.positions.shape[1]
        with one_blas_thread():
            positions, stats = self._chains.collect(self._sampler.advance, count, self._target.dim)
        stats = {name: np.hstack([earlier.stats[name], values]) for name, values in stats.items()}
        self.draws = self._reported(np.hstack([earlier.positions, positions]), stats)

    def _reported(self, positions: Array, stats: Mapping[str, NDArray[Any]]) -> Draws:
        sampler, plan = self._sampler, self._plan
        report = sampler.report(self._chains.states) if hasattr(sampler, "report") else Report()
        evaluations = self._target.evaluations + report.native_evaluations
        draws = Draws(
            positions, stats, evaluations, report.doubts, report.choices, plan.seed, plan.warmup, True
        )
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
