"""From files to tokens that know their spans, with each `#include` replaced by the tokens of its file."""

import io
import os
from collections.abc import Iterator
from pathlib import Path

from lark import Lark, Token, UnexpectedCharacters

from . import syntax_errors
from .errors import BmodError, CompileError
from .source import Source, Span

MAX_SIZE = 2_000_000
MAX_INCLUDES = 250  # A file counts each time, or a few that include the next twice would never end.


class Word(Token):
    __slots__ = ("span",)
    span: Span


def word_at(span: Span, terminal: str, text: str) -> Word:
    word = Word(terminal, text)
    word.span = span
    return word


def read_source(path: str | os.PathLike[str]) -> Source:
    return decoded(os.fspath(path), read_bytes(path))


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(MAX_SIZE + 1)
    except (OSError, ValueError) as error:
        raise BmodError(f"cannot read '{path}': {getattr(error, 'strerror', error)}") from None


def decoded(name: str, content: bytes) -> Source:
    if len(content) > MAX_SIZE:
        raise _too_large(name)
    try:
        return Source(name, io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read())
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BmodError(
            f"cannot read '{name}': line {line} is not UTF-8 text",
            hint="save the file with the encoding UTF-8",
        ) from None


def _too_large(name: str) -> CompileError:
    return CompileError(
        f"'{name}' is larger than the limit of {MAX_SIZE // 10**6} MB for a model with all that it includes",
        hint="a model is its code alone; give tables of numbers as data",
    )


def words(parser: Lark, source: Source) -> Iterator[Word]:
    return _words(parser, (source,), [])


def _words(parser: Lark, chain: tuple[Source, ...], sizes: list[int]) -> Iterator[Word]:
    """Of the last source, which is included by the one before. `sizes` are those of all that were read."""
    source = chain[-1]
    sizes.append(len(source.text))
    if sum(sizes) > MAX_SIZE:
        raise _too_large(chain[0].name)
    # `Lark.lex` would build a new lexer for every file.
    lexer = parser.parse_interactive(source.text, "program").lexer_thread
    try:
        for token in lexer.lex(None):  # type: ignore[no-untyped-call]
            word = word_at(Span(source, token.start_pos, token.end_pos), token.type, token.value)
            if word.type == "INCLUDE":
                if len(sizes) > MAX_INCLUDES:
                    raise CompileError(f"a model may include at most {MAX_INCLUDES} files in all", word.span)
                yield from _words(parser, (*chain, _included(word, chain)), sizes)
            elif word == "/" and source.text.startswith("/*", token.start_pos):
                raise syntax_errors.unterminated_comment(word.span)
            else:
                yield word
    except UnexpectedCharacters as error:
        start = error.pos_in_stream or 0
        raise syntax_errors.stray_character(Span(source, start, start + 1)) from None


def _included(directive: Word, including: tuple[Source, ...]) -> Source:
    name = directive.removeprefix("#include").strip().strip('"<>')
    path, known = str(Path(including[-1].name).parent / name), including[0].includes
    try:
        source = Source(path, known[path]) if path in known else read_source(path)
    except BmodError as error:
        hint = error.hint or "the path is relative to the file that includes it"
        raise CompileError(error.message, directive.span, hint) from None
    if Path(source.name).resolve() in [Path(outer.name).resolve() for outer in including]:
        chain = " includes ".join(Path(each.name).name for each in (*including, source))
        raise CompileError(f"'{name}' includes itself", directive.span, chain)
    known[path] = source.text
    return source
