"""The types of expressions."""

from collections.abc import Sequence

from bmod.grammar import ast
from bmod.grammar.errors import CompileError
from bmod.grammar.source import Span

from ..types import COMPLEX, FUNCTION, INT, MATRIX, REAL, ROW_VECTOR, VECTOR, VOID, Type, tuple_of
from . import calls, compounds, messages, typed
from .context import Context
from .limits import within_limit
from .overloading import promote

MAX_INT = 2**31 - 1

# What is left of a matrix, by whether its rows and its columns are kept.
_PART_OF_MATRIX = {
    (True, True): MATRIX,
    (True, False): VECTOR,
    (False, True): ROW_VECTOR,
    (False, False): REAL,
}


def check_expression(node: ast.Expression, context: Context) -> typed.Expression:
    span = node.span
    match node:
        case ast.Name():
            return compounds.variable(context.lookup(node), span)
        case ast.Number():
            return _number(node)
        case ast.Binary(operator="&&" | "||"):
            return _logical(node, context)
        case ast.Binary():
            return calls.operate(node.operator, check_all((node.left, node.right), context), span)
        case ast.Unary():
            return calls.operate(node.operator, [check_expression(node.operand, context)], span)
        case ast.Call():
            if (call := check_call(node, context)).type == VOID:
                raise messages.void_as_value(node.function)
            return call
        case ast.Indexed():
            return _indexed(node, context)
        case ast.Parenthesized():
            return check_expression(node.inner, context)
        case ast.Conditional():
            condition = check_condition(node.condition, context)
            branches = _unify(check_all((node.then, node.otherwise), context), "the branches of '?:'")
            return typed.Conditional(span, branches[0].type, condition, *branches)
        case ast.Collection(kind="array"):
            elements = _unify(check_all(node.elements, context), "the elements of an array")
            return typed.Stack(span, elements[0].type.array(), elements)
        case ast.Collection(kind="row"):
            return _row(check_all(node.elements, context), span)
        case ast.Collection():
            members = check_all(node.elements, context)
            return compounds.packed(span, tuple_of(*(each.type for each in members)), members)
        case ast.TargetValue():
            context.require("_lp", "'target()'", span, "transformed parameters")
            return typed.TargetValue(span, REAL)
        case ast.Label():  # The short form has turned each that stands for a level into its number.
            raise CompileError("text cannot be used here, where a number is needed", span)
        case _:
            assert isinstance(node, ast.Projection)
            return _projection(node, context)


def check_all(nodes: Sequence[ast.Expression], context: Context) -> list[typed.Expression]:
    checked = [check_expression(node, context) for node in nodes]
    for each in checked:
        within_limit(each.type, each.span)
    return checked


def check_as(type: Type, role: str, node: ast.Expression, context: Context) -> typed.Expression:
    """An expression that must have a certain type, or one that promotes to it."""
    value = check_expression(node, context)
    if not value.type.promotes_to(type):
        raise messages.wrong_type(role, [type], value)
    return promote(value, type)


def check_condition(node: ast.Expression, context: Context) -> typed.Expression:
    if (condition := check_expression(node, context)).type != INT:
        raise messages.bad_condition(condition)
    return condition


def check_call(node: ast.Call, context: Context) -> typed.LibraryCall | typed.UserCall:
    candidates = calls.candidates_for(node, context)
    arguments = [_argument(argument, context) for argument in node.arguments]
    return calls.apply(node.function, candidates, arguments, node.span, context)


def _argument(node: ast.Expression, context: Context) -> typed.Expression:
    if isinstance(node, ast.Name) and context.is_user_function(node):
        return calls.OverloadedName(node.span, FUNCTION, node)
    return check_expression(node, context)


def _projection(node: ast.Projection, context: Context) -> typed.Expression:
    operand = check_expression(node.operand, context)
    if operand.type.dims or not operand.type.members:
        raise messages.not_a_tuple(operand, node.span)
    if not 1 <= (slot := float(node.slot)) <= len(operand.type.members):
        raise messages.no_such_slot(operand, node.span)
    return compounds.part(operand, int(slot) - 1, node.span)


def _number(node: ast.Number) -> typed.Expression:
    digits = node.text.replace("_", "")
    if digits.endswith("i"):
        parts = [typed.Number(node.span, REAL, each) for each in (0.0, float(digits[:-1]))]
        return compounds.packed(node.span, COMPLEX, parts)
    value = float(digits)
    if not digits.isdigit():
        return typed.Number(node.span, REAL, value)
    if value > MAX_INT:
        raise messages.int_too_large(node.span, MAX_INT)
    return typed.Number(node.span, INT, int(value))


def _logical(node: ast.Binary, context: Context) -> typed.Logical:
    left, right = check_all((node.left, node.right), context)
    if not {left.type, right.type} <= {INT, REAL}:
        raise messages.bad_operands(node.operator, (left.type, right.type), node.span)
    return typed.Logical(
        node.span, INT, "&&" if node.operator == "&&" else "||", calls.truth(left), calls.truth(right)
    )


def _unify(values: Sequence[typed.Expression], what: str) -> tuple[typed.Expression, ...]:
    common = values[0].type
    for value in values:
        if not (wider := common.common(value.type)):
            raise messages.mixed_types(what, common, value)
        common = wider
    return tuple(promote(value, common) for value in values)


def _row(elements: Sequence[typed.Expression], span: Span) -> typed.Stack:
    has_rows = bool(elements) and elements[0].type.real_part() == ROW_VECTOR
    wanted, result = (ROW_VECTOR, MATRIX) if has_rows else (REAL, ROW_VECTOR)
    if any(element.type.is_complex for element in elements):
        wanted, result = wanted.as_complex(), result.as_complex()
    for element in elements:
        if not element.type.promotes_to(wanted):
            raise messages.bad_row_element(element)
    return typed.Stack(span, result, tuple(promote(element, wanted) for element in elements))


def _indexed(node: ast.Indexed, context: Context) -> typed.Indexed:
    operand = check_expression(node.operand, context)
    indices = tuple([_index(index, context) for index in node.indices])
    if len(indices) > operand.type.rank:
        raise messages.too_many_indices(operand, len(indices), node.span)
    type = indexed_type(operand.type, [keeps_axis(index) for index in indices])
    return typed.Indexed(node.span, type, operand, indices)


def indexed_type(type: Type, kept: list[bool]) -> Type:
    """What is left of a type, by whether each index keeps its axis."""
    kept = kept + [True] * (type.rank - len(kept))
    own = kept[type.dims :]
    element = (
        _PART_OF_MATRIX[own[0], own[1]] if len(own) == 2 else type.array(-type.dims) if all(own) else REAL
    )
    return (element.as_complex() if type.is_complex else element).array(sum(kept[: type.dims]))


def keeps_axis(index: typed.Expression | typed.Slice) -> bool:
    return isinstance(index, typed.Slice) or index.type != INT


def _index(node: ast.Expression | ast.Slice, context: Context) -> typed.Expression | typed.Slice:
    if isinstance(node, ast.Slice):
        ends = [
            check_as(INT, "the end of a range", end, context) if end else None
            for end in (node.first, node.last)
        ]
        return typed.Slice(*ends)
    if (index := check_expression(node, context)).type not in (INT, INT.array()):
        raise messages.wrong_type("an index", [INT, INT.array()], index)
    return index
