"""The Lark parser. Its tables take far longer to build than to load, so they are cached between runs."""

import functools
import io
import sys
from hashlib import sha256
from pathlib import Path

import lark

from . import cache
from .builder import Builder


def load_or_build(concrete: bool = False) -> lark.Lark:
    """With `concrete`, it makes Lark's own trees, which keep every token, in place of the AST."""
    grammar = Path(__file__).with_name("bmod.lark").read_text(encoding="utf-8")
    key = sha256(f"{grammar} {lark.__version__} {sys.version_info[:2]}".encode()).hexdigest()
    name = f"{'concrete-' * concrete}parser-{key[:16]}"
    if saved := cache.read(name):
        return lark.Lark.load(io.BytesIO(saved))
    parser = lark.Lark(
        grammar,
        parser="lalr",
        lexer="basic",
        start=["program", "short_program", "directive"],
        keep_all_tokens=True,  # Spans run from the first token of a rule to its last.
        transformer=None if concrete else Builder(),
    )
    parser.save(tables := io.BytesIO())
    cache.write(name, tables.getvalue())
    return parser


lark_parser = functools.cache(load_or_build)
