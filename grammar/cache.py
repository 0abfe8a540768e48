"""Files in the user's cache folder. A cache that is damaged or read-only only costs time."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

_DIGEST_SIZE = hashlib.sha256().digest_size


def read(name: str) -> bytes | None:
    with suppress(OSError):
        stored = _path(name).read_bytes()
        digest, content = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
        if hashlib.sha256(content).digest() == digest:
            return content
    return None


def write(name: str, content: bytes) -> None:
    path = _path(name)
    partial = path.with_suffix(f".{os.urandom(8).hex()}.partial")
    with suppress(OSError):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(hashlib.sha256(content).digest() + content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _path(name: str) -> Path:
    return Path(
        os.environ.get("BMOD_CACHE_DIR") or platformdirs.user_cache_dir("bmod", appauthor=False), name
    )
