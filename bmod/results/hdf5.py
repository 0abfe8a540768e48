"""What it takes to use HDF5 safely: on a full disk, and on a file that somebody else made."""

import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import h5py

_END_IN_SUPERBLOCK = {0: 40, 1: 44, 2: 28, 3: 28}  # By its version: where it gives the length of the file.


class _Shield(io.FileIO):
    """After a failure it drops what it is given, and reports success."""

    failure: BaseException | None = None

    def write(self, content: Any) -> int:
        rest = whole = memoryview(content).cast("B")
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
        return size or 0


def write_shielded(write: Callable[[io.FileIO], None], path: Path) -> None:
    """HDF5 does not recover from a write that fails. So it sees none, and on its own thread no Ctrl-C."""
    with _Shield(path, "w+") as stream, ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(write, stream).result()
        except BaseException as error:
            stream.failure = stream.failure or error
    if stream.failure:
        raise stream.failure


def appended(stream: BinaryIO) -> bytes:
    """What follows the end of an HDF5 file, which HDF5 itself ignores."""
    stream.seek(0)
    superblock = stream.read(64)
    place = _END_IN_SUPERBLOCK[superblock[8]]
    stream.seek(int.from_bytes(superblock[place : place + 8], "little"))
    return stream.read()


def refuse_outside_parts(file: h5py.File) -> None:
    """HDF5 lets a file include other files, and load a plugin to decode its arrays. A fit does neither."""

    def check(name: str, link: object) -> None:
        if not isinstance(link, h5py.HardLink):
            raise ValueError(f"{name} is a link")
        if isinstance(item := file[name], h5py.Dataset):
            settings = item.id.get_create_plist()
            filters = (settings.get_filter(index)[0] for index in range(settings.get_nfilters()))
            if item.external or item.is_virtual or any(code >= h5py.h5z.FILTER_RESERVED for code in filters):
                raise ValueError(f"{name} needs more than this file")

    links: dict[str, object] = {}
    file.visititems_links(links.__setitem__)
    for name, link in links.items():
        check(name, link)
