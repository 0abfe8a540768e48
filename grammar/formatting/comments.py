"""What the parser skips between two words, and a reader would miss: comments, includes and empty lines."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..source import Source
from ..tables import lark_parser
from ..tokens import Word


class Comment(NamedTuple):
    text: str
    newlines: int  # Before it.
    ends_line: bool
    margin: str  # The white space at the start of its line.


class Between(NamedTuple):
    comments: Sequence[Comment] = ()
    newlines: int = 0  # After them.
    is_included: bool = False  # Whether the next word is in another file, and so is not to be written.


def between_words(source: Source, words: Sequence[Word]) -> list[Between]:
    """What comes before each word, and after the last. An `#include` comes before its file's first word."""
    directives = (lark_parser().get_terminal(name).pattern.value for name in ("INCLUDE", "HASH_COMMENT"))
    skipped = re.compile("|".join([r"//.*|/\*[\s\S]*?\*/", *directives]))
    own = [k for k, word in enumerate(words) if word.span.source is source]
    found = [Between(is_included=True)] * (len(words) + 1)
    position, start = 0, 0
    for k in [*own, len(words)]:
        end = words[k].span.start if k < len(words) else len(source.text)
        comments, newlines = _comments(source.text, start, end, skipped)
        found[k] = Between((), newlines)
        found[position] = found[position]._replace(comments=comments)
        position, start = k + 1, end + (len(words[k]) if k < len(words) else 0)
    return found


def _comments(text: str, start: int, end: int, skipped: re.Pattern[str]) -> tuple[list[Comment], int]:
    matches, comments = [*skipped.finditer(text, start, end)], []
    for match, following in zip(matches, [*(each.start() for each in matches[1:]), end], strict=False):
        before = text[start : match.start()]
        newlines = max(before.count("\n"), match[0].startswith("#include"))
        ends_line = "\n" in text[match.end() : following] or not match[0].startswith("/*")
        comments.append(Comment(match[0].rstrip(), newlines, ends_line, before.rpartition("\n")[2]))
        start = match.end()
    return comments, text.count("\n", start, end)
