"""From what the user wrote to values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from bmod.grammar import ast
from bmod.grammar.errors import CompileError
from bmod.grammar.source import Span

from ..checking import messages
from ..checking.declarations import value_type
from ..checking.names import normalised
from ..types import FUNCTION, INT, REAL, Type
from . import calls, subscripts, texts, totals
from .inputs import Inputs
from .operations import Operations
from .outline import ROW
from .trees import root_name
from .values import Axes, Axis, Value, counted, integer, measured, pick, variable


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
            case ast.Binary(operator="==" | "!=" | "<" | "<=" | ">" | ">=") if sides := texts.compared(
                self, node
            ):
                return operations.binary(node.operator, span, *sides)
            case ast.Binary():
                return totals.binary(
                    operations, node.operator, span, *map(self.value, (node.left, node.right))
                )
            case ast.Conditional():
                parts = map(self.value, (node.condition, node.then, node.otherwise))
                return totals.linear(partial(operations.conditional, span), *parts)
            case ast.Call():
                return calls.called(self, node)
            case ast.Indexed():
                return subscripts.indexed(self, node, self.value(node.operand))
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
            return subscripts.indexed(self, node, self.codes(node.operand))
        name = root_name(node)
        assert name
        return self.inputs.codes(name.text, node.span)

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


def argument(span: Span, name: str, type: Type) -> Value:
    value = variable(span, name, type)
    return replace(value, axes=measured(value.code, type))
