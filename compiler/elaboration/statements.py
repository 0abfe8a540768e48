"""The statements of the short form, as Stan has them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from bmod.grammar import ast
from bmod.grammar.errors import CompileError
from bmod.grammar.source import Span

from ..checking import messages
from ..types import INT, REAL, VECTOR
from . import repeats
from .expressions import Scope
from .frames import framed, loop
from .missing import Gaps
from .outline import as_tilde
from .sequences import refuse_guessed_order
from .tildes import Observation
from .totals import apart, beside, is_sum
from .trees import Body, assigned, braced, declaration, root_name, statements
from .values import Value, as_vector, common_axis, declared_type, goes_with_first_axis, pick, variable


@dataclass(frozen=True)
class Writer:
    root: ast.Statement
    gaps: Gaps | None = None
    as_terms: bool = False
    returned: list[Value] | None = None

    def body(self, nodes: Iterable[ast.Statement], scope: Scope) -> Body:
        body: Body = []
        for node in nodes:
            if isinstance(node, ast.Assignment) and self._is_new(node.place, scope):
                assert isinstance(node.place, ast.Name)
                value = scope.in_row(scope.value(node.value))
                type = value.type.as_real() if self._is_reassigned(node.place, beyond=1) else value.type
                new = variable(node.span, node.place.text, type, value.axes)
                body += self._initialised(scope, declared_type(node.span, type, value.axes), new, value)
                scope = scope.with_local(
                    node.place.text,
                    replace(new, int_if=value.int_if, is_sum=is_sum(value), is_prior=value.is_prior),
                )
            elif isinstance(node, ast.Declaration):
                written, type, axes = scope.declared(node.type)
                for each in node.variables:
                    new = variable(each.name.span, each.name.text, type, axes)
                    given = scope.in_row(scope.value(each.value)) if each.value else None
                    body += self._initialised(scope, written, new, given)
                    if given and not self._is_reassigned(each.name, beyond=0):
                        new = (
                            replace(new, counts=given.counts, constant=given.constant) if type == INT else new
                        )
                    scope = scope.with_local(each.name.text, replace(new, is_sum=is_sum(given)))
            else:
                body += self.statement(node, scope)
        return body

    def statement(self, node: ast.Statement, scope: Scope) -> Body:
        operations, span = scope.operations, node.span

        def code(expression: ast.Expression) -> ast.Expression:
            return operations.whole(scope.in_row(scope.value(expression))).code

        if isinstance(node, ast.Tilde | ast.Assignment | ast.Increment):
            refuse_guessed_order(scope, node)
        match node:
            case ast.Tilde():
                return Observation(node, self.gaps, self.as_terms).emit(scope)
            case ast.Assignment():
                if not root_name(node.place):
                    raise messages.not_assignable(node.place.span)
                values = beside(scope.value(node.place), scope.value(node.value))
                repeats.refuse_shared_place(scope, node.place, values[0])
                repeats.refuse_sum_as_component(scope, node, values[1])
                repeats.refuse_pooled_statistic(scope, node, values[1])
                return framed(scope, node.place, values, partial(_assign, node.operator, span))
            case ast.Increment():
                return self._increment(node, scope)
            case ast.Scope():
                return [replace(node, body=tuple(self.body(node.body, scope)))]
            case ast.If():
                condition = operations.truth(scope.in_row(scope.value(node.condition)))
                if condition.rank:
                    repeats.refuse_all_rows(scope, node.condition, condition)
                    repeats.refuse_jumps(node)
                    return self._for_each_row(node, scope, condition)
                then = self._inner(node.then, scope)
                if isinstance(node.otherwise, ast.If):
                    return [ast.If(span, condition.code, then, *self.statement(node.otherwise, scope))]
                return [
                    ast.If(span, condition.code, then, node.otherwise and self._inner(node.otherwise, scope))
                ]
            case ast.While():
                condition = operations.whole(operations.truth(scope.in_row(scope.value(node.condition))))
                return [ast.While(span, condition.code, self._inner(node.body, scope))]
            case ast.For():
                first, last = (scope.integer(end, "the end of a range") for end in (node.first, node.last))
                inner = scope.with_local(node.name.text, variable(node.name.span, node.name.text, INT))
                if last.counts and last.counts == scope.inputs.rows:
                    inner = replace(inner, through_rows=node.name.text)
                return [ast.For(span, node.name, first.code, last.code, self._inner(node.body, inner))]
            case ast.ForEach():
                container = operations.whole(scope.value(node.container))
                type = container.type.array(-1) if container.type.dims else REAL
                element = variable(
                    node.name.span, node.name.text, type, container.axes[1:] if type.rank else ()
                )
                inner = scope.with_local(node.name.text, replace(element, int_if=container.int_if))
                return [ast.ForEach(span, node.name, container.code, self._inner(node.body, inner))]
            case ast.CallStatement():
                call = code(node.call)
                return [replace(node, call=call if isinstance(call, ast.Call) else node.call)]
            case ast.Message():
                return [
                    replace(node, parts=tuple(p if isinstance(p, ast.Text) else code(p) for p in node.parts))
                ]
            case ast.Jump(value=ast.Expression() as result):
                value = scope.value(result)
                if self.returned is not None:
                    self.returned.append(value)
                return [replace(node, value=operations.whole(value).code)]
        return [node]

    def _inner(self, node: ast.Statement, scope: Scope) -> ast.Scope:
        nodes = node.body if isinstance(node, ast.Scope) and not node.profile else [node]
        return braced(node.span, self.body(nodes, scope))

    def _for_each_row(self, node: ast.Statement, scope: Scope, like: Value) -> Body:
        axis = like.axes[0]
        if scope.row or like.rank > 1:
            raise CompileError(f"this has {axis}, where one number is needed", like.span)
        return loop(
            scope,
            node.span,
            axis,
            lambda inner, n: self.statement(
                node, replace(inner, row=(axis, n), shared=frozenset(scope.locals))
            ),
        )

    def _increment(self, node: ast.Increment, scope: Scope) -> Body:
        def add(scope: Scope, value: Value) -> Body:
            gappy = self.gaps and self.gaps.left_out_of(node)
            if value.rank and (self.as_terms or gappy or not value.node):
                return loop(scope, node.span, value.axes[0], lambda inner, n: add(inner, pick(value, n)))
            term: Body = [replace(node, value=value.code)]
            if not (self.gaps and gappy):
                return term
            gap = self.gaps.slot(gappy, value).code
            return statements(node.span, "if (gap == 0) { term(); }", gap=gap, term=term)

        if (tilde := as_tilde(node)) and not scope.row and _is_parameter_by_label(scope, tilde.outcome):
            return self.statement(tilde, scope)  # Once for each label, as with `~`.
        if parts := repeats.totals_apart(scope, node):
            return [each for part in parts for each in self._increment(part, scope)]
        value = scope.in_row(scope.value(node.value))
        repeats.refuse_term_of_labels(scope, node.value, value)
        if not scope.row and isinstance(call := node.value, ast.Call):
            if call.function.text == "sum" and len(call.arguments) == 1:
                summed = scope.value(call.arguments[0])
                if self.as_terms or summed.total or not summed.node:
                    return add(scope, apart(summed))
            if self.as_terms and call.has_bar and not call.function.text.endswith("_cdf"):
                outcome = scope.value(call.arguments[0])
                if outcome.axes == (scope.inputs.rows,) and scope.operations.is_univariate(call):
                    return self._for_each_row(node, scope, outcome)
        return add(scope, value)

    def _is_new(self, place: ast.Expression, scope: Scope) -> bool:
        if not isinstance(place, ast.Name) or place.text in scope.locals:
            return False
        return not (scope.outer and scope.inputs.outline.is_defined(place.text))

    def _is_reassigned(self, name: ast.Name, beyond: int) -> bool:
        return Counter(each.text for each in assigned(self.root))[name.text] > beyond

    def _initialised(self, scope: Scope, type: ast.Type, new: Value, value: Value | None) -> Body:
        assert isinstance(new.node, ast.Name)
        return declaration(type, new.node, _assign("=", new.span, scope, [new, value]) if value else [])


def _is_parameter_by_label(scope: Scope, place: ast.Expression) -> bool:
    return (
        isinstance(place, ast.Indexed)
        and place.operand.span.text in scope.inputs.outline.priors
        and bool(scope.column(place.indices[0]))
    )


def _assign(operator: str, span: Span, scope: Scope, values: Sequence[Value]) -> Body:
    operations, (place, value) = scope.operations, values
    if operator not in ("=", "+=", "-=") or (operator != "=" and place.type.dims):
        operator, value = "=", operations.binary(operator[:-1], span, place, value)
    if place.type.is_int:
        value = operations.as_int(value, f"a value of '{place.span.text}'")
    if value.rank > place.rank:
        hint = f"index '{place.span.text}' by a column, or declare it with a size" if not place.rank else None
        raise CompileError(
            f"'{value.span.text}' has too many elements for '{place.span.text}'", value.span, hint
        )
    is_aligned = bool(value.rank) and (
        value.rank == place.rank or goes_with_first_axis(value, place, value.rank, place.rank)
    )
    if is_aligned:
        common_axis([place, value])
    if place.type == VECTOR:
        value = as_vector(value)
    is_shift = operator != "=" and not value.rank
    if not place.rank or (place.node and value.node and (is_shift or value.type.promotes_to(place.type))):
        return [ast.Assignment(span, place.code, operator, value.code)]
    return loop(
        scope,
        span,
        place.axes[0],
        lambda inner, n: _assign(
            operator, span, inner, [pick(place, n), pick(value, n) if is_aligned else value]
        ),
    )
