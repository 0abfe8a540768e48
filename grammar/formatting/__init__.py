"""The one layout of a program's text. It changes white space, and nothing else."""

import re

from ..ast import TYPES
from ..errors import BmodError
from ..nesting import room_to_recurse
from ..parser import is_short_form, parse, parse_short, syntax_tree, tokens_of
from ..source import Source
from .comments import between_words
from .layout import lay_out
from .lines import typeset

# A file of functions or declarations, for others to include, has statements and no blocks.
_FRAGMENT = re.compile(rf"({'|'.join(TYPES)}|void|array|tuple|complex\w*)")


def formatted(source: Source) -> str:
    """The text laid out afresh, or a `CompileError` if it does not parse."""
    is_short = is_short_form(source) or bool(_FRAGMENT.fullmatch(next(tokens_of(source, True), "")))
    (parse_short if is_short else parse)(source)
    words = [*tokens_of(source, is_short)]
    with room_to_recurse():
        pieces = lay_out(syntax_tree(words, is_short))
    text = typeset(pieces, between_words(source, [piece.word for piece in pieces]))
    # The short form's line ends have meaning, so make sure before anybody's file is replaced.
    if [*tokens_of(Source(source.name, text, source.includes), is_short)] != words:
        raise BmodError(f"cannot format {source.name}: its statements would end in other places")
    return text
