"""From text to an AST."""

from itertools import pairwise

from lark import Lark, Token, UnexpectedToken

from . import ast, syntax_errors
from .nesting import refuse_deep_nesting
from .source import Source, Span
from .tables import lark_parser
from .tokens import read_source, words

__all__ = ["parse", "read_source"]


def parse(source: Source) -> ast.Program:
    """The program in block form, or a `CompileError`."""
    program = ast.Program(Span(source, 0, len(source.text)), _blocks(source))
    for earlier, later in pairwise(program.blocks):
        if ast.BLOCKS.index(earlier.name) >= ast.BLOCKS.index(later.name):
            raise syntax_errors.misplaced_block(later, earlier)
    refuse_deep_nesting(program)
    return program


def _blocks(source: Source) -> tuple[ast.Block, ...]:
    parser = lark_parser()
    state = parser.parse_interactive(start="program")
    stream = words(parser, source)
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
        raise syntax_errors.unexpected(read[:-1], read[-1], accepted, is_keyword) from None


def _spelling(parser: Lark, terminal: str) -> str:
    """The text of a fixed token, and the terminal's name for any other."""
    if terminal == "$END":
        return terminal
    pattern = parser.get_terminal(terminal).pattern
    return pattern.value if pattern.type == "str" else terminal
