"""A whole short-form program, in block form."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from bmod.grammar import ast
from bmod.grammar.errors import BmodError, CompileError
from bmod.grammar.nesting import room_to_recurse
from bmod.grammar.source import Span

from ..types import INT, MATRIX, REAL, VECTOR
from . import functions, supports
from .blocks import Layout, Quantity, for_generating, for_model
from .discrete import SummedOut, refusal
from .expressions import Scope
from .groups import for_each_label
from .inputs import Array, Inputs, Naming, Retype, Sources
from .missing import Gaps
from .operations import Operations
from .outcomes import guard_outcomes
from .outline import Outline
from .parameters import container, label_columns, parameter
from .recipes import Recipe
from .statements import Writer
from .totals import is_sum
from .trees import (
    Body,
    Imputation,
    Namer,
    assigned,
    declaration,
    introduced,
    is_effect,
    mentions,
    names,
    statements,
    substitute,
    walk,
)
from .values import Axes, Value, declared_type, integer, pick

Labels = tuple[tuple[str, tuple[str, ...]] | None, ...]  # For each axis: its name and labels, if it has any.


@dataclass(frozen=True)
class Elaborated:
    program: ast.Program
    data: dict[str, Array]
    axes: dict[str, Labels]
    codes: dict[str, tuple[str, ...]]  # Of the data that were labels: what 1, 2, ... stand for.
    gaps: tuple[BmodError, ...]  # What became of the missing cells.
    warnings: tuple[BmodError, ...]
    columns: dict[str, Any]
    elements: dict[Span, dict[str, Naming]]
    networks: dict[str, tuple[tuple[str, str], ...]]  # The names of each layer's weights and biases.
    recipes: dict[str, Recipe]
    labelled: set[str]  # The columns that were read as labels.


@room_to_recurse()
def elaborate(outline: Outline, sources: Sources, summing: bool = True) -> Elaborated:
    """Without `summing`, discrete unknowns stay parameters, for `check_unsummed`."""
    inputs = Inputs(outline, sources, Namer(outline.spellings))
    guard_outcomes(inputs, sources)
    while True:
        try:
            return _Pass(inputs).run(summing)
        except Retype:
            continue


class _Pass:
    """Names are defined when they are first used, so statements may come in any order."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.outline, self.operations = inputs, inputs.outline, Operations(inputs)
        self.functions = functions.announce(self.outline.functions, self.operations)
        self.gaps = Gaps(self.operations)
        self.scope = Scope(self.operations, self._lookup)
        self.parameters: dict[str, Quantity] = {}
        self.derived: dict[str, Quantity] = {}
        self.steps: list[Body] = []
        self._values: dict[str, Value] = {}
        self._pending: list[str] = []

    def run(self, summing: bool) -> Elaborated:
        outline, span = self.outline, self.outline.span
        defined: Body = [
            functions.define(node, function, self.operations) for node, function in self.functions
        ]
        for name in (*outline.first_mention.values(), *(ast.Name(span, each) for each in self.gaps.modelled)):
            self._lookup(name)
        discrete = {name: each for name, each in self.parameters.items() if summing and each.type.is_int}
        self._write_steps(discrete)
        continuous = _in_order(
            {name: each for name, each in self.parameters.items() if name not in discrete}, outline
        )
        derived = (
            self.derived
            | self.gaps.imputed
            | {name: replace(q, is_wanted=True) for name, q in discrete.items()}
        )

        layout = Layout(self.steps, derived, continuous, set(self.inputs.declared), outline.read_names())
        blocks = layout.blocks()
        blocks["functions"] = [*defined, *self.operations.helpers]
        blocks["parameters"] = [declaration(each.node, each.name, [])[0] for each in continuous.values()]
        data = self._data_used(node for name, body in blocks.items() if name != "functions" for node in body)
        blocks["data"] = [declaration(type, ast.Name(type.span, name), [])[0] for name, type in data.items()]
        program = ast.Program(
            span, tuple(ast.Block(span, name, tuple(blocks[name])) for name in ast.BLOCKS if blocks[name])
        )
        axes = {name: self.inputs.declared[name].axes for name in data}
        axes |= {name: each.axes for name, each in (continuous | derived).items()}
        labels = {name: named for name, each in axes.items() if any(named := self._labels(name, each))}
        arrays = {name: self.inputs.declared[name].array for name in data}
        codes = {name: found for name in data if (found := self.inputs.declared[name].labels)}
        inputs, gaps = self.inputs, tuple(self.gaps.notes())
        warnings = tuple(inputs.warnings.values())
        networks = {each.name.text: each.layers for each in outline.networks}
        read = inputs.columns, inputs.elements, networks, inputs.recipes, inputs.labelled
        return Elaborated(program, arrays, labels, codes, gaps, warnings, *read)

    def _write_steps(self, discrete: Mapping[str, Quantity]) -> None:
        """A step that adds to the density and depends on a discrete unknown goes into that one's sum."""
        outline = self.outline
        tainted = {name: outline.depending_on([name]) for name in discrete}
        terms: dict[str, Body] = {name: [] for name in discrete}
        for step in outline.steps:
            step = self._with_named_outcomes(step)
            body = Writer(step, self.gaps).statement(step, self.scope)
            involved = [name for name in discrete if tainted[name] & names(step) - introduced(step)]
            if involved and any(map(is_effect, walk(step))):
                name, *others = involved
                if others:
                    hint = "make them one categorical unknown, with a value for each combination"
                    raise refusal(name, f"this statement also depends on '{others[0]}'", step, hint)
                if any(each.text in outline.writers for each in assigned(step)):
                    raise refusal(name, "this statement also assigns a variable that outlives it", step)
                scope = self._inlining(tainted[name], f"the discrete unknown '{name}' cannot be summed out")
                terms[name] += Writer(step, self.gaps, as_terms=True).statement(step, scope)
                body = [Imputation(step.span, tuple(for_generating(body)))]
            self.steps.append(body)

        varying = outline.depending_on([*outline.priors, *self.gaps.modelled])
        fixed = (self.inputs.declared.keys() | self.derived.keys()) - varying
        for name, body in terms.items():
            summed = SummedOut(discrete[name], for_model(body), self.inputs.namer, fixed)
            for table, fill in summed.tables:
                self.derived[table.name.text] = table
                self.steps.append(fill)
            self.steps += [summed.marginal(), [Imputation(outline.span, tuple(summed.draw()))]]

    def _with_named_outcomes(self, step: ast.Statement) -> ast.Statement:
        """Columns that are observed together, as in `[y, z] ~ ...`, are one variable, to be one outcome."""
        inputs = self.inputs
        for tilde in (node for node in walk(step) if isinstance(node, ast.Tilde)):
            listing, used = tilde.outcome, [name.text for name in mentions(tilde.outcome)]
            is_complete = all(inputs.is_column(name) and not inputs.missing(name).any() for name in used)
            if not (isinstance(listing, ast.Collection) and is_complete):
                continue
            if (value := self.scope.value(listing)).type != MATRIX or value.axes[0] != inputs.rows:
                continue
            span, wish = listing.span, "_".join(dict.fromkeys(used))
            text = inputs.namer[f"{wish}_{len(self.steps)}" if inputs.namer[wish] in self.derived else wish]
            type = INT.array(2) if supports.is_discrete(self.operations.functions, tilde) else MATRIX
            name = ast.Name(span, text)
            self.derived[text] = Quantity(name, declared_type(span, type, value.axes), type, value.axes)
            self._values[text] = self.derived[text].value
            for k, column in enumerate(listing.elements, 1):
                (fill,) = statements(span, "y[:, k] = x;", y=name, k=k, x=column)
                self.steps.append(Writer(fill).statement(fill, self.scope))
            step = substitute(step, listing, name)
        return step

    def _lookup(self, name: ast.Name) -> Value:
        text = name.text
        if text not in self._values:
            if text in self._pending:
                circle = " needs ".join(
                    f"'{each}'" for each in (*self._pending[self._pending.index(text) :], text)
                )
                hint = (
                    "declare its type, or change one of the definitions"
                    if text in self.outline.priors
                    else None
                )
                raise CompileError(f"'{text}' is defined in a circle: {circle}", name.span, hint)
            self._pending.append(text)
            self._values[text] = self._define(name)
            self._pending.pop()
        return self._values[text]

    def _define(self, name: ast.Name) -> Value:
        outline, text = self.outline, name.text
        if text in self.gaps.modelled:
            unknown, self.derived[text], fill = self.gaps.predictor(self._for_bounds(), text)
            self.parameters[unknown.name.text] = unknown
            self.steps.append(fill)
            return self.derived[text].value
        if outline.is_data(text):
            return self.inputs.number(text, name.span)
        if text in outline.priors:
            self.parameters[text] = parameter(
                self.scope, self._for_bounds(), outline.first_mention[text], outline.priors[text]
            )
            return self.parameters[text].value
        if text not in outline.writers:
            raise outline.undefined(name)
        value = self._derive(text)
        return value if outline.is_repeatable(text) else replace(value, definition=None, total=None)

    def _derive(self, text: str) -> Value:
        outline, scope = self.outline, self.scope
        only = outline.definition(text)
        if text in outline.declared:
            name, written = outline.declared[text]
            quantity = self.derived[text] = Quantity(name, *scope.declared(written))
            definition = self._defined(scope, only) if only and isinstance(only.place, ast.Name) else None
            if not definition or definition.type != quantity.type:
                return quantity.value
            return replace(
                quantity.value, definition=definition, constant=definition.constant, is_sum=is_sum(definition)
            )

        first = next(step for step in outline.writers[text] if isinstance(step, ast.Assignment))
        name, columns = assigned(first)[0], label_columns(scope, first.place)
        value = scope.value(first.value)
        outer = tuple(self.inputs.label_axis(column, name.span) for column in columns)
        type, axes = value.type, value.axes
        if columns:
            if value.rank and value.axes[0] in [each for axis in outer for each in (axis, axis.rows)]:
                value = pick(value, integer(name.span, 1))
            type, axes = container(value.type, len(outer)), (*outer, *value.axes)
        if not only:
            type = type.as_real()
        if type == REAL.array():
            type = VECTOR
        is_wanted = bool(columns)
        quantity = self.derived[text] = Quantity(
            name, declared_type(name.span, type, axes), type, axes, is_wanted
        )
        if not only or columns:
            return replace(
                quantity.value, definition=(only and not outer[0].rows and self._defined(scope, only)) or None
            )
        return replace(
            quantity.value,
            definition=value,
            int_if=value.int_if,
            constant=value.constant,
            counts=value.counts,
            total=value.total,
            is_sum=is_sum(value),
            is_prior=value.is_prior,
        )

    def _defined(self, scope: Scope, assignment: ast.Assignment) -> Value | None:
        """The value of a derived quantity as one expression, if it is one."""
        value, place = scope.value(assignment.value), assignment.place
        if isinstance(place, ast.Name):
            return value
        column = (
            scope.column(place.indices[0])
            if isinstance(place, ast.Indexed) and not place.indices[1:]
            else None
        )
        if not column or not value.rank:
            return None
        return for_each_label(self.inputs, value, {column: None}, place.span.text)

    def _for_bounds(self) -> Scope:
        return self._inlining(self.outline.varying, "a parameter cannot be bounded")

    def _inlining(self, inlined: Collection[str], problem: str) -> Scope:
        """A scope in which those derived quantities stand for their definitions."""

        def lookup(name: ast.Name) -> Value:
            own = self._lookup(name)
            if name.text not in inlined or name.text not in self.outline.writers:
                return own
            only = self.outline.definition(name.text)
            value = self._defined(scope, only) if only and self.outline.is_repeatable(name.text) else None
            if not value or value.rank != own.rank:
                raise CompileError(
                    f"{problem} through '{name.text}'", name.span, f"define '{name.text}' by one expression"
                )
            return value

        scope = replace(self.scope, outer=lookup)
        return scope

    def _data_used(self, body: Iterable[ast.Statement]) -> dict[str, ast.Type]:
        """Each after those that its type mentions. Sizes come first."""
        declared, found = self.inputs.declared, dict[str, ast.Type]()

        def add(wanted: set[str]) -> None:
            for name in sorted(wanted & declared.keys(), key=order.index):
                if name not in found:
                    add(names(declared[name].type) - {name})
                    found[name] = declared[name].type

        order, used = sorted(declared, key=lambda name: declared[name].array.ndim > 0), names(*body)
        add(used | names(*(declared[name].type for name in used & declared.keys())))
        return found

    def _labels(self, name: str, axes: Axes) -> Labels:
        named = (self.scope.labelled.get((name, position), axis) for position, axis in enumerate(axes))
        return tuple((axis.name, axis.labels) if axis.name else None for axis in named)


def _in_order(parameters: Mapping[str, Quantity], outline: Outline) -> dict[str, Quantity]:
    """The weights of networks, and then the others as written, but each after those that bound it."""
    ordered: dict[str, Quantity] = {}

    def add(name: str) -> None:
        if name in parameters and name not in ordered:
            for other in sorted(names(parameters[name].node) - {name}):
                add(other)
            ordered[name] = parameters[name]

    weights = (name for each in outline.networks for layer in each.layers for name in layer)
    for name in (*weights, *outline.priors, *parameters):
        add(name)
    return ordered
