"""Fits of one model to each group of rows: shared out, gathered and saved."""

import itertools
import logging
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from bmod.data import Data, Sources, file_beside
from bmod.data.splitting import Split
from bmod.grammar.parser import read_source
from bmod.inits import InitSource
from bmod.plugins import Backend, OptionError
from bmod.results import Fit, FitFileError
from bmod.results.combining import Group, combine
from bmod.sampling import Executor, spread, whole_number
from bmod.sampling.progress import Progress, Row, display
from bmod.sampling.workers import usable_cores
from bmod.target import Engine

from . import keeping
from .fitting import warn_of_doubts
from .group_fitter import GroupFitter, all_failed
from .place import Output, Place
from .request import Request
from .signals import unwinding

# For an executor, where each task has a price.
_ROWS_PER_TASK, _GROUPS_PER_TASK, _FEWEST_TASKS, _MOST_TASKS = 2000, 16, 64, 2000
_WORTH_PROCESSES = 100  # Fewer groups are either done before those start, or large enough for threads.
_REFRESH_SECONDS = 0.1
_SAVING_SHARE = 0.1  # Of a run's time, what saving the groups so far may take.

_log = logging.getLogger("bmod")


def sample_by(
    path: str | PathLike[str],
    data: Data,
    by: str,
    backend: str | Backend = "nuts",
    *,
    chains: int = 4,
    draws: int | None = None,
    warmup: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool = True,
    engine: Engine = "native",
    init: InitSource | None = None,
    thin: int = 1,
    keep: str | Iterable[str] | None = None,
    output: Output = None,
    executor: Executor | None = None,
    processes: bool = False,
    **options: Any,
) -> Fit:
    """Fit the model file to the rows of each label in the column `by`, and combine the fits in one.

    Every variable gets the groups as its first axis. A group that fails is left out, and named in
    `fit.run.failed` and in the verdict. The settings are those of `Model.sample`.
    With `processes`, many groups go to `threads` worker processes. These import the main script, so its
    own work must be under `if __name__ == "__main__"`.
    """
    if options.pop("ess", None) is not None:
        raise OptionError(
            "ess cannot be set for groups, which all keep the same number of draws", hint="set draws"
        )
    counts = {"chains": chains, "draws": draws, "warmup": warmup, "thin": thin, "seed": seed}
    request, place = Request.of(backend, options, None, engine, init, keep, **counts), Place(output)
    threads = whole_number("threads", usable_cores() if threads is None else threads, least=1)
    source, seed = read_source(Path(path)), request.plan.seed
    fitter = GroupFitter(source, Sources(file_beside(Path(path)) if data is None else data), by, request)
    fitter.check(place)
    count = len(fitter.split.labels)
    gathering = _Gathering(fitter.split, place, partial(combine, seed=seed, threads=threads))
    with unwinding(), gathering.guarding():
        with display(gathering.progress, shown=progress) as refresh, ExitStack() as stack:
            if processes and not executor and threads > 1 and count >= _WORTH_PROCESSES:
                from .processes import local_workers

                executor = stack.enter_context(local_workers(min(threads, count)))
            tasks = _tasks(fitter.split, batched=executor is not None)
            gathering.take(partial(spread, fitter, tasks, executor, threads), refresh)
        place.finish(fit := gathering.combined())
    warn_of_doubts(fit, stacklevel=2)
    return fit


def _tasks(split: Split, batched: bool) -> list[list[int]]:
    count = len(split.labels)
    size = min(_GROUPS_PER_TASK, _ROWS_PER_TASK // int(split.sizes.mean()), count // _FEWEST_TASKS)
    step = max(1, size, count // _MOST_TASKS) if batched else 1
    return [list(task) for task in itertools.batched(range(count), step, strict=False)]


class _Gathering:
    """The groups that are done. They are saved from time to time, and when the run is stopped."""

    def __init__(self, split: Split, place: Place, combine: Callable[..., Fit]) -> None:
        self._split, self._place, self._combine, self._began = split, place, combine, time.perf_counter()
        self._groups, self.progress = list[Group](), Progress()
        self.progress.phase, self.progress.rows = "fitting", [Row("groups", len(split.labels))]

    def take(
        self,
        spread: Callable[[Callable[[], None]], Generator[list[Group]]],
        refresh: Callable[[], None],
    ) -> None:
        """`spread` gives the results, and calls its argument while it waits."""
        shown, saved, due = 0.0, 0, time.monotonic() + keeping.CHECKPOINT_SECONDS

        def poll() -> None:
            nonlocal shown, saved, due
            if (now := time.monotonic()) > shown + _REFRESH_SECONDS:
                shown, self.progress.rows[0].done = now, len(self._groups)
                refresh()
            if now > due and saved < len(self._groups) < len(self._split.labels):
                self._save()
                saved = len(self._groups)
                due = now + max(keeping.CHECKPOINT_SECONDS, (time.monotonic() - now) / _SAVING_SHARE)

        with closing(spread(poll)) as results:
            for groups in results:
                self._groups += groups
                poll()

    @contextmanager
    def guarding(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            if path := self._save():
                _log.warning("Saved the first %s groups as %s.", f"{len(self._groups):,}", path)
            raise

    def combined(self) -> Fit:
        if not any(group.run for group in self._groups):
            raise all_failed(self._split, self._groups[0].failure)
        seconds = time.perf_counter() - self._began
        return self._combine(self._split.name, self._groups, len(self._split.labels), seconds=seconds)

    def _save(self) -> Path | None:
        try:
            if self._place.is_allowed and any(group.run for group in self._groups):
                return self._place.write(self.combined())
        except FitFileError as error:
            _log.warning("The groups so far could not be saved: %s", error.message)
        return None
