"""What to tell an editor about a place in a document."""

import re
from typing import Literal, NamedTuple

from bmod.analysis import Analysed
from bmod.compiler.checking import names, typed
from bmod.compiler.checking.traversal import called_name
from bmod.compiler.library import OVERLOADS, Overload
from bmod.compiler.library.distributions.family import FAMILIES
from bmod.grammar import ast
from bmod.grammar.printer import type_text
from bmod.grammar.source import Span
from bmod.grammar.tables import lark_parser

from . import scopes
from .document import Document
from .scopes import Definition, contains

_MOST_SIGNATURES = 12
_NETWORK = "mlp"


class Signature(NamedTuple):
    name: str
    parameters: list[str]
    result: str = ""

    def __str__(self) -> str:
        return f"{self.result} {self.name}({', '.join(self.parameters)})".lstrip()


class Completion(NamedTuple):
    word: str
    kind: Literal["Variable", "Function", "Keyword"]
    detail: str = ""


def definitions(document: Document, word: Span) -> list[Definition]:
    """Several, for a function that is overloaded."""
    at = Span(document.tree.span.source, word.start, word.end)
    is_called = document.code[word.end :].lstrip().startswith("(")
    if not is_called and (variable := scopes.variables(document.tree, at).get(word.text)):
        return [variable]
    meant = _function_names(document, word)
    return [each for each in scopes.functions(document.tree) if each.name.text in meant]


def signatures(document: Document, word: Span) -> list[Signature]:
    """As the name is used there: after `~`, without the outcome."""
    meant = _function_names(document, word)
    nodes = (each.node for each in scopes.functions(document.tree) if each.name.text in meant)
    found = [
        Signature(
            f.name.text, [f"{type_text(p.type)} {p.name.text}" for p in f.parameters], type_text(f.result)
        )
        for f in nodes
        if isinstance(f, ast.Function)
    ]
    found += [_of_library(overload) for name in meant for overload in OVERLOADS.get(name, ())]
    if _follows_tilde(document, word):
        found = [Signature(word.text, each.parameters[1:]) for each in found]
    return [*{str(each): each for each in found}.values()]


def hover(document: Document, offset: int) -> tuple[Span, str] | None:
    """What the text is about, and the text, in Markdown."""
    word = document.word_at(offset)
    found = definitions(document, word)
    if found and found[0].role != "function":
        return word, _about_variable(document, found[0])
    under = (
        each for each in document.checked_nodes if contains(each.span, Span(word.source, offset, offset + 1))
    )
    node = [None, *under][-1]
    if document.code[word.end :].lstrip().startswith("(") or found:
        lines = [*map(str, signatures(document, word))]
        if len(lines) > _MOST_SIGNATURES:
            lines[_MOST_SIGNATURES:] = [f"// and {len(lines) - _MOST_SIGNATURES} more"]
        notes = [_comment_on(found[0])] if found else _about_family(document, word)
        if isinstance(node, typed.LibraryCall | typed.UserCall) and called_name(node) in _function_names(
            document, word
        ):
            notes.append(f"Here: `({', '.join(str(each.type) for each in node.arguments)}) → {node.type}`")
        if lines:
            return word, _markdown("\n".join(lines), *notes)
    if isinstance(node, typed.Expression) and document.code[offset : offset + 1].strip("\0 \n"):
        return node.span, _markdown(str(node.type))
    return None


def completions(document: Document, offset: int) -> list[Completion]:
    """All that may stand there. The editor picks those that fit what has been typed."""
    word = document.word_at(offset)
    if document.code[offset - 1 : offset] == "\0":
        return []
    own = {each.name.text: each.text for each in reversed(scopes.functions(document.tree))}
    every = {name: str(_of_library(overloads[0])) for name, overloads in OVERLOADS.items()} | own
    if _follows_tilde(document, word):
        families = {
            names.family(name): text for name, text in every.items() if name.endswith(names.DENSITIES)
        }
        families |= {_NETWORK: "a neural network"} if document.is_short else {}
        return [Completion(name, "Function", text) for name, text in families.items()]
    variables = scopes.variables(document.tree, Span(document.tree.span.source, word.start, word.start))
    keywords = (terminal.pattern.value for terminal in lark_parser().terminals)
    return [
        *(Completion(name, "Variable", each.text) for name, each in variables.items()),
        *(Completion(name, "Function", text) for name, text in every.items()),
        *(Completion(each, "Keyword") for each in (*keywords, *names.BOUNDS) if each.isidentifier()),
    ]


def _follows_tilde(document: Document, word: Span) -> bool:
    return document.code[: word.start].rstrip("\0 \t\n").endswith("~")


def _function_names(document: Document, word: Span) -> list[str]:
    if _follows_tilde(document, word):
        return [word.text + suffix for suffix in names.DENSITIES]
    return [names.normalised(word.text)]


def _of_library(overload: Overload) -> Signature:
    parameters = ["data " * (k in overload.data_only) + word for k, word in enumerate(overload.parameters)]
    if family := FAMILIES.get(names.family(overload.name)):
        for k, name in zip(range(len(parameters) - 1, -1, -1), reversed(family.domains), strict=False):
            parameters[k] += f" {name.rstrip('_')}"
    return Signature(overload.name, parameters, overload.result if isinstance(overload.result, str) else "")


def _about_family(document: Document, word: Span) -> list[str]:
    family = FAMILIES.get(names.family(_function_names(document, word)[0]))
    domains = family.domains.items() if family else ()
    return ["\n".join(f"- `{name.rstrip('_')}` is {domain.description}" for name, domain in domains)]


def _about_variable(document: Document, variable: Definition) -> str:
    shown, analysis = variable, document.analysis
    if document.is_short and isinstance(analysis, Analysed) and variable.role not in ("argument", "local"):
        shown = scopes.declarations(analysis.blocks).get(variable.name.text, variable)
    for node in document.checked_nodes:
        if isinstance(node, typed.ForEach) and node.symbol.span == variable.name.span:
            shown = variable._replace(text=f"{node.symbol.type} {variable.text}")
    return _markdown(f"{shown.text}  // {shown.role}", _comment_on(variable))


def _comment_on(definition: Definition) -> str:
    """The comment after it on its line, or else those just above, as a block of plain text."""
    span = definition.node.span
    text = span.source.text
    if after := re.compile(r"[ \t;]*(?://|#)(.*)").match(text, span.end):
        return _fenced(after[1].strip(), "text")
    *above, before = text[: span.start].split("\n")
    lines: list[str] = []
    while (
        above
        and not before.strip()
        and (match := re.fullmatch(r"\s*(?://|#(?!include)|/?\*+/?)(.*)", above.pop()))
    ):
        lines.insert(0, match[1].removesuffix("*/").removeprefix(" "))
    return _fenced("\n".join(lines).strip(), "text")


def _markdown(code: str, *notes: str) -> str:
    return "\n\n".join(filter(None, [_fenced(code, "stan"), *notes]))


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return text and f"{fence}{language}\n{text}\n{fence}"
