"""Which names mean what at a place in a program. It needs only the syntax, not the types."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bmod.compiler.elaboration.trees import root_name, walk
from bmod.grammar import ast
from bmod.grammar.printer import expression_text, signature_text, type_text
from bmod.grammar.source import Span


class Definition(NamedTuple):
    name: ast.Name
    text: str  # As it might be declared.
    role: str
    node: ast.Node


def functions(program: ast.Node) -> list[Definition]:
    """Those with a body come before forward declarations."""
    nodes = [node for part in program.children() for node in (part, *part.children())]
    found = sorted((node for node in nodes if isinstance(node, ast.Function)), key=lambda f: f.body is None)
    return [Definition(node.name, signature_text(node), "function", node) for node in found]


def variables(program: ast.Node, at: Span) -> dict[str, Definition]:
    found = [*_of_short_form(program)][::-1] if isinstance(program, ast.ShortProgram) else []
    node: ast.Node | None = program
    while node:
        inner = next((child for child in node.children() if contains(child.span, at)), None)
        if isinstance(node, ast.Function):
            found = [_typed(each.name, each.type, "argument", each) for each in node.parameters]
        elif isinstance(node, ast.For | ast.ForEach):
            text = "int " * isinstance(node, ast.For) + node.name.text
            found.append(Definition(node.name, text, "loop variable", node))
        elif not isinstance(node, ast.ShortProgram):
            found += _declared(_up_to(node.children(), at), node)
        node = inner
    return {each.name.text: each for each in found}


def declarations(program: ast.Program) -> dict[str, Definition]:
    return {each.name.text: each for block in program.blocks for each in _declared(block.body, block)}


def contains(outer: Span, inner: Span) -> bool:
    return outer.source is inner.source and outer.start <= inner.start and inner.end <= outer.end


def _up_to(nodes: Iterable[ast.Node], at: Span) -> Iterator[ast.Node]:
    for node in nodes:
        if node.span.source is at.source and node.span.start > at.start:
            return
        yield node


def _declared(nodes: Iterable[ast.Node], parent: ast.Node) -> Iterator[Definition]:
    role = parent.name if isinstance(parent, ast.Block) and parent.name != "model" else "local"
    for node in nodes:
        if isinstance(node, ast.Declaration):
            yield from (_typed(each.name, node.type, role, node) for each in node.variables)
        elif isinstance(node, ast.Block) and node.name != "model":
            yield from _declared(node.body, node)


def _typed(name: ast.Name, type: ast.Type | None, role: str, node: ast.Node) -> Definition:
    return Definition(name, f"{type_text(type)} {name.text}" if type else name.text, role, node)


def _of_short_form(program: ast.ShortProgram) -> Iterator[Definition]:
    """Its statements come in any order. Of several definitions of a name, the first here counts."""
    steps = [node for node in program.body if not isinstance(node, ast.Function)]
    for node in steps:
        if isinstance(node, ast.Observed):
            yield _typed(node.name, node.type, "data", node)
    yield from (each._replace(role="declared") for each in _declared(steps, program))
    for each in walk(*steps):
        if isinstance(each, ast.Tilde) and (name := root_name(each.outcome)):
            prior = f"{expression_text(each.outcome)} ~ {each.family.text}"
            yield Definition(name, prior, "parameter", each)
        elif isinstance(each, ast.Assignment) and (name := root_name(each.place)):
            yield Definition(name, expression_text(each.place), "derived quantity", each)
    for node in steps:  # A size that the data's shape gives.
        if isinstance(node, ast.Observed) and node.type:
            sizes = (size for size in node.type.children() if isinstance(size, ast.Name))
            yield from (Definition(size, f"int {size.text}", "data", node) for size in sizes)
