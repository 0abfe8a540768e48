"""Distribution statements: vectorised where Stan allows it, and without the rows that have no outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bmod.grammar import ast
from bmod.grammar.errors import CompileError

from ..checking import messages
from ..types import INT, MATRIX, REAL
from . import repeats, supports
from .expressions import Scope
from .frames import framed, loop
from .inputs import listed
from .missing import Gaps
from .operations import own_ranks
from .outline import levels
from .totals import beside
from .trees import Body, Imputation, expression, root_name, statements
from .values import Value, common_axis, count, goes_with_first_axis, integer, pick, unfolded

_TRIES = 10_000


@dataclass(frozen=True)
class Observation:
    """Its `values` are the outcome, the arguments, and then the limits of the truncation."""

    node: ast.Tilde
    gaps: Gaps | None
    as_terms: bool  # Whether to write `target +=` of one element at a time, as summing out needs.

    def emit(self, scope: Scope) -> Body:
        node = self.node
        values = beside(self._outcome(scope), *map(scope.value, (*node.arguments, *self._cuts.values())))
        if not self._own_ranks(scope)[: -len(self._cuts) or None]:
            candidates = supports.densities(scope.operations.functions, node)
            if not candidates:
                raise messages.unknown_distribution(node.family, scope.operations.functions.all_names())
            raise messages.no_signature(
                node.family, [each.type for each in values[: self._arity]], candidates
            )
        if not scope.row:
            repeats.refuse_all_rows(scope, node.outcome, values[0])
        repeats.refuse_prior_by_row(scope, node.outcome)
        if (
            scope.row
            and values[0].axes[:1] != scope.row[:1]
            and (name := node.outcome.span.text) in scope.inputs.outline.priors
        ):
            raise CompileError(f"'{name}' would get this distribution once for each row", node.span)
        if (key := scope.inputs.key_of(node.outcome)) and values[0].axes[:1] == (scope.inputs.rows,):
            text = node.outcome.span.text
            raise CompileError(
                f"'{text}' comes from a table with a row for each {key}, but would be observed once for "
                f"each row of the main one",
                node.outcome.span,
                f"index it by its labels, as in 'u[{key}] ~ ...' or 'log(u[{key}]) ~ ...'",
            )
        return framed(scope, node.outcome, values, self._without_gaps)

    @property
    def _arity(self) -> int:
        return len(self.node.arguments) + 1

    @property
    def _cuts(self) -> dict[str, ast.Expression]:
        return supports.cuts(self.node)

    def _own_ranks(self, scope: Scope) -> list[int]:
        candidates = supports.densities(scope.operations.functions, self.node)
        return own_ranks(candidates, self._arity) + [0] * len(self._cuts)

    def _outcome(self, scope: Scope) -> Value:
        node, inputs, family = self.node, scope.inputs, self.node.family.text
        subject = root_name(node.outcome)
        if not subject or not (name := scope.column(subject)) or not inputs.is_column(name):
            return scope.value(node.outcome)
        column, declared = inputs.columns[name], levels(inputs.outline.data[name])
        is_binary, is_ordered = family.startswith("bernoulli"), family.startswith("ordered_")
        if column.is_text and (is_binary or is_ordered) and not declared:
            labels = inputs.label_axis(name, subject.span).labels
            quoted = listed([f'"{label}"' for label in labels])
            order = "with the one that counts as 1 last" if is_binary else "from lowest to highest"
            hint = f"declare its levels {order}: data {name} in {{{quoted}}}"
            raise CompileError(
                f"'{name}' is text, and '{family}' needs the order of its levels", subject.span, hint
            )
        if is_binary and declared:
            if len(declared) != 2:
                raise CompileError(
                    f"'{family}' needs two levels, but '{name}' has {len(declared)}", subject.span
                )
            if not column.is_text:
                return scope.operations.binary(
                    "-", subject.span, scope.codes(node.outcome), integer(subject.span, 1)
                )
        elif (is_ordered or family.startswith("categorical")) and (
            column.is_text or declared or self._is_over_labels(scope, name)
        ):
            self._match_levels(scope, name, is_ordered)
            return scope.codes(node.outcome)
        elif node.outcome == subject and any(node is step for step in inputs.outline.steps):
            low, high = supports.fixed_limits(scope.operations.functions, node)
            values = inputs.numbers(name)
            if (outside := (values < low) | (values > high)).any():
                allowed = f"from {low:g} to {high:g}" if np.isfinite(high) else f"of {low:g} or more"
                hint = f"'{family}' is for values {allowed}"
                if low == 1 or is_binary:
                    hint += f"; for others, declare the levels: data {name} in {{...}}"
                position = int(outside.argmax())
                raise column.fault(position, f"is {values[position]:.15g}, which '{family}' rules out", hint)
        return scope.value(node.outcome)

    def _is_over_labels(self, scope: Scope, name: str) -> bool:
        """As after `p[dose] ~ dirichlet(1)`, where the numbers of `dose` are labels."""
        last = scope.value(self.node.arguments[-1])
        return bool(last.rank) and last.axes[-1].name == name

    def _match_levels(self, scope: Scope, name: str, is_ordered: bool) -> None:
        if "_glm" in self.node.family.text or not (last := scope.value(self.node.arguments[-1])).rank:
            return
        axis, length = scope.inputs.label_axis(name, last.span), last.axes[-1].length
        if length is not None and length + is_ordered != axis.length:
            hint = f"make its size levels({name}){' - 1' * is_ordered}"
            if last.axes[-1] == axis.rows and not is_ordered:
                hint = f"after 'b[{name}] ~ ...', write 'b * x' without brackets, for a value for each class"
            raise CompileError(
                f"'{name}' has {axis.length} levels, but '{last.span.text}' has {last.axes[-1]}",
                last.span,
                hint,
            )
        if not is_ordered:
            scope.labelled.setdefault((last.span.text, last.rank - 1), axis)

    def _aligned(self, scope: Scope, values: Sequence[Value]) -> list[bool]:
        """Which values have an element for each element of the outcome."""
        outcome = values[0]
        extra = [max(value.rank - own, 0) for value, own in zip(values, self._own_ranks(scope), strict=True)]
        for value, more in zip(values, extra, strict=True):
            if more > extra[0]:
                hint = None
                if value.type == MATRIX:
                    hint = "coefficients of a matrix need a size, as in 'vector[cols(X)] b ~ ...'"
                sizes = " by ".join(str(axis.length or "some") for axis in value.axes)
                message = (
                    f"'{value.span.text}' has {sizes} elements, which is too many for '{outcome.span.text}'"
                )
                raise CompileError(message, value.span, hint)
        aligned = [
            bool(more) and (more == extra[0] or goes_with_first_axis(v, outcome, more, extra[0]))
            for v, more in zip(values, extra, strict=True)
        ]
        if any(aligned):
            common_axis(value for value, each in zip(values, aligned, strict=True) if each)
        return aligned

    def _picked(self, scope: Scope, values: Sequence[Value], index: Value) -> list[Value]:
        return [
            pick(v, index) if each else v
            for v, each in zip(values, self._aligned(scope, values), strict=True)
        ]

    def _without_gaps(self, scope: Scope, values: Sequence[Value]) -> Body:
        outcome, span = values[0], self.node.span
        if not self.gaps or not (name := self.gaps.left_out_of(self.node)):
            return self._distribute(scope, values)
        if not outcome.rank:
            slot = self.gaps.slot(name, outcome)
            draw = statements(
                span, "if (gap) { draw(); }", gap=slot.code, draw=self._draw(scope, name, values, slot)
            )
            seen = statements(
                span, "if (gap == 0) { seen(); }", gap=slot.code, seen=self._distribute(scope, values)
            )
            return [*seen, Imputation(span, tuple(draw))]
        # A network is computed for every row, so only a loop over them all can be cut into minibatches.
        if self.as_terms or scope.inputs.outline.networks or outcome.axes[0] != scope.inputs.axes(name)[0]:
            return loop(
                scope, span, outcome.axes[0], lambda s, n: self._without_gaps(s, self._picked(s, values, n))
            )
        self.gaps.slot(name, pick(outcome, integer(span, 1)))  # Refuses an outcome that mixes its rows.
        values = [unfolded(each) for each in values]
        observed, missing = (scope.inputs.rows_where(name, kind, span) for kind in ("observed", "missing"))
        draws = loop(
            scope,
            span,
            missing.axes[0],
            lambda s, n: self._draw(s, name, self._picked(s, values, pick(missing, n)), n),
        )
        return [
            *self._distribute(scope, self._picked(scope, values, observed)),
            Imputation(span, tuple(draws)),
        ]

    def _draw(self, scope: Scope, name: str, values: Sequence[Value], slot: Value) -> Body:
        node, operations, span = self.node, scope.operations, self.node.span
        function = replace(node.family, text=f"{node.family.text}_rng")
        arguments = self._fitted(scope, values)[1:]
        if not self.gaps or not operations.fit(operations.functions.named(function.text), arguments, span):
            return []
        draw = operations.call(function, span, False, *arguments)
        if draw.rank:
            return []
        place = pick(self.gaps.drawn(name, node, INT if draw.type.is_int else REAL), slot)
        ends = {side: value.code for side, value in zip(self._cuts, values[self._arity :], strict=True)}
        if not ends:
            return statements(span, "y = draw;", y=place.code, draw=draw.code)
        return statements(
            span,
            "for (i in 1:tries) { y = draw; if (!outside) break;"
            f'if (i == tries) reject("no draw of {name} fell inside its truncation"); }}',
            tries=_TRIES,
            i=scope.counter(span)[0].code,
            y=place.code,
            draw=draw.code,
            outside=_outside(place.code, ends),
        )

    def _fitted(self, scope: Scope, values: Sequence[Value], may_fail: bool = False) -> list[Value]:
        """The outcome and the arguments, in the types that the density takes."""
        operations, given = scope.operations, list(values[: self._arity])
        ranks = self._own_ranks(scope)[: self._arity]
        if self.node.family.text in ("ordered_logistic", "ordered_probit"):
            ranks[1] = 1  # With many outcomes, Stan takes only a vector of locations.
        for k, own in enumerate(ranks):
            if own == 1 and not given[k].rank and given[0].rank:  # As in `multi_normal(0, S)`.
                size, span = count(given[k].span, given[0].axes[-1]), given[k].span
                given[k] = operations.call(ast.Name(span, "rep_vector"), span, False, given[k], size)
        candidates = supports.densities(operations.functions, self.node)
        if fitted := operations.fit(candidates, [operations.whole(each) for each in given], self.node.span):
            return fitted[1]
        if may_fail:
            return []
        raise messages.no_signature(self.node.family, [each.type for each in given], candidates)

    def _distribute(self, scope: Scope, values: Sequence[Value]) -> Body:
        node, span, operations = self.node, self.node.span, scope.operations
        aligned = self._aligned(scope, values)
        cuts = values[self._arity :]
        is_one_law = not (self._own_ranks(scope)[0] or self.as_terms or any(each.rank for each in values[1:]))
        if values[0].type == MATRIX and values[0].node and is_one_law:
            flat = operations.call(ast.Name(span, "to_vector"), values[0].span, False, values[0])
            return self._distribute(scope, [flat, *values[1:]])
        needs_loop = any(aligned) and (
            self.as_terms
            or any(each.rank for each in cuts)
            or (bool(cuts) and not supports.is_stans_own(operations.functions, node))
            or not all(value.node for value, each in zip(values, aligned, strict=True) if each)
        )
        if needs_loop or not (fitted := self._fitted(scope, values, may_fail=any(aligned))):
            return loop(
                scope, span, values[0].axes[0], lambda s, n: self._distribute(s, self._picked(s, values, n))
            )
        if fitted[0].type.is_int:
            cuts = [operations.as_int(each, "a limit of the truncation") for each in cuts]
        ends = {side: value.code for side, value in zip(self._cuts, cuts, strict=True)}
        if self.as_terms:
            return [ast.Increment(span, "target", self._term(fitted, ends))]
        scope.inputs.elements.setdefault(span, {}).update(
            (value.span.text, naming)
            for value, each in zip(values, aligned, strict=True)
            if each and (naming := scope.inputs.naming(value))
        )
        outcome, *arguments = (each.code for each in fitted)
        truncation = ast.Truncation(span, ends.get("lower"), ends.get("upper")) if ends else None
        return [ast.Tilde(span, outcome, node.family, tuple(arguments), truncation)]

    def _term(self, fitted: Sequence[Value], ends: supports.Limits) -> ast.Expression:
        """The log density of one element, with its truncation written out."""
        family, span, is_int = self.node.family, self.node.span, fitted[0].type.is_int
        outcome, *arguments = (each.code for each in fitted)

        def applied(suffix: str, y: ast.Expression) -> ast.Call:
            return ast.Call(
                span, replace(family, text=family.text + suffix), (y, *arguments), bool(arguments)
            )

        density = applied("_lpmf" if is_int else "_lpdf", outcome)
        if not ends:
            return density
        outside = _outside(outcome, ends)
        if "lower" in ends and is_int:
            ends = ends | {"lower": expression(span, "x - 1", x=ends["lower"])}
        tails = {side: applied("_lcdf" if "upper" in ends else "_lccdf", end) for side, end in ends.items()}
        mass = "log_diff_exp(upper, lower)" if len(ends) == 2 else next(iter(ends))
        return expression(span, f"out ? negative_infinity() : p - {mass}", out=outside, p=density, **tails)


def _outside(outcome: ast.Expression, ends: supports.Limits) -> ast.Expression:
    tests = " || ".join("y < lower" if side == "lower" else "y > upper" for side in ends)
    return expression(outcome.span, tests, y=outcome, **ends)
