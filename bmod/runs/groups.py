"""One fit of the same model for each group of rows."""

import logging
import math
import threading
import time
import warnings
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from bmod import BmodWarning
from bmod.analysis import analyse, elaborated, outline_of, restore
from bmod.compiler.checking.typed import Program
from bmod.data import Bound, Data, Sources, bind_program, file_beside, joined
from bmod.data.compounds import with_leaves
from bmod.data.splitting import Split
from bmod.grammar.errors import BmodError
from bmod.grammar.parser import is_short_form, read_source
from bmod.grammar.source import Source
from bmod.inits import InitSource
from bmod.plugins import Backend, OptionError
from bmod.results import Fit, FitFileError
from bmod.results.combining import Group, combine
from bmod.sampling import Executor, memory, spread, whole_number
from bmod.sampling.progress import Progress, Row, display
from bmod.sampling.workers import usable_cores
from bmod.target import Engine

from . import keeping
from .fitting import Fitting, warn_of_doubts
from .keeping import Output, Place
from .request import Request
from .reuse import SharedCode
from .signals import unwinding
from .subject import KeptOutputs, Subject, without_file

if TYPE_CHECKING:
    from bmod.compiler.elaboration import Outline

# For an executor, where each task has a price.
_ROWS_PER_TASK, _GROUPS_PER_TASK, _FEWEST_TASKS, _MOST_TASKS = 2000, 16, 64, 2000
_WORTH_PROCESSES = 100  # Fewer groups are either done before those start, or large enough for threads.
_HOPELESS = 50  # When so many fail alike before any works, the fault is no one group's.
_REFRESH_SECONDS = 0.1
_SAVING_SHARE = 0.1  # Of a run's time, what saving the groups so far may take.

_log = logging.getLogger("bmod")
_catching = threading.Lock()  # Python's warning filters are one for the process.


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
    fitter = _Fitter(source, Sources(file_beside(Path(path)) if data is None else data), by, request)
    fitter.check(place)
    count = len(fitter.split.labels)
    gathering = _Gathering(fitter.split, place, partial(combine, seed=seed, threads=threads))
    with unwinding(), gathering.guarding():
        with display(gathering.progress, shown=progress) as refresh, ExitStack() as stack:
            if processes and not executor and threads > 1 and count >= _WORTH_PROCESSES:
                from bmod.sampling.processes import local_workers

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
    return [list(range(first, min(first + step, count))) for first in range(0, count, step)]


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
            raise _all_failed(self._split, self._groups[0].failure)
        seconds = time.perf_counter() - self._began
        return self._combine(self._split.name, self._groups, len(self._split.labels), seconds=seconds)

    def _save(self) -> Path | None:
        try:
            if self._place.is_allowed and any(group.run for group in self._groups):
                return self._place.write(self.combined())
        except FitFileError as error:
            _log.warning("The groups so far could not be saved: %s", error.message)
        return None


def _total(probes: Mapping[int, memory.Kept], name: str, sizes: NDArray[np.int64]) -> int:
    """Roughly the elements of a variable in all groups: it is as large in each, or grows with the rows."""
    counts = {size: math.prod(kept[name][0]) for size, kept in probes.items() if name in kept}
    is_per_row = len(counts) > 1 and len({count / size for size, count in counts.items()}) == 1
    size, count = min(counts.items(), key=lambda pair: pair[1])
    return count * int(sizes.sum()) // size if is_per_row else count * len(sizes)


def _all_failed(split: Split, first: str) -> BmodError:
    return BmodError(f"no group could be fitted. For {split.name} {split.labels[0]}: {first}")


class _Fitter:
    """Fits groups by their numbers, here or on a worker."""

    def __init__(self, source: Source, sources: Sources, by: str, request: Request) -> None:
        self._source, self._request, self._code = source, request, SharedCode()
        self._known: Outline | Program | None = None  # What follows from the text alone.
        if is_short_form(source):  # Tables are joined while they still have all their rows.
            self._known = outline = outline_of(source)
            keys = [outline.header(name) for name in outline.data if name in outline.indices]
            sources = joined(sources, [by, *keys], [*map(outline.header, outline.data)])
        else:
            self._known = program = analyse(source, None, None).program  # Its warnings are no one group's.
            sources = with_leaves(sources, [node.symbol for node in program.data])
        self.split = Split(sources, by)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {
            "_known": None,
            "_request": replace(self._request, init=without_file(self._request.init)),
        }

    def check(self, place: Place) -> None:
        """Reads the columns that the model needs, and refuses at once a run that cannot work."""
        failures, sizes, plan = list[str](), self.split.sizes, self._request.plan
        probes: dict[int, memory.Kept] = {}  # The shapes for two numbers of rows, from which the rest follow.
        for group, size in enumerate(sizes.tolist()):
            if len(probes) == 2 or (not probes and len(failures) == _HOPELESS and len(set(failures)) == 1):
                break
            try:
                if size not in probes:
                    subject, _ = self._subject(group)
                    probes[size] = KeptOutputs(subject, self._request.dropped(subject.compiled.outputs)).kept
            except OptionError:
                raise
            except BmodError as error:
                failures.append(str(error))
        if not probes:
            raise _all_failed(self.split, failures[0])
        kept = {name: ((_total(probes, name, sizes),), float) for name in next(iter(probes.values()))}
        memory.refuse_too_many(kept, plan, copies=2)  # Combining takes a second copy.
        place.expect(plan.draws * memory.draw_size(kept, plan.chains))

    def __call__(self, groups: list[int]) -> list[Group]:
        return [self._fit(group) for group in groups]

    def _fit(self, group: int) -> Group:
        label, request = self.split.labels[group], self._request
        # From its label, so that a group's draws do not depend on which others there are.
        seed = request.plan.seed << 32 | zlib.crc32(label.encode())
        try:
            subject, remarks = self._subject(group)
            fit = Fitting(subject, replace(request, plan=replace(request.plan, seed=seed)), threads=1).alone()
        except OptionError, MemoryError:
            raise
        except BmodError as error:
            return Group(label, failure=str(error))
        except Exception as error:  # A backend's own, which need not cost the other groups either.
            return Group(label, failure=f"{type(error).__name__}: {error}")
        return Group.of(label, fit, remarks)

    def _subject(self, group: int) -> tuple[Subject, list[str]]:
        sources = self.split.sources(group)
        with _catching, warnings.catch_warnings(record=True, action="always", category=BmodWarning) as caught:
            if self._known is None:
                is_short = is_short_form(self._source)
                self._known = (
                    outline_of(self._source) if is_short else restore(self._source, {}, {}, {}).program
                )
            if isinstance(self._known, Program):
                blocks, program, data, notes = None, self._known, cast("Data | Bound", sources), []
            else:
                blocks, program, data, _ = elaborated(self._known, sources)
                notes = list(map(str, program.warnings))
            bound = bind_program(program, data)
        counts = {self.split.sizes[group], *map(len, bound.labels.values())}
        compile = partial(self._code.compile, blocks, counts)
        remarks = notes + [str(each.message) for each in caught if each.category is BmodWarning]
        return Subject(self._source, program, bound, self._request.plan.seed, compile), remarks
