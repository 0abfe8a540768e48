"""One version of a model's text, which may be half written, and what the compiler can say about it."""

import re
import warnings
from functools import cached_property
from pathlib import Path

from bmod import BmodWarning
from bmod.analysis import Analysed, analyse
from bmod.compiler.checking.traversal import Node, walk
from bmod.data import NoDataError
from bmod.grammar import ast
from bmod.grammar.errors import BmodError
from bmod.grammar.parser import is_short_form, parse, parse_short
from bmod.grammar.source import Source, Span

_MOST_REPAIRS = 10
_SEPARATOR = re.compile(r",|(?<!\|)\|(?!\|)")
_NOT_CODE = re.compile(r'//.*|/\*[\s\S]*?(\*/|\Z)|#.*|"[^"\n]*"?')


class Document:
    def __init__(self, source: Source) -> None:
        self.source, self.is_short = source, is_short_form(source)

    @cached_property
    def code(self) -> str:
        """The text with its comments and strings blacked out."""
        return _NOT_CODE.sub(lambda match: re.sub(".", "\0", match[0]), self.source.text)

    @cached_property
    def analysis(self) -> Analysed | BmodError | None:
        """The short form takes its types from the data beside it. Without any, only its names are checked."""
        try:
            with warnings.catch_warnings(action="ignore", category=BmodWarning):
                return analyse(self.source, None, Path(self.source.name))
        except NoDataError:
            return None
        except BmodError as error:
            return error

    @cached_property
    def checked_nodes(self) -> list[Node]:
        """Of the block form, parents first."""
        if self.is_short or not isinstance(self.analysis, Analysed):
            return []
        program = self.analysis.program
        bodies = [program.data, program.transformed_data, program.parameters, program.transformed_parameters]
        bodies += [program.model, program.generated_quantities, *(each.body for each in program.functions)]
        return [node for body in bodies for node in walk(body)]

    @cached_property
    def tree(self) -> ast.Node:
        """The syntax of as much as parses: a line that does not is left out, and open braces are closed."""
        source = self.source
        for _ in range(_MOST_REPAIRS):
            try:
                return parse_short(source) if self.is_short else parse(source)
            except BmodError as error:
                if not error.span or error.span.source is not source:
                    break
                source = Source(source.name, _repaired(source.text, error.span.start))
        return ast.ShortProgram(Span(self.source, 0, 0), ())

    def word_at(self, offset: int) -> Span:
        """Empty if there is none."""
        start = offset
        while start and re.match(r"\w", self.code[start - 1]):
            start -= 1
        match = re.compile(r"\w*").match(self.code, start)
        return Span(self.source, start, match.end() if match else start)

    def open_call(self, offset: int) -> tuple[Span, int] | None:
        """The name before the innermost call that is open at an offset, and which argument that is in."""
        depth = commas = 0
        for position in reversed(range(offset)):
            character = self.code[position]
            depth += (character in ")]}") - (character in "([{")
            if character == ";":
                break
            if depth < 0:
                name = self.word_at(len(self.code[:position].rstrip()))
                if character == "(" and name.text:
                    return name, commas
                depth = commas = 0
            elif not depth and _SEPARATOR.match(self.code, position):
                commas += 1
        return None


def _repaired(text: str, fault: int) -> str:
    """Everything that is kept stays at its offset."""
    code = _NOT_CODE.sub(lambda match: " " * len(match[0]), text)
    if (unclosed := code.count("{") - code.count("}")) > 0 and fault >= len(code.rstrip()) - 1:
        return text + "\n" + "}" * unclosed
    # What is to blame is the statement before the fault, or else the fault's own line.
    start = max(code.rfind(end, 0, fault) for end in ";{}\n") + 1
    end = re.compile(r"[^;{}\n]*;?").match(code, fault).end()  # type: ignore[union-attr]
    while start and not code[start:end].strip():
        end, start = start, max(code.rfind(each, 0, start - 1) for each in ";{}\n") + 1
    return text[:start] + re.sub(".", " ", text[start:end]) + text[end:]
