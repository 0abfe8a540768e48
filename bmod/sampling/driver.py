"""Runs a backend of either kind on a target, and gathers what it made."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np
from numpy.random import Generator

from bmod.plugins import Approximation, Array, Batch, OptionError

from . import memory
from .blas import one_blas_thread
from .chains import Chains, Earlier, Work
from .plan import MOVES, OUTPUTS, Draws, Plan, whole_number
from .progress import Progress, display
from .recording import Outputs, Record, Tally
from .remote import Executor
from .supervision import SupervisedTarget
from .turns import PIECE_VALUES
from .workers import Workers, usable_cores

_MOST_WAITING = 256  # Threads that each wait for a chain on an executor, and so take no core.


class Keeper(Protocol):
    def expect(self, size: int, checkpoints: bool) -> None:
        """Called before the run with the bytes that its draws will take. It may refuse them."""

    def watch(self, chains: Chains) -> None:
        """Called on the caller's own thread: ten times a second, and once more if the run is stopped."""


def run(
    work: Work,
    plan: Plan,
    *,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    wanted: Callable[[Draws], int] = lambda _: 0,
    keeper: Keeper | None = None,
    earlier: Earlier | None = None,
) -> Draws:
    """The same seed gives the same draws, on any threads or workers, and however often it is resumed.

    The run uses only children of `SeedSequence(seed)`, so `default_rng(seed)` is independent of it.
    Chains go on for as long as `wanted` asks for more draws than they have, and memory lasts.
    Without a `keeper` they make no checkpoint.
    """
    threads = whole_number("threads", usable_cores() if threads is None else threads, least=1)
    tally = Progress()
    target = SupervisedTarget(work.target, threads, executor, tally)
    made: list[Chains] = []

    def cancel() -> None:
        target.cancel()
        work.outputs.cancel()

    workers = Workers(min(plan.chains, _MOST_WAITING if executor else threads), cancel)

    def admit(planned: Plan, checkpoints: bool) -> None:
        memory.refuse_too_many(work.outputs.kept, planned)
        if keeper:
            keeper.expect(planned.draws * memory.draw_size(work.outputs.kept, planned.chains), checkpoints)

    def begin(workers: Workers) -> Draws:
        target.share_cores(workers.count)
        algorithm = work.backend.load(target, work.options) if target.dim else _Still(target)
        if isinstance(algorithm, Approximation):
            admit(replace(plan, chains=1), checkpoints=False)
            target.share_cores(1)
            return _approximate(algorithm, target, work.outputs, plan, tally)
        own = plan if target.dim else replace(plan, warmup=0)
        admit(replace(own, draws=earlier.checkpoint.goal) if earlier else own, checkpoints=True)
        memory.refuse_long_warmup(own, target.dim)
        chains = Chains(work, algorithm, target, own, workers, tally, executor, resumable=bool(keeper))
        made.append(chains)
        with one_blas_thread():
            chains.begin(earlier)
            return chains.draw(chains.goal)

    with display(tally, shown=progress) as redraw:

        def refresh() -> None:
            if made and keeper:
                keeper.watch(made[0])
            redraw()

        waiting = refresh if keeper or progress else None
        try:
            draws = workers.conduct(begin, waiting)
            # Growing takes a second copy.
            affordable = partial(memory.most_draws, work.outputs.kept, plan.chains, copies=2)
            while draws.markov and (total := affordable(wanted(draws))) > draws.count:
                del draws  # Its arrays are about to be replaced.
                with one_blas_thread():
                    draws = workers.conduct(lambda _: made[0].draw(total), waiting)
        except BaseException:
            if made and keeper:
                keeper.watch(made[0])
            raise
        return draws


class _Still:
    """The sampler for a model without parameters, which has only its generated quantities to draw."""

    def __init__(self, target: SupervisedTarget) -> None:
        self._target = target

    def init(self, start: Array, rng: Generator) -> Array:
        return np.array(self._target.value(start))

    def advance(self, state: Array, n: int, rng: Generator) -> Batch:
        return Batch(np.empty((n, 0)), {"lp": np.full(n, state)})


def _approximate(
    method: Approximation, target: SupervisedTarget, outputs: Outputs, plan: Plan, progress: Progress
) -> Draws:
    if plan.thin > 1:
        raise OptionError(
            "thin is for chains, and this backend's draws are independent", hint="take fewer draws"
        )
    progress.begin_fitting()
    with one_blas_thread():
        fitted = method.fit(plan.draws, plan.rng(MOVES))
    record, tally, rng = Record.empty(1, outputs), Tally.empty(target.dim), plan.rng(OUTPUTS)
    record.reserve(count := len(fitted.positions))
    step, report = max(1, PIECE_VALUES // (target.dim + outputs.width)), fitted.report
    for first in range(0, count, step):
        record.put(0, first, tally.generate(outputs, fitted.positions[first : first + step], rng), {})
    evaluations = target.evaluations + report.native_evaluations
    draws = Draws(record.values, {}, count, [tally], evaluations, plan.seed, 0, False)
    return replace(
        draws, doubts=report.doubts, choices=report.choices, findings=report.findings, extras=fitted.extras
    )
