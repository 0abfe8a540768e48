"""From what the user wrote to values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bmod.grammar import ast
from bmod.grammar.errors import CompileError, did_you_mean
from bmod.grammar.source import Span

from ..checking import messages
from ..checking.declarations import value_type
from ..checking.names import CONDITIONED, DENSITIES, normalised
from ..dates import YEAR_FIRST, days_of
from ..types import FUNCTION, INT, REAL, Type
from . import totals
from .groups import for_each_label, is_of_groups, only_label_of, require_constant
from .indexing import Index, Range, check_count, index
from .inputs import Inputs, listed
from .operations import Operations
from .outline import OF_A_COLUMN, ROW
from .trees import SIZES, cell_uses, expression, is_statistic, names, rewrite, root_name, walk
from .values import Axes, Axis, Value, count, counted, integer, measured, pick, variable


@dataclass(frozen=True)
class Scope:
    operations: Operations
    outer: Callable[[ast.Name], Value] | None  # The program's own variables, which a function cannot see.
    locals: Mapping[str, Value] = field(default_factory=dict)
    row: tuple[Axis, Value] | None = None  # Under a condition on a column, statements are for one row.
    shared: frozenset[str] = frozenset()  # Under it, the locals from before it.
    through_rows: str = ""  # The counter of a loop over the rows that this is in.
    labelled: dict[tuple[str, int], Axis] = field(default_factory=dict)  # Axes that get labels by their use.

    @property
    def inputs(self) -> Inputs:
        return self.operations.inputs

    def with_local(self, name: str, value: Value) -> Scope:
        return replace(self, locals={**self.locals, name: value})

    def counter(self, span: Span) -> tuple[Value, Scope]:
        """A variable for a loop, and the scope inside that loop."""
        wishes = ("n", "i", "j", *(f"i{k}" for k in range(len(self.locals) + 1)))
        name = next(name for wish in wishes if (name := self.inputs.namer[wish]) not in self.locals)
        counter = variable(span, name, INT)
        return counter, self.with_local(name, counter)

    def in_row(self, value: Value) -> Value:
        if self.row and value.total and value.total.axis == self.row[0]:
            value = totals.apart(value)
        return pick(value, self.row[1]) if self.row and value.axes[:1] == self.row[:1] else value

    def column(self, node: ast.Node) -> str | None:
        """The column, or `row`, that this is the name of."""
        if not isinstance(node, ast.Name) or not self.outer or node.text in self.locals:
            return None
        is_row = node.text == ROW and not self.inputs.outline.is_defined(ROW)
        return node.text if is_row or self.inputs.is_column(node.text) else None

    def value(self, node: ast.Expression) -> Value:
        operations, span = self.operations, node.span
        match node:
            case ast.Name():
                return self._named(node)
            case ast.Number(text=text):
                return (
                    integer(span, int(text)) if text.replace("_", "").isdigit() else Value(span, node, REAL)
                )
            case ast.Parenthesized():
                return self.value(node.inner)
            case ast.Unary():
                return totals.linear(partial(operations.unary, node.operator, span), self.value(node.operand))
            case ast.Binary(operator="==" | "!=" | "<" | "<=" | ">" | ">=") if sides := self._as_text(node):
                return operations.binary(node.operator, span, *sides)
            case ast.Binary():
                return totals.binary(
                    operations, node.operator, span, *map(self.value, (node.left, node.right))
                )
            case ast.Conditional():
                parts = map(self.value, (node.condition, node.then, node.otherwise))
                return totals.linear(partial(operations.conditional, span), *parts)
            case ast.Call():
                return self._call(node)
            case ast.Indexed():
                return self._indexed(node, self.value(node.operand))
            case ast.Collection(kind="row"):
                return totals.linear(partial(operations.row, span), *map(self.value, node.elements))
            case ast.Collection(kind="array"):
                elements = [*map(self.value, node.elements)]
                if any(each.total for each in elements):  # Each row has such a list.
                    return totals.linear(partial(operations.row, span), *elements)
                elements = [*map(operations.whole, elements)]
                type = next((each.type for each in elements if not each.type.is_int), elements[0].type)
                axes = (counted(integer(span, len(elements))), *elements[0].axes)
                return Value(
                    span, replace(node, elements=tuple(each.code for each in elements)), type.array(), axes
                )
            case ast.TargetValue():
                return Value(span, node, REAL)
            case ast.Label():
                hint = f"""write 'column == "{node.text}"', or 'variable["{node.text}"]'"""
                raise CompileError("a label can only be compared with a column, or be an index", span, hint)
        raise messages.unsupported("tuples", span)

    def integer(self, node: ast.Expression, role: str) -> Value:
        value = self.operations.as_int(self.value(node), role)
        if value.rank:
            raise CompileError(f"{role} must be one number, but this has {value.axes[0]}", node.span)
        return value

    def codes(self, node: ast.Expression) -> Value:
        """A column, or some elements of it, as positions among its labels."""
        if isinstance(node, ast.Indexed):
            return self._indexed(node, self.codes(node.operand))
        name = root_name(node)
        assert name
        return self.inputs.codes(name.text, node.span)

    def _as_text(self, node: ast.Binary) -> list[Value]:
        """The sides of a comparison as numbers, if it is of text."""
        sides, is_by_order = (node.left, node.right), node.operator not in ("==", "!=")
        if not (name := self._beside_a_label(node)):
            return self._in_common_codes(node, is_by_order) if all(map(self._is_text, sides)) else []
        if is_by_order and not self.inputs.outline.data[name].levels:
            return self._as_days(node, name)
        axis = self.inputs.label_axis(name, node.span)
        return [_position(each, axis) if isinstance(each, ast.Label) else self.codes(each) for each in sides]

    def _as_days(self, node: ast.Binary, name: str) -> list[Value]:
        """Without declared levels, only dates have an order."""
        if not self.inputs.is_of_dates(name):
            hint = f'declare its levels from lowest to highest: data {name} in {{"...", "..."}}'
            raise CompileError(f"the labels of '{name}' have no order", node.span, hint)
        return [self._days(node.left), self._days(node.right)]

    def _days(self, node: ast.Expression) -> Value:
        if isinstance(node, ast.Label):
            if (day := days_of(node.text)) is None:
                raise CompileError(f"'{node.text}' is not a date", node.span, YEAR_FIRST)
            return Value(node.span, expression(node.span, repr(day)), REAL)
        if isinstance(node, ast.Indexed):
            return self._indexed(node, self._days(node.operand))
        name = root_name(node)
        assert name
        return self.inputs.days(name.text, node.span)

    def _beside_a_label(self, node: ast.Binary) -> str | None:
        """The column that this compares with a label."""
        for label, other in ((node.left, node.right), (node.right, node.left)):
            if isinstance(label, ast.Label) and (name := root_name(other)) and self.column(name):
                return name.text if self.inputs.is_column(name.text) else None
        return None

    def _is_text(self, node: ast.Expression) -> bool:
        name = (root := root_name(node)) and self.column(root)
        return bool(name and name != ROW and self.inputs.columns[name].is_text)

    def _in_common_codes(self, node: ast.Binary, is_by_order: bool) -> list[Value]:
        """Two columns of text, or two elements of one, to be compared."""
        nodes = node.left, node.right
        names = [name.text for name in map(root_name, nodes) if name]
        are_declared = all(self.inputs.outline.data[name].levels for name in names)
        if is_by_order and not are_declared:
            return self._as_days(node, names[0])
        first, second = (self.inputs.label_axis(name, node.span) for name in names)
        if names[0] != names[1] and (not are_declared or first.labels != second.labels):
            message = f"'{first.name}' and '{second.name}' can be compared only if they have the same levels"
            hint = f'declare them for both, in one order: data {first.name} in {{"...", "..."}}'
            raise CompileError(message, nodes[1].span, hint)
        return [self.codes(each) for each in nodes]

    def declared(self, node: ast.Type) -> tuple[ast.Type, Type, Axes]:
        """A type as Stan must have it, with the type and the axes of its values."""
        type = value_type(node)
        written = [size for size in (*node.dims, *node.sizes) if size]
        if len(written) < len(node.dims) + len(node.sizes):
            raise messages.missing_size(node)
        axes = tuple(
            self.inputs.label_axis(name, size.span)
            if (name := self.column(size))
            else counted(self.integer(size, "a size"))
            for size in written
        )
        if len(axes) > type.rank or (len(axes) < type.rank and not (node.sizes and node.base != "matrix")):
            raise messages.wrong_size_count(node, [type.rank - type.dims])
        sizes = tuple(axis.size for axis in axes)
        bounds = tuple(replace(b, value=self.operations.whole(self.value(b.value)).code) for b in node.bounds)
        node = replace(node, dims=sizes[: type.dims], sizes=sizes[type.dims :], bounds=bounds)
        return node, type, axes + axes[-1:] * (type.rank - len(axes))

    def _named(self, node: ast.Name) -> Value:
        if node.text in self.locals:
            value = self.locals[node.text]
        elif self.column(node) == ROW and not self.inputs.is_column(ROW):
            return self.inputs.row_numbers(node.span)
        elif normalised(
            node.text
        ) in self.operations.functions.defined and not self.inputs.outline.is_defined(node.text):
            return Value(node.span, node, FUNCTION)
        elif self.outer:
            value = self.outer(node)
        else:
            raise CompileError(
                f"'{node.text}' is not defined", node.span, "a function sees only its arguments"
            )
        return replace(value, span=node.span, node=value.node and replace(value.node, span=node.span))

    def _call(self, node: ast.Call) -> Value:
        name, span, inputs = node.function.text, node.span, self.inputs
        column = (
            self.column(node.arguments[0])
            if node.arguments and name not in self.operations.functions.defined
            else None
        )
        if column and name in SIZES and len(node.arguments) == 1:
            rows = inputs.axes(column)[0] if inputs.is_column(column) else inputs.label_axis(column, span)
            return count(span, inputs.label_axis(column, span) if name == "levels" else rows)
        if column and name == "days" and len(node.arguments) == 1 and inputs.is_column(column):
            return inputs.days(column, span)
        if name in OF_A_COLUMN and name not in self.operations.functions.defined:
            if name == "days" and [*map(type, node.arguments)] == [ast.Label]:
                return replace(self._days(node.arguments[0]), span=span)
            raise CompileError(f"'{name}' takes the name of a column", span)
        arguments = [self._without_gaps(node, each) for each in node.arguments]
        if name == "sum" and len(arguments) == 1 and arguments[0].is_sum and not arguments[0].total:
            return replace(arguments[0], is_sum=False)
        arguments = [totals.apart(each) for each in arguments]
        self._refuse_mixed_sums(node)
        self._refuse_pooled_columns(node, arguments)
        is_of_rows = arguments and arguments[0].axes[:1] == (inputs.rows,)
        key = self._counted_by(node, arguments[0]) if is_of_rows else None
        if name.endswith(CONDITIONED) and self.row:  # These sum over rows, so the row must be picked first.
            if key:
                hint = "take it out of the 'if', and choose between the arguments with 'condition ? a : b'"
                raise CompileError(f"this would count each {key} once for each of its rows", span, hint)
            arguments = [self.in_row(each) for each in arguments]
        if key:
            subject = node.arguments[0].span.text
            arguments = [for_each_label(inputs, each, {key: None}, subject) for each in arguments]
        if not (name.endswith(CONDITIONED) and arguments):
            return self.operations.call(node.function, span, node.has_bar, *arguments)
        if arguments[0].rank and self._is_of_a_loop(
            node.arguments[0]
        ):  # `Y[j]` is one unit, with all its values.
            return self.operations.call(node.function, span, node.has_bar, *arguments)
        value = totals.density(self.operations, node.function, span, node.has_bar, *arguments)
        is_many = arguments[0].rank > 1 or any(
            inputs.is_rows_or_labels(axis) or self.operations.is_univariate(node)
            for axis in arguments[0].axes
        )
        is_prior = (
            normalised(name).endswith(DENSITIES)
            and not (self.row or value.rank or (value.total and value.total.axis == inputs.rows))
            and bool(self.outer and names(node.arguments[0]) & inputs.outline.varying)
        )
        return replace(value, is_sum=is_many and not (value.rank or self.row), is_prior=is_prior)

    def _without_gaps(self, call: ast.Call, argument: ast.Expression) -> Value:
        """A statistic of columns is that of the rows that have them."""
        inputs, span = self.inputs, argument.span
        if argument is not call.arguments[0] or not inputs.outline.is_of_columns(call):
            return self.value(argument)
        uses = {id(use): use.text for use in cell_uses(argument) if self.column(use)}
        gappy = sorted(name for name in {*uses.values()} if inputs.missing(name).any())
        if not gappy or inputs.key_of(argument):
            return self.value(argument)
        name, *others = gappy
        if others:
            hint = f"'{call.span.text}' can skip the gaps of one column, but '{others[0]}' has some too"
            inputs.columns[name].refuse_missing(inputs.missing(name), hint)
        rows = inputs.rows_where(name, "observed", span)
        cells = {
            f"{each} there": inputs.observed_cells(name, span)
            if each == name
            else pick(self.value(ast.Name(span, each)), rows)
            for each in uses.values()
        }
        there = rewrite(
            argument, lambda n: ast.Name(n.span, f"{uses[id(n)]} there") if id(n) in uses else None
        )
        return replace(self, locals={**self.locals, **cells}).value(there)

    def _is_of_a_loop(self, outcome: ast.Expression) -> bool:
        """Whether a local picks it from something larger, unlike in `y - mu[k]`."""
        axis = self.value(outcome).axes[0]

        def is_whole(node: ast.Node) -> bool:
            if isinstance(node, ast.Name) and (column := self.column(node)):
                return axis == (
                    self.inputs.axes(column)[0] if self.inputs.is_column(column) else self.inputs.rows
                )
            if isinstance(node, ast.Name):
                return self.value(node).axes[:1] == (axis,)
            if isinstance(node, ast.Indexed):
                return any(map(is_whole, node.indices))
            return any(map(is_whole, node.arguments if isinstance(node, ast.Call) else node.children()))

        picks = (each.indices[0] for each in walk(outcome) if isinstance(each, ast.Indexed))
        calls = (each for each in walk(outcome) if isinstance(each, ast.Call))
        has_local = any(name in self.locals and not self.locals[name].rank for name in names(*calls))
        return (has_local or bool(names(*picks) & self.locals.keys())) and not is_whole(outcome)

    def _refuse_mixed_sums(self, call: ast.Call) -> None:
        """Those of columns are mixed row by row, so it would surprise that any other is mixed whole."""
        for part in totals.mixed(call) if self.outer else ():
            if isinstance(part, ast.Call) and not (part.has_bar and self.operations.is_univariate(part)):
                continue
            if (value := self.value(part)).is_sum and not value.total:
                raise totals.ambiguous_mixture(part.span)

    def _refuse_pooled_columns(self, call: ast.Call, arguments: Sequence[Value]) -> None:
        if not (
            (is_statistic(call) or call.function.text in ("sum", "prod"))
            and call.function.text not in self.operations.functions.defined
            and isinstance(listing := call.arguments[0], ast.Collection)
            and arguments[0].axes[0] == self.inputs.rows
        ):
            return
        raise CompileError(
            f"'{call.span.text}' could be of each row, or of all the cells",
            call.span,
            "for each row's own, write it out, as in '(x + w) / 2' or 'max(x, w)'; "
            f"for all the cells, take 'to_vector({listing.span.text})'",
        )

    def _counted_by(self, call: ast.Call, value: Value) -> str | None:
        """The column whose labels each count once in this call, however many rows they have."""
        name, first, inputs = call.function.text, call.arguments[0], self.inputs
        if not self.outer:
            return None
        if not normalised(name).endswith(DENSITIES):
            return inputs.key_of(first) if name == "sum" or is_statistic(call) else None
        if not isinstance(first, ast.Indexed) or first.operand.span.text not in inputs.outline.priors:
            is_unknown = names(first) & inputs.outline.varying
            return only_label_of(inputs, value) if is_unknown else inputs.key_of(first)
        columns = [each for index in first.indices if (each := self.column(index)) and inputs.is_column(each)]
        if len(columns) > 1:
            hint = "give it its distribution with '~', or take 'to_vector' of the whole table"
            raise CompileError("this would count each element once for each of its rows", call.span, hint)
        return columns[0] if columns else None

    def _indexed(self, node: ast.Indexed, operand: Value) -> Value:
        check_count(operand, len(node.indices), node.span)
        first, *rest = node.indices
        if (
            operand.rank > 1
            and isinstance(node.operand, ast.Indexed)
            and self.column(node.operand.indices[0])
        ):
            inner = node.operand.span.text
            raise CompileError(
                "these brackets would pick a row", node.span, f"write '{inner[:-1]}, {first.span.text}]'"
            )
        if (name := self.column(first)) and name != ROW and self._goes_with_rows(operand, name):
            self._require_one_value_for_each(name, operand, node)
            if not rest:
                return operand
            rows = self.inputs.identity(f"{name}_row", operand.axes[0], first.span)
            return index(self.operations, node.span, operand, [rows, *self._indices(node, operand)[1:]])
        if isinstance(first, ast.Indexed) and (name := self._group_of_rows(first, operand)):
            self._require_one_value_for_each(name, operand, node)  # `u[county[n]]` is then `u[n]`.
            return self._at(replace(node, indices=(*first.indices, *rest)), operand)
        if self.outer and (key := self.inputs.key_of(node.operand)) and operand.axes[0] == self.inputs.rows:
            text = node.operand.span.text
            raise CompileError(
                f"'{text}' comes from a table with a row for each {key}, so a position in it is ambiguous",
                first.span,
                f"write '{text}[{key}[n]]' for row n; "
                f"for label j, define 'own[{key}] = {text}' and take 'own[j]'",
            )
        return self._at(node, operand)

    def _group_of_rows(self, index: ast.Indexed, operand: Value) -> str | None:
        """The `county` of `u[county[n]]`, unless its numbers stand for rows, as in `x[neighbour[n]]`."""
        name, inputs = self.column(index.operand), self.inputs
        if not name or name == ROW or not self._goes_with_rows(operand, name):
            return None
        is_labels = name in inputs.outline.defining or inputs.columns[name].is_text
        return name if is_labels or is_of_groups(inputs, operand, name) else None

    def _at(self, node: ast.Indexed, operand: Value) -> Value:
        return index(self.operations, node.span, operand, self._indices(node, operand))

    def _goes_with_rows(self, operand: Value, column: str) -> bool:
        """A series that only happens to be as long as the table has an order of its own."""
        if operand.axes[0] != self.inputs.axes(column)[0]:
            return False
        outline, text = self.inputs.outline, operand.span.text
        return not outline.is_defined(text) or any(
            each == ROW or self.inputs.is_column(each, any_rank=True) for each in outline.ingredients(text)
        )

    def _require_one_value_for_each(self, name: str, operand: Value, node: ast.Indexed) -> None:
        if self.inputs.has_a_row_for_each(name):
            self._refuse_other_rows(name, node)
            return
        if operand.column not in self.inputs.columns:
            text = node.operand.span.text
            hint = f"write '{text}' alone, or define it as '{text}[{name}] = ...'"
            raise CompileError(f"'{text}' has an element for each row, not for each {name}", node.span, hint)
        require_constant(self.inputs, operand, [name], node.span.text)

    def _refuse_other_rows(self, name: str, node: ast.Indexed) -> None:
        """With a label for each row, `x[id]` is the row's own `x`. But `x[partner]` means another row's."""
        inputs, text = self.inputs, node.operand.span.text
        if name in inputs.outline.defining:
            return
        rows = np.arange(1, len(inputs.coded(name)) + 1)
        numbers = rows if inputs.columns[name].is_text else inputs.numbers(name)
        if inputs.kin_of(name) != [name] or ((numbers != rows).any() and np.isin(numbers, rows).all()):
            raise CompileError(
                f"'{text}' has an element for each row, so '{name}' may mean this row or another",
                node.span,
                f"for this row's own, write '{text}' alone; "
                f"for the row with that number, '{text}[{name} + 0]'; "
                f"or label the rows, as in 'own[id] = {text}', and take 'own[{name}]'",
            )

    def _indices(self, node: ast.Indexed, operand: Value) -> Sequence[Index]:
        indices: list[Index] = []
        for position, (each, axis) in enumerate(zip(node.indices, operand.axes, strict=False)):
            if isinstance(each, ast.Slice):
                ends = (self.integer(e, "the end of a range") if e else None for e in (each.first, each.last))
                indices.append(Range(*ends))
            elif isinstance(each, ast.Label):
                indices.append(_position(each, self.labelled.get((node.operand.span.text, position), axis)))
            elif label := self._numeric_label(each, axis, node):
                indices.append(_position(label, axis))
            elif (
                (name := root_name(each))
                and self.column(name)
                and self._is_by_label(name, axis, node, position)
            ):
                if not position:
                    self.inputs.warn_of_order(operand, self.inputs.label_axis(name.text, name.span))
                indices.append(self.codes(each))
            else:
                indices.append(self._positions(each, axis, node))
        return indices

    def _numeric_label(self, index: ast.Expression, axis: Axis, whole: ast.Indexed) -> ast.Label | None:
        """`a[0]` is the element that the summary calls so. A declared variable keeps Stan's positions."""
        number = _number(index.span.text) if isinstance(index, ast.Number | ast.Unary) else None
        if number is None or whole.operand.span.text in self.inputs.outline.declared:
            return None
        equal = [label for label in axis.labels if _number(label) == number]
        places = range(1, len(axis.labels) + 1)
        moved = (
            label
            for k, label in zip(places, axis.labels, strict=True)
            if (n := _number(label)) and n != k and n.is_integer() and int(n) in places
        )
        if not equal and number.is_integer() and int(number) in places and (other := next(moved, None)):
            text = whole.operand.span.text
            raise CompileError(
                f"'{text}[{other}]' is the label {other}, so this cannot be a position; "
                f"the labels are {listed(axis.labels)}",
                index.span,
                f"write '{text}[{axis.labels[int(number) - 1]}]' for the element at this position",
            )
        return (
            ast.Label(index.span, index.span.text if index.span.text in equal else equal[0])
            if equal
            else None
        )

    def _is_by_label(self, name: ast.Name, axis: Axis, node: ast.Indexed, position: int) -> bool:
        """A column of numbers gives positions, unless it has just as many labels as the axis has elements."""
        inputs, subject = self.inputs, node.operand.span.text
        own = inputs.label_axis(name.text, name.span)
        if axis.rows and axis != own:
            raise CompileError(f"'{subject}' has {axis}, so '{name.text}' cannot index it", name.span)
        if axis == own or not own.rows:
            return True
        if axis.length == own.length:
            if (earlier := self.labelled.setdefault((subject, position), own)).labels != own.labels:
                message = f"'{subject}' is indexed by '{earlier.name}' and '{name.text}', whose labels differ"
                raise CompileError(message, name.span, "give each a variable of its own, or spell them alike")
            return True
        if inputs.columns[name.text].is_text:
            hint = f"let the labels give the size, as in 'vector[{name.text}] {subject}'"
            has = axis if axis.length else "none"
            raise CompileError(
                f"'{name.text}' has {own.length} labels, but '{subject}' has {has}", name.span, hint
            )
        return False

    def _positions(self, node: ast.Expression, axis: Axis, whole: ast.Indexed) -> Value:
        value = self.operations.as_int(self.value(node), "an index")
        if value.constant is not None and axis.labels and not 0 < value.constant <= len(axis.labels):
            text = whole.operand.span.text
            hint = f"""a number is a position; for a label write '{text}["{value.constant}"]'"""
            raise CompileError(f"'{text}' has only {axis.length} elements", node.span, hint)
        return value


def argument(span: Span, name: str, type: Type) -> Value:
    value = variable(span, name, type)
    return replace(value, axes=measured(value.code, type))


def _number(text: str) -> float | None:
    try:
        return float({"FALSE": "0", "TRUE": "1"}.get(text, text))
    except ValueError:
        return None


def _position(label: ast.Label, axis: Axis) -> Value:
    if label.text not in axis.labels:
        known = listed(axis.labels)
        hint = did_you_mean(label.text, axis.labels) or (f"the labels are {known}" if known else None)
        raise CompileError(f"there is no label '{label.text}' here", label.span, hint)
    return integer(label.span, axis.labels.index(label.text) + 1)
