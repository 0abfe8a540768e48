"""Keeps a run's draws safe on disk: while it runs, when it is stopped, and when it ends."""

import logging
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from bmod.grammar import files
from bmod.grammar.errors import EvaluationError
from bmod.results import Fit, FitFileError, check_writable, storage
from bmod.results.endings import require_ending
from bmod.sampling import Chains, Draws

from .signals import undisturbed, unwinding

# A path; True for a new file in the default folder; None for a file only while one is needed; False for none.
Output = str | PathLike[str] | bool | None

CHECKPOINT_SECONDS = 10.0
# Bytes. A larger file takes its new draws at its end, until they outweigh the rest.
_ALWAYS_REWRITTEN = 2**26

_log = logging.getLogger("bmod")


class UnsavedError(FitFileError):
    """The run finished, but could not be saved where it was meant to be. Its result is `fit`."""

    fit: Fit


class _TakenError(Exception):
    """Another run finished, and took the file's name, while this one was writing."""


class _Mark(NamedTuple):
    inode: int
    size: int
    changed: int


class Place:
    """The file that a run may write its unfinished fit to. It never takes the place of another's file."""

    def __init__(self, output: Output, own: Path | None = None) -> None:
        """`own` is the file that the run is resumed from, if it may replace that."""
        self.output = None if isinstance(output, bool | None) else Path(output)
        self.is_wanted, self.is_allowed = output not in (None, False), output is not False
        if self.is_wanted:
            require_ending(self.output, ".nc", "a fit")
            check_writable(self.output)
        self._path, self._mark = own, _mark(own)

    @property
    def own(self) -> Path | None:
        """None unless there is one, and it is as this run left it."""
        return self._path if self._mark and _mark(self._path) == self._mark else None

    def expect(self, size: int) -> None:
        if self.is_wanted:
            check_writable(self.output, size=size)

    @undisturbed()
    def write(self, fit: Fit) -> Path:
        from bmod.results.netcdf import writer  # Deferred with HDF5.

        def durably(unfinished: Path) -> None:
            writer(fit)(unfinished)
            files.flush(unfinished)
            if own and not self.own:
                raise _TakenError

        try:
            if own := self.own:
                path = storage.store(durably, own, "")
            else:
                path = storage.store_unfinished(durably, self.output, Path(fit.run.model).stem)
        except _TakenError:
            return self.write(fit)
        self._path, self._mark = path, _mark(path)
        return path

    def append(self, own: Path, parts: list[bytes | memoryview]) -> None:
        try:
            storage.append(own, parts)
        finally:
            if (mark := _mark(own)) and self._mark and mark.inode == self._mark.inode:
                self._mark = mark

    @undisturbed()
    def finish(self, fit: Fit, at_risk: bool = False) -> None:
        """A fit that is `at_risk` of being lost stays on disk if its run was long enough to be there."""
        own, self.is_allowed = self.own, False  # Nothing unfinished may follow.
        if self.is_wanted or (at_risk and own):
            try:
                fit.save(self.output or own)
            except FitFileError as error:
                raise _unsaved(error, fit, own) from None
        if own and not (fit.path and fit.path.samefile(own)):
            with suppress(OSError):
                own.unlink()
                if not self.is_wanted:
                    own.parent.rmdir()  # If nothing else is in it.


class Keeper:
    def __init__(self, place: Place, had: int = 0) -> None:
        """A run that is resumed `had` some draws, and never replaces them with fewer."""
        self._place, self._had, self._due = place, had, time.monotonic() + CHECKPOINT_SECONDS
        self._chains: Chains | None = None
        self._saved: list[int] = []  # The draws of each chain that are in the file.
        self._whole_size = 0  # Of the file, without what has been added at its end.
        self._told: set[str] = set()

    def expect(self, size: int) -> None:
        self._place.expect(size)

    @contextmanager
    def guarding(self, unfinished: Callable[[Draws], Fit]) -> Iterator[None]:
        """Whatever stops the run, its draws are saved first."""
        self._unfinished = unfinished
        with unwinding():
            try:
                yield
            except BaseException as cause:
                self._rescue(cause)
                raise
            finally:
                self._chains = None

    def watch(self, chains: Chains) -> None:
        self._chains = chains
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + CHECKPOINT_SECONDS
        if fault := chains.fault:
            self._tell("fault", f"The generated quantities fail, but the run goes on without them:\n{fault}")
        try:
            if path := self._save(chains):
                self._tell(str(path), f"Keeping a checkpoint in {path}", logging.INFO)
        except FitFileError as error:
            self._tell("disk", f"The run goes on, but without a new checkpoint: {error.message}")

    def finish(self, fit: Fit, at_risk: bool) -> None:
        self._place.finish(fit, at_risk)

    @undisturbed()
    def _save(self, chains: Chains, whole: bool = False) -> Path | None:
        counts, own = chains.counts, self._place.own
        if not (self._place.is_allowed and chains.has_begun) or min(counts) < self._had:
            return None
        if own and self._saved:
            # In warm-up, only the file still has the earlier stages.
            is_large = self._whole_size > max(_ALWAYS_REWRITTEN, own.stat().st_size / 2)
            if (warming_up := not any(counts)) or is_large or whole:
                parts, counts = chains.news(self._saved)
                self._place.append(own, parts)
                self._saved = counts
                if warming_up or not whole:
                    return own
        draws, counts = chains.so_far()
        path = self._place.write(self._unfinished(draws))
        self._saved, self._whole_size = counts, path.stat().st_size
        return path

    def _rescue(self, cause: BaseException) -> None:
        place, chains, is_fault = self._place, self._chains, isinstance(cause, Exception)
        if not (chains and place.is_allowed) or (
            is_fault and not (place.own or (place.is_wanted and any(chains.counts)))
        ):
            return
        try:
            self._save(chains, whole=True)
        except FitFileError as error:
            _log.warning("The latest draws could not all be saved: %s", error.message)
        if not (self._saved and (path := place.own)):
            return
        least, most = min(self._saved), max(self._saved)
        saved = f"{least:,}{f' to {most:,}' * (most > least)} draws of each chain" if most else "the warm-up"
        elsewhere = ["--output", str(place.output)] * (place.output not in (None, path))
        advice = f" To go on: {shlex.join(['bmod', 'resume', str(path), *elsewhere])}"
        _log.warning("Saved %s as %s.%s", saved, path, advice * (not isinstance(cause, EvaluationError)))

    def _tell(self, subject: str, message: str, level: int = logging.WARNING) -> None:
        if subject not in self._told:
            self._told.add(subject)
            _log.log(level, message)


def _mark(path: Path | None) -> _Mark | None:
    with suppress(OSError):
        if path:
            status = path.stat()
            return _Mark(status.st_ino, status.st_size, status.st_mtime_ns)
    return None


def _unsaved(error: FitFileError, fit: Fit, checkpoint: Path | None) -> UnsavedError:
    """Another disk may have room."""
    hint = f"make room, and then `bmod resume {checkpoint}`" if checkpoint else error.hint
    with suppress(OSError):
        folder = Path(tempfile.mkdtemp(prefix="bmod-"))
        try:
            path = fit.save(folder / f"{Path(fit.run.model).stem}.nc")
            hint = f"it is in {path} instead; move it somewhere safe"
        except FitFileError:
            folder.rmdir()
    unsaved = UnsavedError(error.message, hint=hint)
    unsaved.fit = fit
    return unsaved
