"""Summing out a discrete unknown, and drawing it afterwards.

The statements that mention it arrive as loops that add one term at a time. Each term goes instead to `lp`,
the log joint for each value of the one element of the unknown on which it depends.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from bmod.grammar import ast
from bmod.grammar.errors import CompileError

from ..types import INT
from .blocks import Quantity
from .trees import (
    Body,
    Namer,
    Variable,
    braced,
    expression,
    introduced,
    mentions,
    names,
    rewrite,
    statements,
    substitute,
    walk,
)
from .values import Axis

_WRITTEN_OUT = 4  # Up to so many values get a statement each, in which a factor of 0 drops out.
_FOLDED: dict[str, Callable[[int, int], int]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass(frozen=True)
class _Unit:
    """A statement that depends on one element of the unknown, and the loops around it."""

    loops: tuple[ast.For, ...]
    use: ast.Expression
    statement: ast.Statement

    def in_loops(self, body: Body) -> Body:
        for each in reversed(self.loops):
            body = [replace(each, body=braced(each.span, body))]
        return body


class SummedOut:
    def __init__(self, unknown: Quantity, body: Body, namer: Namer, fixed: set[str]) -> None:
        """`fixed` has the names of the variables that depend on data alone."""
        self._name, self._span, self._namer, self._fixed = unknown.name, unknown.name.span, namer, fixed
        ends = {bound.name.text: bound.value for bound in unknown.node.bounds}
        if len(ends) < 2:
            raise self._refusal(
                "it has infinitely many values", unknown.name, "truncate it, as in 'T[0, 20]'"
            )
        if len(unknown.axes) > 1:
            raise self._refusal("it has more than one index", unknown.name)
        self._low, self._high, self._axes = ends["lower"], ends["upper"], unknown.axes
        self._size = self._position(self._high)
        self._plain: Body = []
        self._units = [unit for statement in body for unit in self._split(statement, ())]
        self.tables: list[tuple[Quantity, Body]] = []  # Of data, for a change point.
        self._turns = {
            id(unit): turns for unit in self._units if not self._axes and (turns := self._turning(unit))
        }

    def marginal(self) -> Body:
        def add(lp: ast.Expression, _: ast.Expression) -> Body:
            return statements(self._span, "target += log_sum_exp(lp);", lp=lp)

        return [*self._plain, *self._with_weights(add)]

    def draw(self) -> Body:
        def draw(lp: ast.Expression, element: ast.Expression) -> Body:
            value = self._folded("categorical_rng(softmax(lp)) + (low - 1)", lp=lp, low=self._low)
            return statements(self._span, "z = value;", z=element, value=value)

        return self._with_weights(draw)

    def _with_weights(self, use: Callable[[ast.Expression, ast.Expression], Body]) -> Body:
        span, units = self._span, self._units
        lp = ast.Name(span, self._namer["lp"])
        start = statements(span, "vector[K] lp = rep_vector(0, K);", K=self._size, lp=lp)
        if not self._axes:
            terms = [line for unit in units for line in self._of_scalar(unit, lp)]
            return [braced(span, [*start, *terms, *use(lp, self._name)])]

        counters = {unit.loops[0].name.text for unit in units if unit.loops}
        n = ast.Name(span, counters.pop() if len(counters) == 1 else self._namer["element"])
        parts = {"n": n, "N": self._axes[0].size, "K": self._size, "lp": lp}
        element = ast.Indexed(span, self._name, (n,))
        if all(map(self._is_one_for_each, units)):
            together = braced(span, (substitute(unit.statement, unit.loops[0].name, n) for unit in units))
            body = [*start, *self._for_each_value(together, element, lp), *use(lp, element)]
            return statements(span, "for (n in 1:N) { body(); }", body=body, **parts)
        terms = [
            line
            for unit in units
            for line in unit.in_loops(
                self._for_each_value(unit.statement, unit.use, substitute(unit.use, self._name, lp))
            )
        ]
        template = (
            "{ array[N] vector[K] lp = rep_array(rep_vector(0, K), N); terms(); for (n in 1:N) { use(); } }"
        )
        return statements(span, template, terms=terms, use=use(ast.Indexed(span, lp, (n,)), element), **parts)

    def _is_one_for_each(self, unit: _Unit) -> bool:
        if len(unit.loops) != 1:
            return False
        (loop,) = unit.loops
        is_whole = loop.first == ast.Number(self._span, "1") and loop.last == self._axes[0].size
        return is_whole and unit.use == ast.Indexed(self._span, self._name, (loop.name,))

    def _for_each_value(self, statement: ast.Statement, use: ast.Expression, lp: ast.Expression) -> Body:
        low, high = _integer(self._low), _integer(self._high)

        def at(value: ast.Expression) -> Body:
            return _adding(statement, use, value, ast.Indexed(self._span, lp, (self._position(value),)))

        if low is not None and high is not None and 0 <= low <= high < low + _WRITTEN_OUT:
            return [line for value in range(low, high + 1) for line in at(ast.Number(self._span, str(value)))]
        k = Variable(self._span, self._namer["k"], INT)
        return [ast.For(self._span, k, self._low, self._high, braced(self._span, at(k)))]

    def _of_scalar(self, unit: _Unit, lp: ast.Name) -> Body:
        if not (turn := self._turns.get(id(unit))):
            return self._for_each_value(unit.statement, unit.use, lp)
        span, loop = self._span, unit.statement
        assert isinstance(loop, ast.For)
        early, late = self._namer["early"], self._namer["late"]
        sides = [
            line
            for side, value in ((early, self._low), (late, self._high))
            for line in _adding(loop.body, unit.use, value, ast.Indexed(span, ast.Name(span, side), (turn,)))
        ]
        return statements(
            span,
            "{ vector[M] early = rep_vector(0, M); vector[M] late = rep_vector(0, M); rows();"
            "  lp += tail(reverse(cumulative_sum(reverse(early))), K) + head(cumulative_sum(late), K); }",
            rows=[replace(loop, body=braced(span, sides))],
            M=self._folded("K + 1", K=self._size),
            K=self._size,
            **{"early": early, "late": late, "lp": lp},
        )

    def _turning(self, unit: _Unit) -> ast.Expression | None:
        """The position among the unknown's values at which a row changes sides, if it does so only once.

        That holds where the unknown is only compared with one number of the row. Running sums over the two
        sides then give every value's likelihood in linear time.
        """
        loop, z = unit.statement, self._name
        if not isinstance(loop, ast.For) or z.text in names(loop.first, loop.last):
            return None
        firsts = []
        for node in walk(loop.body):
            if isinstance(node, ast.Binary) and node.operator in _MIRRORED and z in (node.left, node.right):
                sign, time = (
                    (node.operator, node.left) if node.right == z else (_MIRRORED[node.operator], node.right)
                )
                firsts.append(
                    expression(node.span, "floor(t) + 1" if sign in ("<", ">=") else "ceil(t)", t=time)
                )
        is_only_compared = len(set(firsts)) == 1 and len(firsts) == mentions(loop.body).count(z)
        if (
            not is_only_compared
            or names(*firsts, loop.first, loop.last, self._size) - {loop.name.text} - self._fixed
        ):
            return None
        span = self._span
        name = ast.Name(span, self._namer[f"{z.text}_turn{len(self.tables) or ''}"])
        node = ast.Type(span, "int", dims=(loop.last,))
        turn = ast.Indexed(span, name, (loop.name,))
        value = self._folded("to_int(fmin(fmax(at, 1), K + 1))", at=self._position(firsts[0]), K=self._size)
        fill = replace(loop, body=ast.Assignment(span, turn, "=", value))
        self.tables.append((Quantity(name, node, INT.array(), (Axis(loop.last),), is_hidden=True), [fill]))
        return turn

    def _split(self, node: ast.Statement, loops: tuple[ast.For, ...]) -> Iterator[_Unit]:
        z = self._name
        if z.text not in names(node):
            self._plain += _Unit(loops, z, node).in_loops([node])
            return
        for each in walk(node):
            if isinstance(each, ast.Jump) or (
                isinstance(each, ast.Call) and each.function.text.endswith("_lp")
            ):
                raise self._refusal(f"'{each.span.text.rstrip(';')}' is in the same statement", each)
        if isinstance(node, ast.Scope) and not any(isinstance(each, ast.Declaration) for each in node.body):
            for each in node.body:
                yield from self._split(each, loops)
            return
        if not self._axes:
            yield _Unit(loops, z, node)
            return
        uses = [each for each in walk(node) if isinstance(each, ast.Indexed) and each.operand == z]
        if (
            isinstance(node, ast.For)
            and node.name.text in names(*uses)
            and z.text not in names(node.first, node.last)
        ):
            yield from self._split(node.body, (*loops, node))
            return
        is_one = (
            len(set(uses)) == 1
            and len(uses) == mentions(node).count(z)
            and not names(*uses) & introduced(node)
        )
        if not is_one or any(isinstance(each, ast.Slice) for each in uses[0].indices):
            hint = "each term may depend on only one of its elements; for a hidden Markov model, use 'hmm_marginal'"
            raise self._refusal("this statement links several of its elements", node, hint)
        yield _Unit(loops, uses[0], node)

    def _position(self, value: ast.Expression) -> ast.Expression:
        return self._folded("value - (low - 1)", value=value, low=self._low)

    def _folded(self, template: str, **parts: ast.Expression) -> ast.Expression:
        return rewrite(expression(self._span, template, **parts), _fold)

    def _refusal(self, reason: str, where: ast.Node, hint: str | None = None) -> CompileError:
        return refusal(self._name.text, reason, where, hint)


def refusal(unknown: str, reason: str, where: ast.Node, hint: str | None = None) -> CompileError:
    return CompileError(f"the discrete unknown '{unknown}' cannot be summed out: {reason}", where.span, hint)


def _adding(
    statement: ast.Statement, use: ast.Expression, value: ast.Expression, total: ast.Expression
) -> Body:
    """The statement at one value of the unknown, with `total` for its target."""

    def redirect(node: ast.Node) -> ast.Assignment | None:
        return ast.Assignment(node.span, total, "+=", node.value) if isinstance(node, ast.Increment) else None

    result = rewrite(rewrite(substitute(statement, use, value), _fold), redirect)
    is_flat = isinstance(result, ast.Scope) and not any(
        isinstance(each, ast.Declaration) for each in result.body
    )
    return list(result.body) if is_flat and isinstance(result, ast.Scope) else [result]


def _integer(node: ast.Node) -> int | None:
    if isinstance(node, ast.Unary) and node.operator == "-" and (inner := _integer(node.operand)) is not None:
        return -inner
    return int(node.text) if isinstance(node, ast.Number) and node.text.isdigit() else None


def _fold(node: ast.Node) -> Any:
    """Whole-number arithmetic. A product with 0 must go: in `poisson(0 * rate)` it makes the gradient NaN."""
    if isinstance(node, ast.Parenthesized):
        return rewrite(node.inner, _fold)
    if not isinstance(node, ast.Binary) or node.operator not in _FOLDED:
        return None
    span, sign, left, right = node.span, node.operator, rewrite(node.left, _fold), rewrite(node.right, _fold)
    a, b = _integer(left), _integer(right)
    if a is not None and b is not None:
        result = _FOLDED[sign](a, b)
        return expression(span, "-x" if result < 0 else "x", x=abs(result))
    if sign == "*":
        other = right if a is not None else left
        leaves = [each.type for each in walk(left, right) if isinstance(each, Variable)]
        is_zero = 0 in (a, b) or ast.Number(span, "0.0") in (left, right)
        if is_zero and any(not type.is_int for type in leaves) and _is_scalar(left) and _is_scalar(right):
            return ast.Number(span, "0.0")
        if 1 in (a, b):
            return other
    elif b is not None and b <= 0:
        return expression(span, "x" if b == 0 else f"x {'+' if sign == '-' else '-'} n", x=left, n=-b)
    return replace(node, left=left, right=right)


def _is_scalar(node: ast.Node) -> bool:
    match node:
        case Variable():
            return not node.type.rank
        case ast.Indexed(operand=Variable() as operand):
            return len(node.indices) == operand.type.rank and all(map(_is_scalar, node.indices))
        case ast.Call():
            return all(map(_is_scalar, node.arguments)) and node.function.text in ("exp", "inv_logit", "Phi")
        case ast.Binary() | ast.Unary():
            return all(map(_is_scalar, node.children()))
    return isinstance(node, ast.Number)
