"""Summing out a discrete unknown, and drawing it afterwards.

The statements that mention it arrive as loops that add one term at a time. Each term goes instead to `lp`,
the log joint for each value of the one element of the unknown on which it depends.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bmod.grammar import ast
from bmod.grammar.errors import CompileError

from ..types import INT
from .blocks import Quantity
from .trees import (
    Body,
    Namer,
    Part,
    Variable,
    braced,
    expression,
    introduced,
    mentions,
    names,
    rewrite,
    root_name,
    statements,
    substitute,
    walk,
)
from .values import Axis

_WRITTEN_OUT = 4  # Up to so many values get a statement each, in which a factor of 0 drops out.
_FOLDED: dict[str, Callable[[int, int], int]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_LINKS = ("exp", "inv_logit", "Phi", "inv_cloglog", "softplus")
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
            hint = "truncate it, as in 'T[0, 20]'; or if it is observed, name it on the data line"
            raise self._refusal("it has infinitely many values", unknown.name, hint)
        if len(unknown.axes) > 1:
            raise self._refusal("it has more than one index", unknown.name)
        self.tables: list[tuple[Quantity, Body]] = []  # What depends on data alone.
        self._axes = unknown.axes
        self._low, self._high = self._named("first", ends["lower"]), self._named("last", ends["upper"])
        self._size = self._named("count", self._position(self._high))
        for written, named in ((ends["lower"], self._low), (ends["upper"], self._high)):
            body = [substitute(statement, written, named) for statement in body]
        self._plain: Body = []
        self._units = [unit for statement in body for unit in self._split(statement, ())]
        self._turns: dict[int, ast.Expression] = {}
        for unit in () if self._axes else self._units:
            if turn := self._turning(unit):
                self._turns[id(unit)] = turn

    def marginal(self) -> Body:
        def add(lp: ast.Expression, _: ast.Expression) -> Body:
            terms = "lp[1], lp[2]" if _integer(self._size) == 2 else "lp"
            return statements(self._span, f"target += log_sum_exp({terms});", lp=lp)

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
        parts: dict[str, Part] = {"n": n, "N": self._axes[0].size, "K": self._size, "lp": lp}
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
            total = ast.Indexed(self._span, lp, (self._position(value),))
            return _adding(substitute(statement, use, value), total)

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
        before, after = (
            _adding(
                rewrite(loop.body, partial(_decided, self._name, is_late)),
                ast.Indexed(span, ast.Name(span, side), (turn,)),
            )
            for side, is_late in ((early, False), (late, True))
        )
        template = "if (turn > 1) { before(); } if (turn <= K) { after(); }"
        sides = statements(span, template, turn=turn, K=self._size, before=before, after=after)
        return statements(
            span,
            "{ vector[M] early = rep_vector(0, M); vector[M] late = rep_vector(0, M); rows();"
            "  lp += tail(reverse(cumulative_sum(reverse(early))), K) + head(cumulative_sum(late), K); }",
            rows=[replace(loop, body=braced(span, sides))],
            M=self._folded("K + 1", K=self._size),
            K=self._size,
            early=early,
            late=late,
            lp=lp,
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
            if found := _comparison(z, node):
                time, sign = found
                after, at = ("t + 1", "t") if _is_int(time) else ("to_int(floor(t)) + 1", "to_int(ceil(t))")
                firsts.append(expression(node.span, after if sign in ("<", ">=") else at, t=time))
        is_only_compared = len(set(firsts)) == 1 and len(firsts) == mentions(loop.body).count(z)
        if (
            not is_only_compared
            or names(*firsts, loop.first, loop.last, self._size) - {loop.name.text} - self._fixed
        ):
            return None
        span = self._span
        name = ast.Name(span, self._namer[f"{z.text}_turn{len(self._turns) or ''}"])
        node = ast.Type(span, "int", dims=(loop.last,))
        turn = ast.Indexed(span, name, (loop.name,))
        value = self._folded("min(max(at, 1), K + 1)", at=self._position(firsts[0]), K=self._size)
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
        if (parts := _unbraced(node)) != [node]:
            for each in parts:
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
            raise linked(z.text, node)
        yield _Unit(loops, uses[0], node)

    def _named(self, role: str, value: ast.Expression) -> ast.Expression:
        if isinstance(value, ast.Name) or _integer(value) is not None:
            return value
        span = self._span
        name = Variable(span, self._namer[f"{self._name.text}_{role}"], INT)
        self._fixed.add(name.text)
        quantity = Quantity(name, ast.Type(span, "int"), INT, (), is_hidden=True)
        self.tables.append((quantity, [ast.Assignment(span, name, "=", value)]))
        return name

    def _position(self, value: ast.Expression) -> ast.Expression:
        return self._folded("value - (low - 1)", value=value, low=self._low)

    def _folded(self, template: str, **parts: ast.Expression) -> ast.Expression:
        return rewrite(expression(self._span, template, **parts), _fold)

    def _refusal(self, reason: str, where: ast.Node, hint: str | None = None) -> CompileError:
        return refusal(self._name.text, reason, where, hint)


def linked(unknown: str, where: ast.Node) -> CompileError:
    hint = "a term may depend on only one of them; for a hidden Markov model, use 'hmm_marginal'"
    return refusal(unknown, "this statement links several of its elements", where, hint)


def refusal(unknown: str, reason: str, where: ast.Node, hint: str | None = None) -> CompileError:
    return CompileError(f"the discrete unknown '{unknown}' cannot be summed out: {reason}", where.span, hint)


def _comparison(unknown: ast.Name, node: ast.Node) -> tuple[ast.Expression, str] | None:
    """The `t` and the `<` of `t < unknown`, whichever way round that is written."""
    if not (
        isinstance(node, ast.Binary) and node.operator in _MIRRORED and unknown in (node.left, node.right)
    ):
        return None
    return (node.left, node.operator) if node.right == unknown else (node.right, _MIRRORED[node.operator])


def _decided(unknown: ast.Name, is_late: bool, node: ast.Node) -> ast.Number | None:
    found = _comparison(unknown, node)
    return ast.Number(node.span, str(int(found[1].startswith("<") == is_late))) if found else None


def _adding(statement: ast.Statement, total: ast.Expression) -> Body:
    """The statement with `total` for its target."""

    def redirect(node: ast.Node) -> ast.Assignment | None:
        return ast.Assignment(node.span, total, "+=", node.value) if isinstance(node, ast.Increment) else None

    return _unbraced(rewrite(rewrite(statement, _fold), redirect))


def _unbraced(node: ast.Statement) -> Body:
    if isinstance(node, ast.Scope) and not any(isinstance(each, ast.Declaration) for each in node.body):
        return list(node.body)
    return [node]


def _integer(node: ast.Node) -> int | None:
    if isinstance(node, ast.Unary) and node.operator == "-" and (inner := _integer(node.operand)) is not None:
        return -inner
    return int(node.text) if isinstance(node, ast.Number) and node.text.isdigit() else None


def _fold(node: ast.Node) -> Any:
    """Whole-number arithmetic. A product with 0 must go: in `poisson(0 * rate)` it makes the gradient NaN."""
    if isinstance(node, ast.Conditional) and (test := _integer(rewrite(node.condition, _fold))) is not None:
        branch = node.then if test else node.otherwise
        if _is_real(branch):  # An int in the place of a real could turn a division into one of ints.
            return rewrite(branch, _fold)
    if not isinstance(node, ast.Binary) or node.operator not in _FOLDED:
        return None
    span, sign, left, right = node.span, node.operator, rewrite(node.left, _fold), rewrite(node.right, _fold)
    a, b = _integer(left), _integer(right)
    if a is not None and b is not None:
        result = _FOLDED[sign](a, b)
        return expression(span, "-x" if result < 0 else "x", x=abs(result))
    if sign == "*":
        other = right if a is not None else left

        is_zero = 0 in (a, b) or ast.Number(span, "0.0") in (left, right)
        if is_zero and (_is_real(left) or _is_real(right)) and _is_scalar(left) and _is_scalar(right):
            return ast.Number(span, "0.0")
        if 1 in (a, b):
            return other
    elif b is not None and b <= 0:
        return expression(span, "x" if b == 0 else f"x {'+' if sign == '-' else '-'} n", x=left, n=-b)
    return replace(node, left=left, right=right)


def _is_int(node: ast.Expression) -> bool:
    return isinstance(name := root_name(node), Variable) and name.type.is_int


def _is_real(node: ast.Expression) -> bool:
    """Where that is plain to see."""
    match node:
        case ast.Binary(operator="+" | "-" | "*"):
            return _is_real(node.left) or _is_real(node.right)
        case ast.Binary():
            return node.operator in ("/", "^")
        case ast.Call():
            return node.function.text in _LINKS
    return isinstance(root_name(node), Variable) and not _is_int(node)


def _is_scalar(node: ast.Node) -> bool:
    match node:
        case Variable():
            return not node.type.rank
        case ast.Indexed(operand=Variable() as operand):
            return len(node.indices) == operand.type.rank and all(map(_is_scalar, node.indices))
        case ast.Call():
            return all(map(_is_scalar, node.arguments)) and node.function.text in _LINKS
        case ast.Binary() | ast.Unary():
            return all(map(_is_scalar, node.children()))
    return isinstance(node, ast.Number)
