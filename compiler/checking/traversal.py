"""Walks over the typed AST."""

from collections.abc import Iterable, Iterator, Mapping

from . import typed

Node = typed.Expression | typed.Statement


def parts(node: Node | typed.Slice | typed.Truncation) -> Iterator[Node]:
    """The expressions and statements directly under a node, in the order of its fields."""
    for name in node.__match_args__:
        value = getattr(node, name)
        if isinstance(value, Mapping):
            value = tuple(value.values())
        for item in value if isinstance(value, tuple) else (value,):
            if isinstance(item, Node):
                yield item
            elif isinstance(item, typed.Slice | typed.Truncation):
                yield from parts(item)


def operands(expression: typed.Expression) -> list[typed.Expression]:
    return [part for part in parts(expression) if isinstance(part, typed.Expression)]


def walk(roots: Iterable[Node]) -> Iterator[Node]:
    """Every node under and including the roots, parents first. It does not enter the functions called."""
    pending = list(roots)[::-1]
    while pending:
        node = pending.pop()
        yield node
        pending += list(parts(node))[::-1]


def called_name(node: Node) -> str:
    """The name of the function that a node calls; empty if it is no call."""
    if isinstance(node, typed.LibraryCall):
        return node.overload.name
    return node.function.name if isinstance(node, typed.UserCall) else ""
