"""Questions about the typed AST that decide how it is lowered."""

from collections.abc import Iterable

from ..checking import typed
from ..checking.compounds import is_packed
from ..checking.traversal import Node, called_name, operands, walk

_SIZES = ("size", "rows", "cols", "num_elements", "dims")


def mentions(roots: Iterable[Node], symbol: typed.Symbol) -> bool:
    return any(isinstance(node, typed.Variable) and node.symbol is symbol for node in walk(roots))


def may_change(expression: typed.Expression, body: Iterable[Node]) -> bool:
    """Whether the statements assign to something that the expression reads. Sizes never change."""
    nodes = list(walk([expression]))
    measured = {
        id(root)
        for node in nodes
        if isinstance(node, typed.LibraryCall) and node.overload.name in _SIZES
        for root in _measured(node.arguments[0])
    }
    read = {node.symbol for node in nodes if isinstance(node, typed.Variable) and id(node) not in measured}
    places = (_root(node.place) for node in walk(body) if isinstance(node, typed.Assignment))
    return any(symbol.reassigned for symbol in read) and any(
        isinstance(place, typed.Variable) and place.symbol in read for place in places
    )


def _measured(node: typed.Expression) -> list[typed.Expression]:
    root = _root(node)
    return [leaf for each in operands(root) for leaf in _measured(each)] if is_packed(root) else [root]


def _root(node: typed.Expression) -> typed.Expression:
    return _root(node.operand) if isinstance(node, typed.Indexed) else node


def is_repeatable(expression: typed.Expression) -> bool:
    """Whether evaluating it once is surely the same as evaluating it twice."""
    return not any(
        isinstance(node, typed.UserCall) or called_name(node).endswith("_rng") for node in walk([expression])
    )


def is_recursive(function: typed.Function) -> bool:
    seen: set[typed.Function] = set()
    pending = [function]
    while pending:
        nodes = walk(pending.pop().body)
        called = {
            node.function for node in nodes if isinstance(node, typed.UserCall | typed.FunctionName)
        } - seen
        seen |= called
        pending += called
    return function in seen


def jumps(block: tuple[typed.Statement, ...]) -> set[str]:
    """The kinds of jump that may leave these statements."""
    found: set[str] = set()
    for statement in block:
        match statement:
            case typed.Jump(kind=kind):
                found.add(kind)
            case typed.Scope(body=body):
                found |= jumps(body)
            case typed.If(then=then, otherwise=otherwise):
                found |= jumps(then + otherwise)
            case typed.While(body=body) | typed.For(body=body) | typed.ForEach(body=body):
                found |= jumps(body) & {"return"}
    return found
