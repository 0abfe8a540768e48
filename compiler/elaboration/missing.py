"""Columns with missing cells: an outcome is left out and drawn afterwards, a predictor becomes unknown."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bmod.grammar import ast
from bmod.grammar.errors import BmodError
from bmod.grammar.source import Span

from ..checking.names import CONDITIONED
from ..types import INT, REAL, VECTOR, Type
from . import supports
from .blocks import Quantity
from .expressions import Scope
from .operations import Operations, own_ranks
from .parameters import container, shared_limits
from .recipes import Recipe
from .trees import Body, Variable, cell_uses, statements, subjects, walk
from .values import Value, as_vector, declared_type, pick


class Gaps:
    def __init__(self, operations: Operations) -> None:
        self._operations, self._inputs = operations, operations.inputs
        self._left_out: list[str] = []
        self.modelled: dict[str, list[ast.Tilde]] = {}
        self.imputed: dict[str, Quantity] = {}
        self._targets: dict[str, list[str]] = {}
        for name in self._inputs.columns:
            if self._inputs.missing(name).any():
                self._classify(name)

    def left_out_of(self, statement: ast.Tilde | ast.Increment) -> str | None:
        outcomes = self._outcomes(statement) if self._left_out else ()
        names = sorted({name.text for name in self._cell_uses(*outcomes)} & {*self._left_out})
        if len(names) > 1:
            self._refuse(
                names[0], f"only one column on the left of '~' may have gaps, but '{names[1]}' has too"
            )
        return names[0] if names else None

    def slot(self, name: str, outcome: Value) -> Value:
        """For one element of an outcome: 0 if it is observed, or else its position among the missing."""
        inputs, span = self._inputs, outcome.span
        spellings = (name, inputs.namer[f"{name}_index"])
        picks = [
            node.indices[0]
            for node in walk(outcome.node)
            if isinstance(node, ast.Indexed)
            and isinstance(node.indices[0], ast.Expression)
            and isinstance(node.operand, Variable)
            and node.operand.text in spellings
        ]
        uses = [each for each in walk(outcome.node) if isinstance(each, Variable) and each.text in spellings]
        if len(cells := set(picks)) != 1 or len(uses) > len(picks):
            self._refuse(name, f"'{span.text}' mixes its rows, so one of them cannot be left out")
        gaps = inputs.missing(name)
        slots = inputs.add(f"{name}_gap", np.cumsum(gaps) * gaps, inputs.axes(name), span, Recipe("gaps"))
        return pick(slots, Value(span, cells.pop(), INT))

    def drawn(self, name: str, tilde: ast.Tilde, element: Type) -> Value:
        """The variable for the draws of a missing outcome."""
        words = re.findall(r"[A-Za-z]\w*", re.sub(r"\[.*\]", "", tilde.outcome.span.text))
        if not any(tilde is step for step in self._inputs.outline.steps):
            element = REAL  # A branch or a loop may pass a cell by, and an int has no NaN.
        return self._imputed(name, "_".join(words), element, tilde.span).value

    def predictor(self, scope: Scope, name: str) -> tuple[Quantity, Quantity, Body]:
        """The parameter for a column's missing cells, the whole column, and the statements that fill that."""
        inputs, tildes = self._inputs, self.modelled[name]
        span, written = tildes[0].span, inputs.outline.data[name].type
        observed, missing = (
            inputs.rows_where(name, "observed", span),
            inputs.rows_where(name, "missing", span),
        )
        bounds = []
        declared = {each.name.text: each.value for each in (written.bounds if written else ())}
        remedy = f"declare bounds for its missing cells, as in 'data real<lower=0> {name}', or fill them in"
        for side, end in sorted((shared_limits(scope, name, tildes, declared, remedy) | declared).items()):
            value = as_vector(self._operations.whole(scope.value(end)))
            bounds.append(
                ast.Bound(span, ast.Name(span, side), (pick(value, missing) if value.rank else value).code)
            )
        unknown = self._imputed(name, name, REAL, span)
        unknown = replace(
            self.imputed.pop(unknown.name.text), node=replace(unknown.node, bounds=tuple(bounds))
        )
        axes = inputs.axes(name)
        whole = Quantity(
            ast.Name(span, name), declared_type(span, VECTOR, axes), VECTOR, axes, is_hidden=True
        )
        parts = {"seen": inputs.observed_cells(name, span).code, "unseen": unknown.name}
        fill = statements(
            span, "x[a] = seen; x[b] = unseen;", x=name, a=observed.code, b=missing.code, **parts
        )
        return unknown, whole, fill

    def notes(self) -> Iterator[BmodError]:
        for name in (*self._left_out, *self.modelled):
            gaps = self._inputs.missing(name)
            fate = (
                "they are unknowns of the model"
                if name in self.modelled
                else "they are left out of the likelihood"
            )
            targets = " and ".join(f"'{each}'" for each in dict.fromkeys(self._targets.get(name, ())))
            draws = (
                f"and imputed as {targets}"
                if targets
                else "but not imputed: that takes a '~', and a distribution with an '_rng'"
            )
            yield BmodError(f"'{name}' is missing in {gaps.sum():,} of {len(gaps):,} rows; {fate}, {draws}")

    def _outcomes(self, statement: ast.Tilde | ast.Increment) -> list[ast.Expression]:
        """Those of its distributions whose elements can be left out one by one."""
        operations = self._operations
        if isinstance(statement, ast.Tilde):
            densities = supports.densities(operations.functions, statement)
            found = [statement.outcome] * (own_ranks(densities, len(statement.arguments) + 1)[:1] == [0])
        else:
            calls = [
                n
                for n in walk(statement)
                if isinstance(n, ast.Call) and n.function.text.endswith(CONDITIONED) and n.arguments
            ]
            found = [call.arguments[0] for call in calls]
            if len({*found}) > 1 or not all(map(operations.is_univariate, calls)):
                return []  # The gap of one outcome must not take another with it.
        return [each for each in found if not any(isinstance(node, ast.Slice) for node in walk(each))]

    def _cell_uses(self, *roots: ast.Node) -> list[ast.Name]:
        """Without those in a statistic that skips the gaps."""
        calls = (n for n in walk(*roots) if isinstance(n, ast.Call) and self._inputs.outline.is_of_columns(n))
        skipping = {*map(id, walk(*(each for call in calls for each in call.arguments[:1])))}
        return [use for use in cell_uses(*roots) if id(use) not in skipping]

    def _imputed(self, name: str, stem: str, element: Type, span: Span) -> Quantity:
        spelling, type = self._inputs.namer[f"{stem}_imputed"], container(element, 1)
        axes = self._inputs.rows_where(name, "missing", span).axes
        self.imputed[spelling] = Quantity(
            ast.Name(span, spelling), declared_type(span, type, axes), type, axes, is_wanted=True
        )
        self._targets.setdefault(name, []).append(spelling)
        return self.imputed[spelling]

    def _classify(self, name: str) -> None:
        outline, functions = self._inputs.outline, self._operations.functions
        if not self._inputs.is_column(name):
            self._refuse(name, "only a single column can have missing cells")
        if self._inputs.missing(name).all():
            self._refuse(name, f"'{name}' has no values at all")
        terms = (node for node in walk(*outline.steps) if isinstance(node, ast.Tilde | ast.Increment))
        outcomes = (each for term in terms for each in self._outcomes(term))
        uses, separable = (
            {id(use) for use in self._cell_uses(*roots) if use.text == name}
            for roots in (outline.steps, outcomes)
        )
        if name in outline.indices:
            self._refuse(
                name, f"'{name}' is an index, so each row needs a label; fill these in, or delete the rows"
            )
        if uses == separable:
            self._left_out += [name] if uses else []
            return
        own = [tilde for tilde in outline.tildes if name in subjects(tilde)]
        hint = "fill it in or delete the row"
        if any(supports.is_discrete(functions, tilde) for tilde in own):
            hint += f"; a discrete outcome can be left out only if nothing but its '~' uses '{name}'"
        elif not own and not self._inputs.columns[name].is_text:
            hint += f"; or, to impute it, give '{name}' a continuous distribution"
            hint += f", as in '{name} ~ normal(0, 1)'"
        elif own:
            self.modelled[name] = own
            if not any(_always_distributes(step, name) for step in outline.steps):
                self._inputs.warn(
                    f"'{name}' has a distribution only in some branches, so a missing cell may have none",
                    own[0].span,
                    "delete the rows that are missing and take another branch",
                )
            return
        self._refuse(name, hint)

    def _refuse(self, name: str, hint: str) -> None:
        self._inputs.columns[name].refuse_missing(self._inputs.missing(name), hint)


def _always_distributes(node: ast.Node | None, name: str) -> bool:
    """Whether the column gets a distribution whichever way the branches go."""
    match node:
        case ast.Tilde():
            return name in subjects(node)
        case ast.If():
            return _always_distributes(node.then, name) and _always_distributes(node.otherwise, name)
        case ast.Statement():
            return any(_always_distributes(child, name) for child in node.children())
    return False
