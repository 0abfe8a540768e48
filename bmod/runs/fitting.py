"""Carries out a request, and makes a judged fit of its draws."""

import logging
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bmod import BmodWarning, sampling
from bmod.elements import fitting
from bmod.grammar.errors import BmodError, EvaluationError
from bmod.plugins import Doubt, describe_options
from bmod.results import Fit, Run, Variable, draws_wanted, judge
from bmod.results.summary import GOOD_ESS
from bmod.results.verdict import judge_dropped
from bmod.sampling import Draws, Earlier, Executor
from bmod.sampling.recording import with_nan

from .conflicts import prior_conflicts
from .keeping import Keeper
from .request import Request
from .subject import KeptOutputs, Subject, SubjectTarget

_log = logging.getLogger("bmod")


class GenerationError(EvaluationError):
    """A fault in the generated quantities. The draws of the rest are in `fit`."""

    fit: Fit


class VerdictWarning(BmodWarning):
    """A doubt that the fit's verdict has too."""


def warn_of_doubts(fit: Fit, stacklevel: int) -> None:
    for message in fit.warnings:
        warnings.warn(message, VerdictWarning, stacklevel=stacklevel + 1)


class Fitting:
    def __init__(self, subject: Subject, request: Request, threads: int | None, spent: float = 0) -> None:
        """A run that is resumed has already `spent` some seconds."""
        if not subject.compiled.outputs:
            raise BmodError(
                f"{subject.source.name} has nothing to sample",
                hint="declare a variable in a parameters or generated quantities block",
            )
        self._subject, self._request, self._threads = subject, request, threads
        self._dropped, self._began = request.dropped(subject.compiled.outputs), time.perf_counter() - spent
        target, outputs = (
            SubjectTarget(subject, request.engine, request.init),
            KeptOutputs(subject, self._dropped),
        )
        self._work = sampling.Work(target, outputs, request.backend, request.options)
        self._latest: Fit | None = None

    def run(
        self, keeper: Keeper, executor: Executor | None, progress: bool, earlier: Earlier | None = None
    ) -> Fit:
        """For the user's own call: with checkpoints, the saved file, and a warning for each doubt."""
        if progress and self._subject.bound.weights and self._request.backend.name == "nuts":
            _log.info("NUTS can take many minutes on a network; --backend ensemble is far quicker.")
        with keeper.guarding(self._unfinished):
            draws = self._draws(executor=executor, progress=progress, keeper=keeper, earlier=earlier)
            fit = self._latest or self._judged(draws)
            fault = next((tally.first_failure for tally in draws.tallies if tally.fatal), None)
            keeper.finish(fit, at_risk=bool(fault))
        if fault:
            where = f"saved in {fit.path}" if fit.path else "in this error's `fit`"
            error = GenerationError(f"{fault}\nThe draws are {where}, with NaN where that failed.")
            error.fit = fit
            raise error
        warn_of_doubts(fit, stacklevel=3)
        return fit

    def alone(self) -> Fit:
        """As one of many: silent, and with the planned number of draws, evenly spaced if it went on."""
        draws, count = self._draws(progress=False), self._request.plan.draws
        if draws.count <= count:
            return self._latest or self._judged(draws)
        chosen = np.arange(count) * draws.count // count
        values, stats = (
            {name: own[:, chosen] for name, own in each.items()} for each in (draws.values, draws.stats)
        )
        tallies = [replace(each, failures=-(-each.failures * count // draws.count)) for each in draws.tallies]
        return self._judged(replace(draws, values=values, stats=stats, count=count, tallies=tallies))

    def _draws(self, **how: Any) -> Draws:
        request = self._request

        def wanted(draws: Draws) -> int:
            if request.ess is None:
                return 0
            fit = self._judged(draws)
            total = draws_wanted(fit, request.ess, request.plan.draws)
            self._latest = fit if total <= draws.count else None  # Or it would keep the old arrays alive.
            return total

        return sampling.run(self._work, request.plan, threads=self._threads, wanted=wanted, **how)

    def _judged(self, draws: Draws) -> Fit:
        fit, extremes = self._fit(draws), np.array([tally.extremes for tally in draws.tallies])
        ours = judge(fit, extremes, self._request.ess or GOOD_ESS) if draws.markov else ()
        conflicts = prior_conflicts(self._subject.program, fit)
        fit.doubts = (*ours, *draws.doubts, *_failures(draws), *self._unjudged(draws), *conflicts)
        return fit

    def _unfinished(self, draws: Draws) -> Fit:
        fit = self._fit(draws)
        fit.run = replace(fit.run, finished=False)
        message = "The run is unfinished, so its draws have not been judged. `bmod resume` goes on with it."
        fit.doubts = (Doubt(message, severe=True),)
        return fit

    def _unjudged(self, draws: Draws) -> Iterator[Doubt]:
        outputs = self._subject.compiled.outputs
        names = [each.name for each in outputs if each.block == "parameters" and each.name in self._dropped]
        if names and draws.markov and "lp" in draws.stats:
            yield from judge_dropped(names, draws.stats["lp"])

    def _fit(self, draws: Draws) -> Fit:
        subject, request, bound = self._subject, self._request, self._subject.bound
        variables = {
            each.name: Variable(
                each.block,
                with_nan(draws.values[each.name]),
                fitting(bound.axes.get(each.name, ()), each.shape),
            )
            for each in subject.compiled.outputs
            if each.name in draws.values
        }
        run = Run(
            model=subject.source.name,
            source=subject.source.text,
            includes=dict(subject.source.includes),
            backend=request.backend.name,
            engine=request.engine,
            options={
                each.name: getattr(request.options, each.name) for each in describe_options(request.backend)
            },
            choices=dict(draws.choices),
            chains=len(draws.tallies),
            draws=draws.count,
            warmup=draws.warmup,
            seed=draws.seed,
            data_seed=subject.seed,
            gradient_evaluations=int(draws.gradient_evaluations),
            seconds=time.perf_counter() - self._began,
            markov=draws.markov,
            findings=list(draws.findings),
            notes=list(bound.notes),
            weights=bound.weights,
            thin=request.plan.thin,
            ess=request.ess,
            dropped=self._dropped,
            general=subject.is_general,
        )
        data = bound.arrays
        data_axes = {name: fitting(bound.axes.get(name, ()), each.shape) for name, each in data.items()}
        fit = Fit(run, variables, draws.stats, data, draws.extras, (), self._threads, data_axes, bound.labels)
        fit.checkpoint = draws.checkpoint
        return fit


def _failures(draws: Draws) -> Iterator[Doubt]:
    if failed := [tally for tally in draws.tallies if tally.failures]:
        total, first = draws.count * len(draws.tallies), max(failed, key=lambda tally: tally.fatal)
        count = min(total, sum(tally.failures for tally in failed))
        yield Doubt(
            f"The generated quantities failed in {count} of {total} draws, and are NaN there. "
            f"The first failure, at {first.first_failure.splitlines()[0]}",
            severe=first.fatal or count == total,
        )
