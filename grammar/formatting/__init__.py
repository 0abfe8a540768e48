"""The one layout of a program's text. It changes white space, and nothing else."""

from ..ast import TYPES
from ..errors import BmodError
from ..nesting import room_to_recurse
from ..parser import is_short_form, parse, parse_short, syntax_tree, tokens_of
from ..source import Source
from ..tables import lark_parser
from ..tokens import words
from .comments import between_words
from .layout import lay_out
from .lines import typeset


def formatted(source: Source) -> str:
    """The text laid out afresh, or a `CompileError` if it does not parse."""
    is_short = is_short_form(source) or _is_fragment(source)
    (parse_short if is_short else parse)(source)
    tokens = [*tokens_of(source, is_short)]
    with room_to_recurse():
        pieces = lay_out(syntax_tree(tokens, is_short))
    text = typeset(pieces, between_words(source, [piece.word for piece in pieces]))
    # A line end or a space can matter, as in `1 .2`, so make sure before anybody's file is replaced.
    if [*tokens_of(Source(source.name, text, source.includes), is_short)] != tokens:
        raise BmodError(f"cannot format {source.name}: with other white space it would mean something else")
    return text


def _is_fragment(source: Source) -> bool:
    """A file of functions or declarations, for others to include, parses as the short form does."""
    first = next((word for word in words(lark_parser(), source) if word.type != "HASH_COMMENT"), "")
    return first in (*TYPES, "void", "array", "tuple")
