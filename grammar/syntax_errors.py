"""What to say about text that does not parse: the usual mistakes by name, and otherwise what was expected."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

from . import ast
from .errors import CompileError, did_you_mean
from .source import Span

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_BLOCK_WORDS = {name.split()[0] for name in ast.BLOCKS}
_PUNCTUATION = ("=", "~", "(", "[", "{", ":", "|", ",", ";", ")", "]", "}", ">")
_LOOK_ALIKES = {
    "\N{LEFT DOUBLE QUOTATION MARK}": '"',
    "\N{RIGHT DOUBLE QUOTATION MARK}": '"',
    "\N{LEFT SINGLE QUOTATION MARK}": "'",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{PRIME}": "'",
    "\N{MINUS SIGN}": "-",
    "\N{EN DASH}": "-",
    "\N{EM DASH}": "-",
    "\N{MULTIPLICATION SIGN}": "*",
    "\N{TILDE OPERATOR}": "~",
    "\N{SMALL TILDE}": "~",
    "\N{LESS-THAN OR EQUAL TO}": "<=",
    "\N{GREATER-THAN OR EQUAL TO}": ">=",
}
_CHARACTER_HINTS = {
    "&": "'and' is written '&&'",
    ".": "a name cannot contain a dot; use '_'",
    "_": "a name begins with a letter",
}
_FOREIGN_TYPES = {"double": "real", "float": "real", "integer": "int", "bool": "int"}


def unterminated_comment(slash: Span) -> CompileError:
    return CompileError(
        "this comment is never closed", replace(slash, end=slash.start + 2), "end it with '*/'"
    )


def hash_comment(span: Span) -> CompileError:
    if span.text.startswith("#include"):
        return CompileError("'#include' needs the name of a file", span, 'write #include "file.stan"')
    return CompileError("comments that begin with '#' were removed from Stan", span, "begin it with '//'")


def stray_character(span: Span) -> CompileError:
    character = span.text
    if character == '"':
        return CompileError("this string is never closed", span, "end it with '\"' on the same line")
    if character.isascii() and character.isprintable():
        return CompileError(f"unexpected character '{character}'", span, _CHARACTER_HINTS.get(character))
    name = f"U+{ord(character):04X} {unicodedata.name(character, 'control character').lower()}"
    if character in _LOOK_ALIKES:
        hint = f"word processors put this in; type a plain {_LOOK_ALIKES[character]} instead"
    elif character.isspace():
        hint = "type an ordinary space instead"
    elif not character.isprintable():
        hint = "it is invisible; delete it"
    else:
        hint = "outside comments and strings, a program is written in ASCII"
    return CompileError(f"unexpected character {name}", span, hint)


def misplaced_block(block: ast.Block, earlier: ast.Block) -> CompileError:
    span = replace(block.span, end=block.span.start + len(block.name))
    if block.name == earlier.name:
        return CompileError(f"there is a second '{block.name}' block", span, "merge the two")
    order = f"the order is {', '.join(ast.BLOCKS)}"
    return CompileError(f"the '{block.name}' block must come before '{earlier.name}'", span, order)


def named_argument(argument: ast.Bound) -> CompileError:
    hint = f"leave out '{argument.name.text}=', and give the arguments in order"
    return CompileError("the arguments of a distribution have no names", argument.span, hint)


def not_a_statement(expression: ast.Expression) -> CompileError:
    span = expression.span
    # `a <- b` parses, as `a < -b`.
    if (arrow := span.text.find("<-")) >= 0:
        return _old_arrow(Span(span.source, span.start + arrow, span.start + arrow + 2))
    compares = isinstance(expression, ast.Binary) and expression.operator == "=="
    hint = "'==' compares; to assign, write '='" if compares else "assign its value, or add it to 'target'"
    return CompileError("this expression is not a statement", span, hint)


def unexpected(before: Sequence[Span], found: Span, accepted: set[str], is_keyword: bool) -> CompileError:
    """`before` has the tokens that parsed, and `accepted` the spellings of those that could follow them."""
    starts = [i + 1 for i, span in enumerate(before) if span.text in ("{", "}", ";", "")]
    statement = before[max(starts, default=0) :]
    opened = _open_brackets(before)
    return (
        _removed_syntax(statement, found, accepted)
        or _misspelt_keyword(statement, found, accepted)
        or _missing_semicolon(before, found, accepted)
        or _reserved_word(found, accepted, is_keyword)
        or _unclosed(opened, before, found, accepted)
        or CompileError(
            f"expected {_in_words(accepted)}, but found {_shown(found)}",
            found if found.text or not before else before[-1],
            _hint(statement, found, accepted, opened),
        )
    )


def _old_arrow(span: Span) -> CompileError:
    return CompileError("assignment with '<-' was removed from Stan", span, "write '='")


def _removed_syntax(statement: Sequence[Span], found: Span, accepted: set[str]) -> CompileError | None:
    rest = found.source.text[found.start :]
    if rest.startswith("<-"):
        return _old_arrow(replace(found, end=found.start + 2))
    after_declared_name = {"=", ",", ";"} <= accepted and len(statement) > 1
    if after_declared_name and (sizes := re.match(r"\[((?:[^][;]|\[[^]]*\])*)\]", rest)):
        type, name = replace(statement[0], end=statement[-2].end).text, statement[-1].text
        if ast.TYPES.get(statement[0].text, "int") not in ("int", "real") and "[" not in type:
            return CompileError(
                "sizes follow the type, not the name", found, f"write '{type}[{sizes[1]}] {name}'"
            )
        modern = f"array[{sizes[1]}] {'...' if statement[-2].text == ',' else type} {name}"
        return CompileError("array sizes after the name were removed from Stan", found, f"write '{modern}'")
    return None


def _misspelt_keyword(statement: Sequence[Span], found: Span, accepted: set[str]) -> CompileError | None:
    """A statement that begins like `vectr[3] x` parses as an expression, up to the second name."""
    if "~" not in accepted or not statement or not found.text.isidentifier():
        return None
    first = statement[0]
    if (
        re.fullmatch(r"\w+ *(\[.*\])? *", first.source.text[first.start : found.start])
        and first.text != "else"
    ):
        meant = _FOREIGN_TYPES.get(first.text, first.text)
        return CompileError(
            f"'{first.text}' is not a type", first, did_you_mean(meant, [*ast.TYPES, "array"])
        )
    return None


def _missing_semicolon(before: Sequence[Span], found: Span, accepted: set[str]) -> CompileError | None:
    if ";" not in accepted or "if" in accepted:
        return None
    last = before[-1]
    if found.text in ("}", "") or found.source is not last.source or found.line > last.line:
        wanted = "'{' or ';'" if "{" in accepted and "NUMBER" not in accepted else "';'"
        return CompileError(f"expected {wanted} after '{last.text}'", replace(last, start=last.end))
    return None


def _reserved_word(found: Span, accepted: set[str], is_keyword: bool) -> CompileError | None:
    is_used_as_name = re.match(r"\s*?(?:[-+*/=~,;)\]\n]|in\b|$)", found.source.text[found.end :])
    names_a_function = "NUMBER" not in accepted and found.source.text.startswith("(", found.end)
    if is_keyword and "NAME" in accepted and (is_used_as_name or names_a_function):
        return CompileError(f"'{found.text}' is a reserved word", found, "choose another name")
    return None


def _open_brackets(before: Sequence[Span]) -> list[Span]:
    opened = []
    for span in before:
        if span.text in _CLOSERS:
            opened.append(span)
        elif span.text in _CLOSERS.values():
            opened.pop()
    return opened


def _unclosed(
    opened: Sequence[Span], before: Sequence[Span], found: Span, accepted: set[str]
) -> CompileError | None:
    if not opened or (closer := _CLOSERS[opened[-1].text]) not in accepted:
        return None
    starts_block = found.text in _BLOCK_WORDS and re.match(r"[\w\s]*\{", found.source.text[found.end :])
    if starts_block or not found.text:
        hint = f"the '{opened[-1].text}' on line {opened[-1].line} is never closed"
        return CompileError(
            f"expected '{closer}' before {_shown(found)}", found if found.text else before[-1], hint
        )
    return None


def _hint(statement: Sequence[Span], found: Span, accepted: set[str], opened: Sequence[Span]) -> str | None:
    last = statement[-1].text if statement else ""
    if "model" in accepted:
        blocks = f"the blocks are {', '.join(ast.BLOCKS)}"
        return (
            "there is no '{' for it to close"
            if found.text == "}"
            else did_you_mean(found.text, ast.BLOCKS) or blocks
        )
    if last == found.text == "*":
        return "a power is written with '^'"
    if last in ("+", "-") and found.text == ";" and [span.text for span in statement[-2:]] == [last, last]:
        return f"write '{last}= 1'"
    if last == "target":
        return "add to it with 'target +=', and read it with 'target()'"
    if found.text == "=" and ")" in accepted:
        return "to compare, write '=='"
    if found.text == "|":
        return "'or' is written '||'; a single '|' follows the first argument of a density"
    if found.text == "data" and "if" in accepted:
        return "only an argument of a function can be marked 'data'"
    if found.text == "else":
        return "this 'else' follows no 'if'; several statements under one 'if' need braces"
    if found.text.startswith('"') and "NUMBER" not in accepted and "NAME" in accepted:
        return f"a name has no quotes; to read a column with such a header, write: data x = {found.text}"
    if found.text.startswith('"'):
        return "strings appear only in print, reject, fatal_error and profile"
    is_beyond = found.text in (";", ")", "]", "{", "}") or (
        bool(statement) and found.line > statement[-1].line
    )
    if opened and opened[-1].text != "{" and is_beyond:
        closes = _CLOSERS[opened[-1].text] == found.text
        return None if closes else f"the '{opened[-1].text}' on line {opened[-1].line} is still open"
    if "NUMBER" not in accepted and "real" in accepted:
        return did_you_mean(_FOREIGN_TYPES.get(found.text, found.text), ast.TYPES)
    return None


def _shown(found: Span) -> str:
    if found.text:
        return f"'{found.text}'"
    return "the end of the file" if found.start == len(found.source.text) else "the end of the line"


def _in_words(accepted: set[str]) -> str:
    """The accepted tokens, with each class of them under one name."""
    if "model" in accepted:
        return "the name of a block"
    if "if" in accepted:
        return "a statement or a declaration"
    options, covered = [], set()
    if "NUMBER" in accepted:
        options, covered = ["an expression"], {"(", "[", "{"}
    elif "*" in accepted:
        options, covered = ["an operator"], {"(", "["} | ({">"} if "<" in accepted else set())
    elif "real" in accepted:
        options = ["a type"]
    elif "NAME" in accepted:
        options, covered = ["a name"], {"["}
    if "STRING" in accepted:
        options.append("a string")
    if "~" in accepted and "=" in accepted:  # Any expression may begin a statement, but few may end one.
        covered.add(";")
    marks = [mark for mark in _PUNCTUATION if mark in accepted - covered]
    words = [] if options else sorted(accepted - {*_PUNCTUATION, "T", "LABEL"})
    *first, last = options + [f"'{spelling}'" for spelling in words + marks]
    return f"{', '.join(first)} or {last}" if first else last
