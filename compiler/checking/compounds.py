"""Tuples and complex numbers, in terms of nodes that the typed AST has anyway.

A declared variable is split into plain ones, its leaves, so declarations and assignments are always plain.
Only expressions, arguments and loop variables have compound types. Two library calls join and part them.
"""

from collections.abc import Container, Sequence
from functools import cache

from bmod.grammar import ast
from bmod.grammar.leaves import COMPLEX_PARTS, member_name
from bmod.grammar.source import Span

from ..library import OVERLOADS, Overload
from ..types import Type
from . import names, typed
from .traversal import Node, called_name, walk

_PACK = Overload("(,)", ("...",), "any", lambda *parts: parts)


def split(symbol: typed.Symbol, outer_dims: int = 0) -> None:
    """Give a variable its parts, down to the leaves."""
    type = symbol.type
    for k, part in enumerate(type.parts):
        name = (
            f"{symbol.name}.{COMPLEX_PARTS[k]}"
            if type.is_complex
            else member_name(symbol.name, type.dims - outer_dims, k + 1)
        )
        symbol.parts += (typed.Symbol(name, part, symbol.origin, symbol.span, whole=symbol),)
        split(symbol.parts[-1], type.dims)


def as_declared(leaves: Sequence[typed.Symbol]) -> list[typed.Symbol]:
    """For messages: the leaves, with a whole variable in place of all of its own."""
    present = set(leaves)
    wholes = (each.variable if present.issuperset(each.variable.leaves) else each for each in leaves)
    return list(dict.fromkeys(wholes))


def variable(symbol: typed.Symbol, span: Span) -> typed.Expression:
    if not symbol.parts:
        return typed.Variable(span, symbol.type, symbol)
    return packed(span, symbol.type, [variable(each, span) for each in symbol.parts])


def packed(span: Span, type: Type, parts: Sequence[typed.Expression]) -> typed.LibraryCall:
    return typed.LibraryCall(span, type, _PACK, tuple(parts))


def part(whole: typed.Expression, k: int, span: Span) -> typed.Expression:
    """Of a split variable, under any brackets, this is a smaller variable under the same brackets."""
    type = whole.type.parts[k]
    if not _is_split(whole):
        return typed.LibraryCall(span, type, _taking(k), (whole,))
    if isinstance(whole, typed.Indexed):
        return typed.Indexed(span, type, part(whole.operand, k, whole.operand.span), whole.indices)
    assert isinstance(whole, typed.LibraryCall)
    inner = whole.arguments[k]
    return variable(inner.symbol, span) if isinstance(inner, typed.Variable) else inner


def leaves(whole: typed.Expression) -> list[typed.Expression]:
    parts = (part(whole, k, whole.span) for k in range(len(whole.type.parts)))
    return [leaf for each in parts for leaf in leaves(each)] or [whole]


def is_packed(node: Node) -> bool:
    return called_name(node) == _PACK.name


def _is_split(node: typed.Expression) -> bool:
    """Whether it is variables under brackets, so that nothing is lost if some are not evaluated."""
    if isinstance(node, typed.Indexed):
        return _is_split(node.operand)
    return is_packed(node) and all(
        isinstance(each, typed.Variable) or is_packed(each) for each in walk([node])
    )


def is_compound_syntax(node: ast.Node, own_functions: Container[str]) -> bool:
    """Whether this node, whatever is under it, stands for a tuple or a complex number."""
    match node:
        case ast.Call(function=ast.Name(text=name)) if name in OVERLOADS and name not in own_functions:
            first = OVERLOADS[name][0]  # A plain one, if there is any.
            return first.needs_compound or str(first.result).startswith(("tuple", "complex"))
        case ast.Type(base=base):
            return base.startswith(("tuple", "complex"))
        case ast.Number(text=text):
            return text.endswith("i")
    return isinstance(node, ast.Projection) or (isinstance(node, ast.Collection) and node.kind == "tuple")


@cache
def _taking(k: int) -> Overload:
    return Overload(f".{k + 1}", ("U",), "any", lambda whole: whole.members[k])


def named(value: typed.Expression, before: list[typed.Statement]) -> typed.Variable:
    """A value that is needed more than once, as a local variable that `before` gets to declare."""
    symbol = typed.Symbol(value.span.text, value.type, "local", value.span)
    before.append(typed.Declaration(value.span, symbol, (), None, {}, value))
    return typed.Variable(value.span, value.type, symbol)


def once(value: typed.Expression, before: list[typed.Statement]) -> typed.Expression:
    """The value, named if to evaluate it again would draw again or add to the target again."""
    has_effects = any(called_name(node).endswith(names.EFFECTS) for node in walk([value]))
    return named(value, before) if has_effects else value
