"""Writing a file whole or not at all. Every failure is an `OSError`, for the caller to word."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """A file to write, which takes the place and the permissions of `path` once it is whole."""
    real = replaceable(path)
    with temporary_in(real.parent) as unfinished:
        yield unfinished
        flush(unfinished)
        with suppress(FileNotFoundError):
            shutil.copymode(real, unfinished)
        unfinished.replace(real)


def flush(path: Path) -> None:
    """Before a rename, or a power cut could leave the new name on an empty file."""
    with path.open("rb+") as written:
        os.fsync(written.fileno())


@contextmanager
def temporary_in(folder: Path) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    unfinished = folder / f".bmod-{os.urandom(8).hex()}.tmp"
    try:
        yield unfinished
    finally:
        unfinished.unlink(missing_ok=True)


def replaceable(path: str | PathLike[str]) -> Path:
    """Where the path leads, if a file may be put there."""
    real = Path(os.path.realpath(path))
    with suppress(FileNotFoundError):
        real.stat()
        # A rename would replace even a device such as /dev/null, or a read-only file.
        if not real.is_file():
            raise OSError(errno.EINVAL, "it is a folder" if real.is_dir() else "it is not a regular file")
        if not os.access(real, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
    return real
