"""Object code in the user's cache folder. A cache that is damaged or read-only only costs time."""

import hashlib
import os
import secrets
from contextlib import suppress
from pathlib import Path

import platformdirs

_DIGEST_SIZE = hashlib.sha256().digest_size


def read(name: str) -> bytes | None:
    with suppress(OSError):
        content = _path(name).read_bytes()
        digest, code = content[:_DIGEST_SIZE], content[_DIGEST_SIZE:]
        if hashlib.sha256(code).digest() == digest:
            return code
    return None


def write(name: str, code: bytes) -> None:
    path = _path(name)
    partial = path.with_suffix(f".{secrets.token_hex(8)}.partial")
    with suppress(OSError):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(hashlib.sha256(code).digest() + code)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _path(name: str) -> Path:
    return Path(os.environ.get("BMOD_CACHE_DIR") or platformdirs.user_cache_dir("bmod"), "kernels", name)
