"""Where a fit is saved, and how it gets there whole or not at all."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from os import PathLike
from pathlib import Path

from bmod.grammar import files
from bmod.grammar.errors import BmodError

_DEFAULT_FOLDER = Path("fits")

Destination = str | PathLike[str] | None  # None stands for a new file in the default folder.


class FitFileError(BmodError):
    """A fit cannot be saved, or a file is not a fit."""


def check_writable(path: Destination, what: str = "the fit") -> None:
    """Raise now what `store` would raise after a long run, and leave nothing behind."""
    with _reported(path, what):
        folder = _DEFAULT_FOLDER.absolute() if path is None else files.replaceable(path).parent
        nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
        tempfile.TemporaryFile(dir=nearest).close()


def store(content: bytes, path: Destination, model: str) -> Path:
    if path is not None:
        with replacing(path) as unfinished:
            unfinished.write_bytes(content)
        return Path(path)
    with _reported(path), files.temporary_in(_DEFAULT_FOLDER) as unfinished:
        unfinished.write_bytes(content)
        return unfinished.replace(_claim_new_name(_DEFAULT_FOLDER, model))


@contextmanager
def replacing(path: str | PathLike[str], what: str = "the fit") -> Iterator[Path]:
    """A file to write, which takes the place of `path` once it is whole."""
    with _reported(path, what), files.replacing(path) as unfinished:
        yield unfinished


def _claim_new_name(folder: Path, model: str) -> Path:
    pattern = re.compile(rf"{re.escape(model)}-([0-9]+)\.nc")
    taken = [int(match[1]) for file in folder.iterdir() if (match := pattern.fullmatch(file.name))]
    numbers = count(max(taken, default=0) + 1)
    while True:
        path = folder / f"{model}-{next(numbers)}.nc"
        with suppress(FileExistsError):  # Another run got there first.
            path.touch(exist_ok=False)
            return path


@contextmanager
def _reported(path: Destination, what: str = "the fit") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f"in {_DEFAULT_FOLDER}{os.sep}" if path is None else f"as {path}"
        raise FitFileError(
            f"cannot save {what} {place}: {error.strerror or error}", hint="name another file to save it as"
        ) from None
