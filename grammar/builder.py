"""Makes the AST as the parser reduces: one method for each rule of `bmod.lark`.

A method gets the rule's span, then its parts without brackets, commas and semicolons.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from lark import Transformer, v_args

from . import ast, syntax_errors
from .ast import Expression, Name, Statement
from .source import Span
from .tokens import Word

_PUNCTUATION = frozenset("()[]{},;")


class _List(tuple[Any, ...]):
    """Parts that are no node of their own, with the span that the rule around them may need."""

    span: Span


def _with_span(method: Callable[..., Any], _rule: str, children: list[Any], _meta: object) -> Any:
    present = [child for child in children if child is not None]
    first, last = present[0].span, present[-1].span
    span = Span(first.source, first.start, last.end) if first.source is last.source else first
    return method(span, *[c for c in children if not (type(c) is Word and c in _PUNCTUATION)])


def _plain(parts: tuple[Any, ...] | None) -> tuple[Any, ...]:
    return tuple(parts or ())


@v_args(wrapper=_with_span)
class Builder(Transformer[Word, Any]):
    def expressions(self, span: Span, *parts: Any) -> _List:
        listed = _List(parts)
        listed.span = span
        return listed

    arguments = parameters = bounds = sizes = block_name = expressions

    def block(self, span: Span, name: tuple[Word, ...], *body: Statement) -> ast.Block:
        return ast.Block(span, " ".join(name), body)

    def data_line(self, span: Span, _: Word, *names: ast.Observed) -> _List:
        return self.expressions(span, *names)

    def functions(self, span: Span, _: Word, *body: Statement) -> _List:
        return self.expressions(span, *body)

    def observed(
        self, span: Span, type: ast.Type | None, name: Name, link: Word | None, value: Expression | None
    ) -> ast.Observed:
        return ast.Observed(span, name, type, *((value, None) if link == "in" else (None, value)))

    def unknown(self, span: Span, name: Name, indices: _List | None = None) -> Expression:
        return ast.Indexed(span, name, _plain(indices)) if indices else name

    def declared_tilde(self, span: Span, type: ast.Type, *parts: Any) -> Statement:
        return replace(self.tilde(span, *parts), type=type)

    def declaration(self, span: Span, type: ast.Type, *variables: ast.Declared) -> Statement:
        return ast.Declaration(span, type, variables)

    def declared(self, span: Span, name: Name, *initial: Any) -> ast.Declared:
        return ast.Declared(span, name, *initial[1:])

    def function(
        self, span: Span, result: ast.Type, name: Name, parameters: _List | None, body: Statement
    ) -> Statement:
        return ast.Function(
            span, result, name, _plain(parameters), body if isinstance(body, ast.Scope) else None
        )

    def parameter(self, span: Span, data: Word | None, type: ast.Type, name: Name) -> ast.Parameter:
        return ast.Parameter(span, type, name, data is not None)

    def assignment(self, span: Span, place: Expression, operator: Word, value: Expression) -> Statement:
        return ast.Assignment(span, place, str(operator), value)

    def tilde(
        self,
        span: Span,
        outcome: Expression,
        _: Word,
        family: Name,
        arguments: _List | None,
        truncation: ast.Truncation | None,
    ) -> ast.Tilde:
        settings = tuple(each for each in _plain(arguments) if isinstance(each, ast.Bound))
        if settings and family.text != "mlp":
            raise syntax_errors.named_argument(settings[0])
        plain = tuple(each for each in _plain(arguments) if not isinstance(each, ast.Bound))
        return ast.Tilde(span, outcome, family, plain, truncation, settings=settings)

    def truncation(self, span: Span, _: Word, *limits: Expression | None) -> ast.Truncation:
        return ast.Truncation(span, *limits)

    def call_statement(self, span: Span, call: Expression) -> Statement:
        if not isinstance(call, ast.Call):
            raise syntax_errors.not_a_statement(call)
        return ast.CallStatement(span, call)

    def increment(self, span: Span, total: Word, _: Word, value: Expression) -> Statement:
        return ast.Increment(span, total.value, value)

    def message(self, span: Span, kind: Word, *parts: ast.Text | Expression) -> Statement:
        return ast.Message(span, kind.value, parts)

    def jump(self, span: Span, kind: Word, value: Expression | None = None) -> Statement:
        return ast.Jump(span, kind.value, value)

    def if_(self, span: Span, _: Word, condition: Expression, then: Statement, *else_: Any) -> Statement:
        return ast.If(span, condition, then, *else_[1:])

    def while_(self, span: Span, _: Word, condition: Expression, body: Statement) -> Statement:
        return ast.While(span, condition, body)

    def for_(self, span: Span, *parts: Any) -> Statement:
        _for, name, _in, first, _colon, last, body = parts
        return ast.For(span, name, first, last, body)

    def for_each(self, span: Span, *parts: Any) -> Statement:
        _for, name, _in, container, body = parts
        return ast.ForEach(span, name, container, body)

    def profile(self, span: Span, _: Word, label: ast.Text, scope: ast.Scope) -> Statement:
        return ast.Scope(span, scope.body, label)

    def scope(self, span: Span, *body: Statement) -> Statement:
        return ast.Scope(span, body)

    def skip(self, span: Span) -> Statement:
        return ast.Skip(span)

    def text(self, span: Span, quoted: Word) -> ast.Text:
        return ast.Text(span, quoted[1:-1])

    def array(self, span: Span, _: Word, dims: _List, element: ast.Type) -> ast.Type:
        return replace(element, span=span, dims=_plain(dims))

    def element(self, span: Span, base: Word, bounds: _List | None, sizes: _List | None) -> ast.Type:
        return ast.Type(span, str(base), bounds=_plain(bounds)[1:-1], sizes=_plain(sizes))

    def tuple_type(self, span: Span, _: Word, *members: ast.Type) -> ast.Type:
        return ast.Type(span, "tuple", members=members)

    def bound(self, span: Span, name: Name, _: Word, value: Expression) -> ast.Bound:
        return ast.Bound(span, name, value)

    def conditional(self, span: Span, *parts: Any) -> Expression:
        condition, _question, then, _colon, otherwise = parts
        return ast.Conditional(span, condition, then, otherwise)

    def binary(self, span: Span, left: Expression, operator: Word, right: Expression) -> Expression:
        return ast.Binary(span, str(operator), left, right)

    def prefix(self, span: Span, operator: Word, operand: Expression) -> Expression:
        return ast.Unary(span, str(operator), operand)

    def transpose(self, span: Span, operand: Expression, operator: Word) -> Expression:
        return ast.Unary(span, str(operator), operand)

    def indexed(self, span: Span, operand: Expression, *indices: Expression | ast.Slice | None) -> Expression:
        return ast.Indexed(span, operand, tuple(index or ast.Slice(span, None, None) for index in indices))

    def slice(self, span: Span, first: Expression | None, _: Word, last: Expression | None) -> ast.Slice:
        return ast.Slice(span, first, last)

    def projection(self, span: Span, operand: Expression, slot: Word) -> Expression:
        return ast.Projection(span, operand, slot[1:])

    def name(self, span: Span, word: Word) -> Name:
        return Name(span, str(word))

    def number(self, span: Span, word: Word) -> Expression:
        return ast.Number(span, str(word))

    def label(self, span: Span, quoted: Word) -> Expression:
        return ast.Label(span, quoted[1:-1])

    def call(self, span: Span, function: Name, arguments: _List | None) -> Expression:
        return ast.Call(span, function, _plain(arguments))

    def conditioned_call(
        self, span: Span, function: Name, outcome: Expression, _: Word, rest: _List | None
    ) -> Expression:
        return ast.Call(span, function, (outcome, *_plain(rest)), has_bar=True)

    def target_value(self, span: Span, _: Word) -> Expression:
        return ast.TargetValue(span)

    def parenthesized(self, span: Span, inner: Expression) -> Expression:
        return ast.Parenthesized(span, inner)

    def tuple_literal(self, span: Span, first: Expression, rest: _List | None) -> Expression:
        return ast.Collection(span, "tuple", (first, *_plain(rest)))

    def array_literal(self, span: Span, elements: _List) -> Expression:
        return ast.Collection(span, "array", _plain(elements))

    def row_literal(self, span: Span, elements: _List | None) -> Expression:
        return ast.Collection(span, "row", _plain(elements))
