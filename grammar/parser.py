"""From text to an AST."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from lark import Lark, Token, Tree, UnexpectedToken

from . import ast, habits, syntax_errors
from .errors import CompileError
from .lines import with_statement_ends
from .nesting import refuse_deep_nesting
from .source import Source, Span
from .tables import lark_parser
from .tokens import Word, read_source, words

__all__ = ["is_short_form", "parse", "parse_short", "read_source", "syntax_tree", "tokens_of"]

_NOT_CODE = re.compile(r'//.*|/\*[\s\S]*?(\*/|\Z)|#(?!include\b).*|"[^"\n]*"')
_BLOCK = re.compile(r"\b(data|parameters|model|quantities)\s*\{|^\s*(?!functions\b)\w+\s*\{")
_SHORT_STATEMENT = re.compile(r"~|\btarget\s*\+=|^[ \t\f]*data\b|_rng\b", re.MULTILINE)


def is_short_form(source: Source) -> bool:
    """Whether the text has no block but `functions`, and something beside that."""
    code = _NOT_CODE.sub(" ", source.text)
    if _BLOCK.search(code):
        return False
    if re.match(r"\s*functions\s*\{", code):
        depth = 0
        for brace in re.finditer("[{}]", code):
            if not (depth := depth + (1 if brace[0] == "{" else -1)):
                return bool(_SHORT_STATEMENT.search(code[brace.end() :]))
        return False
    return bool(_SHORT_STATEMENT.search(code))


def parse(source: Source) -> ast.Program:
    """The program in block form, or a `CompileError`."""
    blocks = _parts(source, "program", tokens_of(source, is_short=False))
    program = ast.Program(Span(source, 0, len(source.text)), blocks)
    for earlier, later in pairwise(program.blocks):
        if ast.BLOCKS.index(earlier.name) >= ast.BLOCKS.index(later.name):
            raise syntax_errors.misplaced_block(later, earlier)
    refuse_deep_nesting(program)
    return program


def parse_short(source: Source) -> ast.ShortProgram:
    """The program in short form, or a `CompileError`."""
    items = _parts(source, "short_program", tokens_of(source, is_short=True))
    body = tuple(each for item in items for each in (item if isinstance(item, tuple) else [item]))
    program = ast.ShortProgram(Span(source, 0, len(source.text)), body)
    refuse_deep_nesting(program)
    return program


def tokens_of(source: Source, is_short: bool) -> Iterator[Word]:
    """What the parser of either form is fed."""
    return (with_statement_ends if is_short else _without_hash_comments)(words(lark_parser(), source))


def syntax_tree(tokens: Iterable[Word], is_short: bool) -> Tree[Word]:
    """Of tokens that are known to parse: a node for each rule of the grammar, with every token."""
    state = lark_parser(concrete=True).parse_interactive(start="short_program" if is_short else "program")
    for word in tokens:
        state.feed_token(word)
    tree: Tree[Word] = state.feed_token(Token("$END", ""))
    return tree


def _without_hash_comments(stream: Iterable[Word]) -> Iterator[Word]:
    for word in stream:
        if word.type == "HASH_COMMENT":
            raise syntax_errors.hash_comment(word.span)
        yield word


def _parts(source: Source, start: str, stream: Iterable[Word]) -> tuple[Any, ...]:
    parser = lark_parser()
    state = parser.parse_interactive(start=start)
    read: list[Span] = []
    try:
        for word in stream:
            read.append(word.span)
            state.feed_token(word)
        read.append(Span(source, len(source.text), len(source.text)))
        return tuple(state.feed_token(Token("$END", "")).children)
    except UnexpectedToken as error:
        terminals = state.accepts()  # type: ignore[no-untyped-call]
        accepted = {_spelling(parser, terminal) for terminal in terminals}
        is_keyword = error.token.type != "NAME" and error.token.isidentifier() and error.token != "T"
        fault = syntax_errors.unexpected(read[:-1], read[-1], accepted, is_keyword)
    except CompileError as error:
        fault = error
    raise habits.with_hint(fault, is_short=start == "short_program")


def _spelling(parser: Lark, terminal: str) -> str:
    """The text of a fixed token, and the terminal's name for any other."""
    if terminal in ("$END", "LABEL"):
        return terminal
    pattern = parser.get_terminal(terminal).pattern
    return pattern.value if pattern.type == "str" else terminal
