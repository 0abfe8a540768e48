"""The file of one run: claimed for its checkpoints, and at the end replaced by its fit."""

import tempfile
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from bmod.grammar import files
from bmod.results import Fit, FitFileError, check_writable, storage
from bmod.results.endings import require_ending

from .signals import undisturbed

# A path; True for a new file in the default folder; None for a file only while one is needed; False for none.
Output = str | PathLike[str] | bool | None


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

    def expect(self, size: int, checkpoints: bool) -> None:
        """The last checkpoint stays until the fit is whole. The file of a resumed run makes way for it."""
        if self.is_wanted:
            freed = self._mark.size if self._mark else 0
            copy = max(size - freed, 0) * checkpoints
            check_writable(self.output, "the fit" + " and its checkpoint" * bool(copy), size + copy)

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
