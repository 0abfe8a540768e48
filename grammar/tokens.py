"""From files to tokens that know their spans, with each `#include` replaced by the tokens of its file."""

import os
from collections.abc import Iterator
from pathlib import Path

from lark import Lark, Token, UnexpectedCharacters

from . import syntax_errors
from .errors import BmodError, CompileError
from .source import Source, Span


class Word(Token):
    __slots__ = ("span",)
    span: Span


def word_at(span: Span, terminal: str, text: str) -> Word:
    word = Word(terminal, text)
    word.span = span
    return word


def read_source(path: str | os.PathLike[str]) -> Source:
    try:
        return Source(os.fspath(path), Path(path).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BmodError(
            f"cannot read '{path}': line {line} is not UTF-8 text",
            hint="save the file with the encoding UTF-8",
        ) from None
    except (OSError, ValueError) as error:
        raise BmodError(f"cannot read '{path}': {getattr(error, 'strerror', error)}") from None


def words(parser: Lark, source: Source, including: tuple[Source, ...] = ()) -> Iterator[Word]:
    # `Lark.lex` would build a new lexer for every file.
    lexer = parser.parse_interactive(source.text, "program").lexer_thread
    try:
        for token in lexer.lex(None):  # type: ignore[no-untyped-call]
            word = word_at(Span(source, token.start_pos, token.end_pos), token.type, token.value)
            if word.type == "INCLUDE":
                yield from words(parser, _included(word, (*including, source)), (*including, source))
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
