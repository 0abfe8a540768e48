"""The Lark parser. Its tables take far longer to build than to load, so they are cached between runs."""

import io
import sys
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import lark
from platformdirs import user_cache_path

from .builder import Builder

_DIGEST_SIZE = sha256().digest_size


@cache
def lark_parser() -> lark.Lark:
    return load_or_build(user_cache_path("bmod", appauthor=False))


def load_or_build(folder: Path) -> lark.Lark:
    grammar = Path(__file__).with_name("bmod.lark").read_text(encoding="utf-8")
    key = sha256(f"{grammar} {lark.__version__} {sys.version_info[:2]}".encode()).hexdigest()
    path = folder / f"parser-{key[:16]}"
    with suppress(Exception):  # Whatever is wrong with the cache, building afresh mends it.
        return _load(path)
    parser = lark.Lark(
        grammar,
        parser="lalr",
        lexer="basic",
        start=["program", "directive"],
        keep_all_tokens=True,  # Spans run from the first token of a rule to its last.
        transformer=Builder(),
    )
    with suppress(OSError):
        _save(parser, path)
    return parser


def _load(path: Path) -> lark.Lark:
    content = path.read_bytes()
    digest, tables = content[:_DIGEST_SIZE], content[_DIGEST_SIZE:]
    if sha256(tables).digest() != digest:
        raise ValueError(f"{path} is damaged")
    return lark.Lark.load(io.BytesIO(tables))


def _save(parser: lark.Lark, path: Path) -> None:
    tables = io.BytesIO()
    parser.save(tables)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as drafts:
        draft = Path(drafts, path.name)
        draft.write_bytes(sha256(tables.getvalue()).digest() + tables.getvalue())
        draft.replace(path)
