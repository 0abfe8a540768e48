"""What may stand between the words of a program: a space or none, and where a line may break."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from lark import Tree

from ..tokens import Word

Node = Tree[Word] | Word


class Break(Enum):
    NEVER = auto()
    BRACKET = auto()  # Just inside brackets: if their contents do not fit.
    COMMA = auto()  # With the others of its group, if that does not fit.
    FILL = auto()  # If what follows, up to the next of its group, does not fit.
    WHOLE = auto()  # The same, even if brackets could open instead.
    LAST = auto()  # If nothing else helps.
    ALWAYS = auto()


class Gap(NamedTuple):
    space: str = ""
    breaks: Break = Break.NEVER
    indent: int = 4  # After a break, beyond the line on which its group starts. A comment can force one.


@dataclass(slots=True)
class Group:
    """The pieces from `first` up to `end`."""

    first: int
    end: int = 0


class Piece(NamedTuple):
    """A word with the gap before it, which belongs to the smallest group that has both its neighbours."""

    gap: Gap
    group: Group
    word: Word


Part = Node | Gap | list["Part"]  # A list is a group.

STEP = 2
_SPACE, _FILL, _LAST = Gap(" "), Gap(" ", Break.FILL), Gap(" ", Break.LAST)
_BESIDE = Gap(" ", indent=0)
_LINE, _INNER_LINE = Gap("", Break.ALWAYS, 0), Gap("", Break.ALWAYS, STEP)
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_LEVELS = ("||", "&&", "== !=", "< <= > >=", "+ -", "* / % .* ./", "%/% \\", "^ .^")
_LEVEL = {operator: level for level in _LEVELS for operator in level.split()}
_LISTS = ("expressions", "parameters", "arguments")
_TIGHT = ("bound", "slice", "prefix", "transpose", "projection")


def lay_out(tree: Tree[Word]) -> list[Piece]:
    pieces: list[Piece] = []
    waiting = Gap(indent=0), Group(0)

    def add(parts: Sequence[Part], may_break: bool) -> None:
        nonlocal waiting
        group = Group(len(pieces))
        for part in parts:
            if isinstance(part, Gap):
                waiting = part if may_break else part._replace(breaks=Break.NEVER), group
            elif isinstance(part, list):
                add(part, may_break)
            elif isinstance(part, Tree):
                add(_parts(part), may_break and part.data != "unbroken")
            elif part.span.text:  # Not one of the semicolons that stand for a line end.
                pieces.append(Piece(*waiting, part))
            if not isinstance(part, Gap):
                waiting = Gap(), group
        group.end = len(pieces)

    add(_joined(_children(tree), _LINE), True)
    return pieces


def _parts(tree: Tree[Word]) -> list[Part]:
    children = _children(tree)
    match tree.data:
        case "block" | "functions":
            return [children[0], _BESIDE, *_braced(children[1:])]
        case "scope":
            return _braced(children)
        case "if_" | "while_" | "for_" | "for_each" | "profile" | "function":
            return _compound(tree)
        case "binary":
            return _chain(tree)
        case "conditional":
            before = Gap(" ", Break.COMMA)
            condition, question, then, colon, otherwise = children
            return [condition, before, question, _SPACE, then, before, colon, _SPACE, otherwise]
        case "tilde" if _is(children[0], "binary", "conditional", "prefix"):
            # In the short form, a line that starts with a sign begins a statement just if it has the `~`.
            return _spaced([Tree("unbroken", children[:1]), *children[1:]])
        case "element":
            return [*children]
        case "bounds":
            return [children[0], *_listed(children[1:-1], _FILL), children[-1]]
        case "array_literal" | "row_literal" | "parenthesized" | "tuple_literal" | "sizes":
            return _bracketed(children)
        case rule if rule in _TIGHT:
            return [*children]
    return _spaced(children)


def _children(tree: Tree[Word]) -> list[Node]:
    """With the items of a list in its place."""
    present = (child for child in tree.children if child is not None)
    return [each for child in present for each in (_children(child) if _is(child, *_LISTS) else [child])]  # type: ignore[arg-type]


def _is(node: Node, *rules: str) -> bool:
    return isinstance(node, Tree) and node.data in rules


def _first_word(node: Node) -> Word:
    while isinstance(node, Tree):
        node = _children(node)[0]
    return node


def _joined(nodes: Sequence[Node], gap: Gap) -> list[Part]:
    parts: list[Part] = [part for node in nodes for part in (gap, node)]
    return parts[1:]


def _spaced(nodes: Sequence[Node]) -> list[Part]:
    """Words with spaces between them, and perhaps the brackets of a call or of indices."""
    parts: list[Part] = []
    position = 0
    while position < len(nodes):
        node, before = nodes[position], nodes[position - 1] if position else None
        if node in ("(", "["):
            end = nodes.index(_CLOSING[str(node)], position) + 1
            parts.append(_bracketed(nodes[position:end]))
            position = end
            continue
        if before is not None and node not in (",", ";") and not _is(node, "sizes"):
            assigns = isinstance(before, Word) and before.endswith(("=", "~"))
            parts.append(_FILL if before == "," else _LAST if assigns else _SPACE)
        parts.append(node)
        position += 1
    return parts


def _listed(nodes: Sequence[Node], gap: Gap) -> list[Part]:
    parts: list[Part] = []
    for before, node in zip([None, *nodes], nodes, strict=False):
        if before in (",", "|"):
            parts.append(gap)
        elif node == "|":
            parts.append(Gap(" ", indent=0))
        parts.append(node)
    return parts


def _bracketed(nodes: Sequence[Node]) -> list[Part]:
    opening, *inside, closing = nodes
    items = [node for node in inside if isinstance(node, Tree)]
    if not items or (len(inside) == 1 and _is(items[0], "name", "number")):
        return [opening, Gap(indent=STEP), *inside, Gap(indent=0), closing]
    if all(
        _is(item, "number") or (_is(item, "prefix") and _is(item.children[1], "number")) for item in items
    ):
        breaks = Break.FILL
    elif all(_is(item, "row_literal", "array_literal") for item in items) and _stand_on_own_lines(inside):
        breaks = Break.ALWAYS
    else:
        breaks = Break.COMMA
    contents = _listed(inside, Gap(" ", breaks, 0))
    if len(inside) == 1 and _is(inside[0], "binary"):
        contents = _chain(items[0], Gap(" ", Break.FILL, 0))
    space = " " * (inside[-1] in (",", "|"))
    return [opening, Gap("", Break.BRACKET, STEP), contents, Gap(space, Break.BRACKET, 0), closing]


def _stand_on_own_lines(rows: Sequence[Node]) -> bool:
    return len(rows) > 2 and all(_starts_line(_first_word(row)) for row in rows[2::2])


def _starts_line(word: Word) -> bool:
    text, start = word.span.source.text, word.span.start
    return not text[text.rfind("\n", 0, start) + 1 : start].strip()


def _chain(tree: Tree[Word], before: Gap = _FILL) -> list[Part]:
    """All the operands of operators that bind equally, as one group."""
    level, parts, left = _LEVEL[str(tree.children[1])], list[Part](), tree
    while _is(left, "binary") and _LEVEL[str(left.children[1])] == level:
        left, operator, right = left.children  # type: ignore[assignment]
        parts += [right, _SPACE, operator, _SPACE if "^" in level else before]
    return [left, *reversed(parts)]


def _braced(nodes: Sequence[Node]) -> list[Part]:
    opening, *statements, closing = nodes
    return [opening, *(part for each in statements for part in (_INNER_LINE, each)), _LINE, closing]


def _compound(tree: Tree[Word]) -> list[Part]:
    """A statement with a body. Its braces are in its own group, so that they line up with its start."""
    children = _children(tree)
    end = next(k for k, child in enumerate(children, 1) if child == ")")
    body, *rest = children[end:]
    parts = [[*_header(tree.data, children[:end])], *_body(body)]
    if not rest:
        return parts
    keyword, otherwise = rest
    first = [*parts, _BESIDE if _is(body, "scope") else _LINE]
    if _is(otherwise, "if_"):
        return [*first, keyword, _SPACE, *_compound(otherwise)]  # type: ignore[arg-type]
    return [*first, keyword, *_body(otherwise)]


def _header(rule: str, nodes: Sequence[Node]) -> Iterator[Part]:
    if rule in ("function", "profile"):
        yield from _spaced(nodes)
    elif rule in ("if_", "while_"):
        yield from (nodes[0], _SPACE, _bracketed(nodes[1:]))
    else:
        keyword, opening, name, within, *rest = nodes
        yield from (keyword, _SPACE, opening, name, _SPACE, within, _SPACE, rest[0])
        yield from (Gap("", Break.WHOLE), *rest[1:]) if rule == "for_" else rest[1:]


def _body(node: Node) -> list[Part]:
    """One without braces stays on the line of its header if it was written there and is simple."""
    assert isinstance(node, Tree)
    if node.data == "scope":
        return [_BESIDE, *_braced(_children(node))]
    if node.data == "skip":
        return [node]
    is_apart = _starts_line(_first_word(node)) or _is(node, "if_", "while_", "for_", "for_each", "profile")
    return [_INNER_LINE if is_apart else Gap(" ", Break.WHOLE, STEP), node]
