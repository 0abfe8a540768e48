"""Calls and operators, once their arguments have types."""

from collections.abc import Sequence

from bmod.grammar import ast
from bmod.grammar.records import record
from bmod.grammar.source import Span

from ..library import OVERLOADS, Overload, resolve
from ..types import FUNCTION, INT, Type
from . import messages, names, typed
from .context import Context
from .overloading import Candidate, choose, promote

Arguments = Sequence[typed.Expression]

_UNARY = {"-": "minus", "+": "plus", "!": "logical_negation", "'": "transpose"}
_BINARY = {
    "+": "add",
    "-": "subtract",
    "*": "multiply",
    "/": "divide mdivide_right",
    "%": "modulus",
    "%/%": "int_divide",
    "\\": "mdivide_left",
    ".*": "elt_multiply",
    "./": "elt_divide",
    "^": "pow",
    ".^": "pow",
    "==": "logical_eq",
    "!=": "logical_neq",
    "<": "logical_lt",
    "<=": "logical_lte",
    ">": "logical_gt",
    ">=": "logical_gte",
}


@record
class OverloadedName(typed.Expression):
    """A user's function as an argument. Which overload it means is known once the call is resolved."""

    name: ast.Name


def operate(operator: str, operands: Arguments, span: Span) -> typed.LibraryCall:
    functions = (_UNARY if len(operands) == 1 else _BINARY)[operator].split()
    overloads = [overload for name in functions for overload in OVERLOADS.get(name, ())]
    given = tuple(operand.type for operand in operands)
    if not (found := resolve(overloads, given)):
        raise messages.bad_operands(operator, given, span)
    overload, wanted, result = found
    return typed.LibraryCall(span, result, overload, tuple(map(promote, operands, wanted, strict=True)))


def truth(operand: typed.Expression) -> typed.Expression:
    """A scalar as an int that is nonzero where the scalar is."""
    if operand.type == INT:
        return operand
    return operate("!=", (operand, typed.Number(operand.span, operand.type, 0.0)), operand.span)


def candidates_for(node: ast.Call, context: Context) -> list[Candidate]:
    """The functions that a call may mean, if it is spelt and placed as its name demands."""
    name = node.function
    if name.text in context.variables and name.text not in OVERLOADS:
        raise messages.not_callable(name)
    if not (candidates := context.functions.named(names.normalised(name.text))):
        raise messages.unknown_function(name, context.functions.all_names())
    is_conditioned = name.text.endswith(names.CONDITIONED)
    if node.has_bar and not is_conditioned:
        raise messages.stray_bar(name)
    if is_conditioned and not node.has_bar and len(node.arguments) > 1:
        raise messages.missing_bar(node)
    _check_placement(name, context)
    return candidates


def apply(
    name: ast.Name, candidates: Sequence[Candidate], arguments: Arguments, span: Span, context: Context
) -> typed.LibraryCall | typed.UserCall:
    given = tuple(argument.type for argument in arguments)
    if not (choice := choose(candidates, given, name.span)):
        raise messages.no_signature(name, given, candidates)
    promoted = tuple(map(promote, arguments, choice.parameters, strict=True))
    if isinstance(choice.callee, typed.Function):
        _check_data_arguments(choice.callee, choice.callee.parameters, promoted, context)
        return typed.UserCall(span, choice.result, choice.callee, promoted)
    for position in sorted(choice.callee.data_only):
        if part := context.varying_part(promoted[position]):
            raise messages.not_data(choice.callee.name, f"argument {position + 1}", part)
    return typed.LibraryCall(
        span, choice.result, choice.callee, _bind_function(choice.callee, promoted, context)
    )


def _check_placement(name: ast.Name, context: Context) -> None:
    for effect in names.EFFECTS:
        if name.text.endswith(effect):
            further_blocks = ("transformed parameters",) if effect == "_lp" else ()
            context.require(effect, f"'{name.text}'", name.span, *further_blocks)
    in_density = context.block == "model" or context.in_function(*names.DENSITIES)
    if name.text.endswith(names.UNNORMALISED) and not in_density:
        raise messages.misplaced_unnormalised(name)


def _check_data_arguments(
    function: typed.Function, parameters: Sequence[typed.Symbol], arguments: Arguments, context: Context
) -> None:
    for parameter, argument in zip(parameters, arguments, strict=True):
        if parameter in context.functions.data_only and (part := context.varying_part(argument)):
            raise messages.not_data(function.name, f"the argument '{parameter.name}'", part)


def _bind_function(
    overload: Overload, arguments: tuple[typed.Expression, ...], context: Context
) -> tuple[typed.Expression, ...]:
    """The arguments, with the name of a function replaced by the overload of it that will be called."""
    position = overload.parameters.index("function") if overload.callee else None
    for index, argument in enumerate(arguments):
        if isinstance(argument, OverloadedName) and index != position:
            raise messages.function_as_value(argument.name)
    if not overload.callee or position is None:
        return arguments

    passed, result = overload.callee(tuple(argument.type for argument in arguments))
    # Further arguments go to the end of the function's own, and only they can be promoted to suit it.
    fixed = len(overload.parameters) - (overload.parameters[-1] == "...")
    further = arguments[fixed:]
    supplied = len(passed) - len(further)
    named = arguments[position]
    assert isinstance(named, OverloadedName)
    function = _callee(named.name, overload, passed, supplied, result, context)
    _check_data_arguments(function, function.parameters[supplied:], further, context)
    return (
        *arguments[:position],
        typed.FunctionName(named.span, FUNCTION, function),
        *arguments[position + 1 : fixed],
        *map(promote, further, [parameter.type for parameter in function.parameters[supplied:]], strict=True),
    )


def _callee(
    name: ast.Name, caller: Overload, passed: tuple[Type, ...], exact: int, result: Type, context: Context
) -> typed.Function:
    if name.text.endswith(names.EFFECTS):
        raise messages.callee_has_effects(name, caller.name)
    _check_placement(name, context)
    candidates = context.functions.defined[names.normalised(name.text)]
    choice = choose(candidates, passed, name.span)
    if not choice or choice.parameters[:exact] != passed[:exact] or choice.result != result:
        raise messages.bad_callee(name, caller.name, passed, result, candidates)
    assert isinstance(choice.callee, typed.Function)
    return choice.callee
