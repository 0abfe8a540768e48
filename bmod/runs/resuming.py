"""Going on with a saved run, to the draws that it would have made without a break."""

import logging
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

from bmod import __version__
from bmod.grammar.errors import BmodError
from bmod.grammar.source import Source
from bmod.plugins import Backend, OptionError
from bmod.results import Fit, FitFileError, storage
from bmod.sampling import Checkpoint, Earlier, Executor

from .fitting import Fitting
from .keeping import Keeper
from .place import Output, Place
from .request import Request
from .subject import Points, Subject

_log = logging.getLogger("bmod")


def resume(
    fit: Fit | str | PathLike[str],
    *,
    draws: int | None = None,
    ess: int | None = None,
    output: Output = None,
    backend: Backend | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Fit:
    """Finish a run that was stopped, or take a finished one on to `draws` for each chain, or to an `ess`.

    A file is brought up to date, unless there is another `output`. Give the `backend` only if it is not
    installed as a plugin. The other settings are those of `Model.sample`.
    """
    own, goes_further = None, draws is not None or ess is not None
    if not isinstance(fit, Fit):
        path = Path(fit)
        fit = _read(path, goes_further)
        own, output = fit.path, path if output is None else output
        if isinstance(output, bool) or (own == path and Path(output).resolve() != path.resolve()):
            own = None
    run = fit.run
    if run.finished and not goes_further:
        _log.info("The run had already finished. To take it further, ask for more draws or a higher ess.")
        if not own:
            Place(output).finish(fit)
        return fit
    checkpoint = _checkpoint_of(fit)
    request = _request(fit, checkpoint, backend, draws, ess)
    keeper = Keeper(Place(output, own), had=run.draws)
    source = Source(run.model, run.source, dict(run.includes))
    subject = Subject.restored(
        source, fit.data, fit.axes | fit.data_axes, fit.labels, run.data_seed, run.general
    )
    subject.bound.notes = tuple(run.notes)
    earlier = Earlier(checkpoint, dict(fit), dict(fit.stats))
    del fit  # Its arrays go as they are copied.
    return Fitting(subject, request, threads, run.seconds).run(keeper, executor, progress, earlier)


def _read(path: Path, goes_further: bool) -> Fit:
    """A run whose output was already taken left its checkpoint beside that."""
    from bmod.results.netcdf import read

    beside = None if goes_further else storage.unfinished_beside(path)
    with suppress(*[FitFileError] * bool(beside)):
        fit = read(path, even_empty=True)
        if not (beside and fit.run.finished):
            return fit
    _log.info("Going on with %s, which is newer than %s", beside, path)
    return read(beside or path, even_empty=True)


def _checkpoint_of(fit: Fit) -> Checkpoint:
    run, again = fit.run, "sample the model again"
    if run.by:
        raise BmodError(f"a fit for each {run.by} cannot be resumed", hint=again)
    if fit.checkpoint is None:
        reason = "the fit has no checkpoint" if run.markov else f"{run.backend} runs no chains"
        raise BmodError(f"there is nothing to resume: {reason}", hint=again)
    if (version := run.versions.get("bmod")) != __version__:
        raise BmodError(f"the chains are those of bmod {version}", hint=f"resume them with that, or {again}")
    return Checkpoint.read(fit.checkpoint)


def _request(
    fit: Fit, checkpoint: Checkpoint, backend: Backend | None, draws: int | None, ess: int | None
) -> Request:
    """It also sets the checkpoint's goal."""
    run = fit.run
    if backend and backend.name != run.backend:
        raise OptionError(f"the fit is of the backend '{run.backend}', not of '{backend.name}'")
    counts = {"chains": run.chains, "draws": draws, "warmup": run.warmup, "thin": run.thin, "seed": run.seed}
    request = Request.of(backend or run.backend, run.options, ess, run.engine, None, list(fit), **counts)  # type: ignore[arg-type]
    if draws is not None:
        if request.plan.draws < run.draws:
            raise OptionError(
                f"draws is the total for each chain, and the fit already has {run.draws * run.thin:,}",
                hint=f"for {draws:,} more, ask for {run.draws * run.thin + draws}",
            )
        checkpoint.first = checkpoint.goal = request.plan.draws
    elif ess is None:
        request = replace(request, ess=run.ess)
    elif run.finished:
        checkpoint.first = run.draws
    init = Points(checkpoint.starts) if checkpoint.initialised else None
    return replace(request, plan=replace(request.plan, draws=checkpoint.first), init=init)
