"""Walking, rewriting and making ASTs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, cast

from bmod.grammar import ast
from bmod.grammar.parser import parse
from bmod.grammar.records import record
from bmod.grammar.source import Source, Span

from ..types import Type

Body = list[ast.Statement]
Part = str | int | ast.Node | Sequence[ast.Statement]

STATISTICS = ("mean", "sd", "variance", "min", "max", "quantile")  # These skip missing cells.
SIZES = ("size", "rows", "num_elements", "levels")
_NOT_A_VARIABLE: dict[type, str] = {ast.Call: "function", ast.Tilde: "family", ast.Bound: "name"}


@record
class Variable(ast.Name):
    """A name that knows its type, so that code around it can be moved into a function."""

    type: Type

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ast.Name) and self.text == other.text

    def __hash__(self) -> int:
        return hash(ast.Name(self.span, self.text))


class Imputation(ast.Scope):
    """Statements that stand among the model's, but run only when quantities are generated."""


def walk(*roots: ast.Node | None) -> Iterator[ast.Node]:
    """Every node, parents first, but for names that are not those of variables."""
    pending = [root for root in reversed(roots) if root]
    while pending:
        yield (node := pending.pop())
        label = getattr(node, _NOT_A_VARIABLE.get(type(node), ""), None)
        pending += [child for child in node.children() if child is not label][::-1]


def mentions(*roots: ast.Node | None) -> list[ast.Name]:
    return [node for node in walk(*roots) if isinstance(node, ast.Name)]


def names(*roots: ast.Node | None) -> set[str]:
    return {name.text for name in mentions(*roots)}


def is_statistic(node: ast.Call) -> bool:
    return node.function.text in STATISTICS and (len(node.arguments) == 1 or node.function.text == "quantile")


def cell_uses(*roots: ast.Node) -> list[ast.Name]:
    """The names, but for those whose single cells do not matter, as in `mean(y)` and `size(y)`."""
    calls = [node for node in walk(*roots) if isinstance(node, ast.Call) and node.arguments]
    harmless = {id(call.arguments[0]) for call in calls if is_statistic(call) or call.function.text in SIZES}
    harmless |= {id(size) for node in walk(*roots) if isinstance(node, ast.Type) for size in node.children()}
    return [name for name in mentions(*roots) if id(name) not in harmless]


def root_name(node: ast.Node) -> ast.Name | None:
    """The variable under any brackets."""
    while isinstance(node, ast.Indexed | ast.Parenthesized):
        node = node.operand if isinstance(node, ast.Indexed) else node.inner
    return node if isinstance(node, ast.Name) else None


def subjects(tilde: ast.Tilde) -> list[str]:
    """The variables that a statement gives a distribution."""
    places = tilde.outcome.elements if isinstance(tilde.outcome, ast.Collection) else [tilde.outcome]
    return [name.text for name in map(root_name, places) if name]


def assigned(*roots: ast.Node) -> list[ast.Name]:
    places = (root_name(node.place) for node in walk(*roots) if isinstance(node, ast.Assignment))
    return [name for name in places if name]


def introduced(*roots: ast.Node) -> set[str]:
    """The names that declarations and loops bring in."""
    return {node.name.text for node in walk(*roots) if isinstance(node, ast.Declared | ast.For | ast.ForEach)}


def is_effect(node: ast.Node) -> bool:
    return isinstance(node, ast.Tilde | ast.Increment | ast.Message | ast.CallStatement)


def is_random(*roots: ast.Node) -> bool:
    return any(isinstance(node, ast.Call) and node.function.text.endswith("_rng") for node in walk(*roots))


def rewrite[Tree: ast.Node](node: Tree, change: Callable[[ast.Node], Any], **fields: Any) -> Tree:
    """From the top down. `change` gives None to go deeper, and may give a list for a statement in braces."""
    if (changed := change(node)) is not None:
        return cast(Tree, changed)
    own: dict[str, Any] = {}
    for name, value in vars(node).items():
        if isinstance(value, tuple):
            parts = (
                rewrite(item, change, **fields) if isinstance(item, ast.Node) else item for item in value
            )
            own[name] = tuple(each for part in parts for each in (part if isinstance(part, list) else [part]))
        elif isinstance(value, ast.Node):
            part = rewrite(value, change, **fields)
            own[name] = braced(value.span, part) if isinstance(part, list) else part
    return replace(node, **own, **fields)


def rewrite_body(body: Iterable[ast.Statement], change: Callable[[ast.Node], Any]) -> Body:
    parts: list[Any] = [rewrite(statement, change) for statement in body]
    return [each for part in parts for each in (part if isinstance(part, list) else [part])]


def substitute[Tree: ast.Node](node: Tree, old: ast.Node, new: ast.Node) -> Tree:
    return rewrite(node, lambda each: new if each == old else None)


def braced(span: Span, body: Iterable[ast.Statement]) -> ast.Scope:
    return ast.Scope(span, tuple(body))


def declaration(type: ast.Type, name: ast.Name, then: Body) -> Body:
    """A declaration and the statements after it, of which it takes in a first that assigns the variable."""
    match then:
        case [ast.Assignment(operator="=") as first, *rest] if first.place == name:
            return [ast.Declaration(first.span, type, (ast.Declared(name.span, name, first.value),)), *rest]
    return [ast.Declaration(name.span, type, (ast.Declared(name.span, name),)), *then]


def statements(span: Span, template: str, /, **parts: Part) -> Body:
    """Stan text as an AST at `span`, with `parts` for its names. Statements take the place of `name();`."""

    def fill(node: ast.Node) -> Any:
        if isinstance(node, ast.Parenthesized):
            return rewrite(node.inner, fill, span=span)
        if isinstance(node, ast.CallStatement) and node.call.function.text in parts:
            return list(cast(Body, parts[node.call.function.text]))
        if not isinstance(node, ast.Name) or (part := parts.get(node.text)) is None:
            return None
        if isinstance(part, int):
            return ast.Number(span, str(part))
        return ast.Name(span, part) if isinstance(part, str) else part

    return list(rewrite(_parsed(template), fill, span=span).body)


def expression(span: Span, template: str, /, **parts: Part) -> ast.Expression:
    (statement,) = statements(span, f"target += {template};", **parts)
    return cast(ast.Increment, statement).value


@cache
def _parsed(template: str) -> ast.Block:
    return parse(Source("template", f"model {{ {template} }}")).blocks[0]


class Namer:
    """Names for what the user did not name: the same for the same wish, and never one of the user's."""

    def __init__(self, taken: set[str]) -> None:
        self._taken, self._given = set(taken), dict[str, str]()

    def __getitem__(self, wish: str) -> str:
        if wish not in self._given:
            name, count = wish, 1
            while name in self._taken:
                name = f"{wish}{(count := count + 1)}"
            self._given[wish] = name
            self._taken.add(name)
        return self._given[wish]
