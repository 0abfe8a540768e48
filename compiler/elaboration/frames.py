"""The loops that the short form leaves unwritten."""

from collections.abc import Callable, Sequence

from bmod.grammar import ast
from bmod.grammar.errors import CompileError
from bmod.grammar.source import Span

from .expressions import Scope
from .groups import for_each_label
from .trees import Body, braced, cell_uses, walk
from .values import Axis, Value

Emit = Callable[[Scope, Sequence[Value]], Body]


def loop(scope: Scope, span: Span, axis: Axis, body: Callable[[Scope, Value], Body]) -> Body:
    counter, inner = scope.counter(span)
    assert isinstance(counter.node, ast.Name)
    return [ast.For(span, counter.node, ast.Number(span, "1"), axis.size, braced(span, body(inner, counter)))]


def framed(scope: Scope, place: ast.Expression, values: Sequence[Value], emit: Emit) -> Body:
    """A statement about `place[column]` is made once for each label, not once for each row."""
    inputs, subject = scope.inputs, place.span.text
    indices = place.indices if isinstance(place, ast.Indexed) else _shared_indices(scope, place)
    columns = [name for index in indices if (name := scope.column(index)) and inputs.is_column(name)]
    axes = [inputs.label_axis(name, place.span) for name in columns]
    is_data = values[0].column or not isinstance(place, ast.Indexed)
    if not columns or (is_data and inputs.has_a_row_for_each(columns[0])):
        return emit(scope, [scope.in_row(value) for value in values])
    if scope.row:
        hint = "choose between the arguments with 'condition ? a : b'"
        raise CompileError(f"'{subject}' cannot be set under a condition on each row", place.span, hint)

    def nest(scope: Scope, counters: dict[str, Value | None]) -> Body:
        if len(counters) == len(columns):
            return emit(scope, [for_each_label(inputs, value, counters, subject) for value in values])
        name, axis = columns[len(counters)], axes[len(counters)]
        return loop(scope, place.span, axis, lambda inner, counter: nest(inner, {**counters, name: counter}))

    return nest(scope, {columns[0]: None} if len(columns) == 1 else {})


def _shared_indices(scope: Scope, outcome: ast.Expression) -> Sequence[ast.Expression | ast.Slice]:
    """The `county` of `log(u[county])`, if nothing else in it varies by row."""
    indexed = [node for node in walk(outcome) if isinstance(node, ast.Indexed)]
    if len({node.indices for node in indexed}) != 1:
        return ()
    inside = {*map(id, walk(*indexed))}
    is_by_row = any(scope.value(name).rank for name in cell_uses(outcome) if id(name) not in inside)
    return () if is_by_row or not scope.value(outcome).rank else indexed[0].indices
