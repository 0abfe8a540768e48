"""The short form's tokens: a semicolon wherever a statement ends without one, and strings as labels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from .ast import TYPES
from .tokens import Word, word_at

_HEADERS = ("if", "for", "while", "profile")
_TAKING_TEXT = ("print", "reject", "fatal_error", "profile")
_OPERATORS = frozenset("* / % ^ .* ./ .^ %/% \\ ~ = ? : && || == != < <= > >= ,".split())  # noqa: SIM905
_OPEN_ENDED = _OPERATORS | {"+", "-", "!", "+=", "-=", "*=", "/=", ".*=", "./=", "in", "data", "functions"}


def with_statement_ends(stream: Iterable[Word]) -> Iterator[Word]:
    words = [word for word in stream if word.type != "HASH_COMMENT"]
    statement: list[Word] = []  # Since the last end, brace or header.
    depth = 0  # Of the brackets within it.
    for position, word in enumerate(words):
        if statement and not depth and _ends_before(words, position, statement):
            yield _end_after(statement[-1])
            statement = []
        is_text = depth == 1 and statement[0] in _TAKING_TEXT and statement[-1] in ("(", ",")
        yield word_at(word.span, "LABEL", word) if word.type == "STRING" and not is_text else word

        opens_scope = word == "{" and not depth and (not statement or statement[-1] in (")", "functions"))
        if opens_scope or (not depth and word in (";", "}", "else")):
            statement = []
            continue
        statement.append(word)
        depth += (word in ("(", "[", "{")) - (word in (")", "]", "}"))
        if word == ")" and not depth and statement[0] in _HEADERS:
            statement = []
    if statement and not depth:
        yield _end_after(statement[-1])


def _ends_before(words: Sequence[Word], position: int, statement: Sequence[Word]) -> bool:
    word, last = words[position], statement[-1]
    if word in ("}", "else"):
        return True
    if not _breaks_line(last, word) or last in _OPEN_ENDED or word in _OPERATORS or word == ";":
        return False
    if word in ("+", "-"):  # It goes on with a sum, unless it begins `-log(y) ~ ...`.
        rest = map(words.__getitem__, range(position, len(words)))
        return any(each == "~" for each in takewhile(lambda later: not _breaks_line(word, later), rest))
    is_signature = statement[0] in (*TYPES, "array", "void") and last == ")" and not {"=", "~"} & {*statement}
    return not (is_signature and word == "{")


def _breaks_line(first: Word, second: Word) -> bool:
    source = first.span.source
    return source is not second.span.source or "\n" in source.text[first.span.end : second.span.start]


def _end_after(word: Word) -> Word:
    return word_at(replace(word.span, start=word.span.end), "SEMICOLON", ";")
