"""Where a fit is saved, and how it gets there whole or not at all."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from os import PathLike
from pathlib import Path

from bmod.grammar import files
from bmod.grammar.errors import BmodError

_DEFAULT_FOLDER = Path("fits")
_UNFINISHED = "-unfinished"

Writer = Callable[[Path], None]
Destination = str | PathLike[str] | None  # None stands for a new file in the default folder.


class FitFileError(BmodError):
    """A fit cannot be saved, or a file is not a fit."""


def check_writable(path: Destination, what: str = "the fit", size: int = 0) -> None:
    """Raise now what storing `size` bytes would raise after a long run, and leave nothing behind."""
    with _reported(path, what):
        folder = _DEFAULT_FOLDER.absolute() if path is None else files.replaceable(path).parent
        nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
        with files.temporary_in(nearest) as trial:  # On Windows, `tempfile` answers a refusal by retrying.
            trial.touch()
        if size and (disk := shutil.disk_usage(nearest)).total and disk.free < size:
            raise OSError(
                f"it will take {size / 1e6:,.0f} MB, and the disk has {disk.free / 1e6:,.0f} MB free"
            )


def store(write: Writer, path: Destination, model: str) -> Path:
    if path is None:
        return _store_new(write, None, _numbered(_DEFAULT_FOLDER, model))
    with replacing(path) as unfinished:
        write(unfinished)
    return Path(path)


def store_unfinished(write: Writer, path: Path | None, model: str) -> Path:
    """An unfinished fit replaces nothing. If `path` is taken, it goes beside that."""
    if path is None:
        return store(write, None, model)
    return _store_new(write, path, chain([path], _numbered(path.parent, path.stem + _UNFINISHED)))


def unfinished_beside(path: Path) -> Path | None:
    """The latest file that `store_unfinished` put beside `path`, if it is newer than that."""
    with suppress(OSError):
        found = _numbers(path.parent, path.stem + _UNFINISHED).values()
        latest = max([path, *found], key=lambda file: file.stat().st_mtime_ns)
        return None if latest == path else latest
    return None


def append(path: Path, parts: Iterable[bytes | memoryview]) -> None:
    """Adds all of them, or else none."""
    with _reported(path):
        size = path.stat().st_size
        try:
            with path.open("ab") as file:
                file.writelines(parts)
                file.flush()
                os.fsync(file.fileno())
        except BaseException:
            os.truncate(path, size)
            raise


@contextmanager
def replacing(path: str | PathLike[str], what: str = "the fit") -> Iterator[Path]:
    """A file to write, which takes the place of `path` once it is whole."""
    with _reported(path, what), files.replacing(path) as unfinished:
        yield unfinished


def _store_new(write: Writer, wanted: Path | None, names: Iterator[Path]) -> Path:
    with _reported(wanted), files.temporary_in(wanted.parent if wanted else _DEFAULT_FOLDER) as unfinished:
        write(unfinished)
        while True:
            with suppress(FileExistsError):  # Another run got there first.
                (path := next(names)).touch(exist_ok=False)
                return unfinished.replace(path)


def _numbered(folder: Path, stem: str) -> Iterator[Path]:
    for number in count(max(_numbers(folder, stem), default=0) + 1):
        yield folder / f"{stem}-{number}.nc"


def _numbers(folder: Path, stem: str) -> dict[int, Path]:
    pattern = re.compile(rf"{re.escape(stem)}-([0-9]+)\.nc")
    return {int(match[1]): file for file in folder.iterdir() if (match := pattern.fullmatch(file.name))}


@contextmanager
def _reported(path: Destination, what: str = "the fit") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f"in {_DEFAULT_FOLDER}{os.sep}" if path is None else f"as {path}"
        raise FitFileError(
            f"cannot save {what} {place}: {error.strerror or error}", hint="name another file to save it as"
        ) from None
