"""The `functions` block. All signatures are read before any body, so that order does not matter."""

from collections.abc import Sequence

from bmod.grammar import ast

from ..library import OVERLOADS, resolve
from ..types import REAL, VOID, Type
from . import messages, names, typed
from .context import Context, refuse_reserved
from .declarations import value_type
from .overloading import Functions, parameter_types
from .statements import check_statements


def check_functions(nodes: Sequence[ast.Statement]) -> Functions:
    functions = Functions()
    announced, defined = [], []
    for node in nodes:
        if not isinstance(node, ast.Function):
            raise messages.not_a_function(node.span)
        function = _signature(node, functions)
        if node.body:
            _register(function, functions)
            defined.append((function, node.body))
        else:
            announced.append(function)
    for index, function in enumerate(announced):
        _check_forward_declaration(function, announced[:index], functions)
    for function, body in defined:
        parameters = {parameter.name: parameter for parameter in function.parameters}
        function.body = check_statements(body.body, Context("functions", functions, parameters, function))
        if function.result != VOID and not _always_returns(function.body):
            raise messages.may_not_return(function)
    return functions


def _signature(node: ast.Function, functions: Functions) -> typed.Function:
    refuse_reserved(node.name)
    is_void = node.result == ast.Type(node.span, "void")
    result = VOID if is_void else _unsized(node.result)
    scope = Context("functions", functions)
    symbols = tuple(scope.declare(each.name, _unsized(each.type), "argument") for each in node.parameters)
    functions.data_only |= {scope.lookup(each.name) for each in node.parameters if each.data_only}

    name = node.name.text
    if name.endswith(names.CONDITIONED) and result != REAL:
        raise messages.density_result(node.name, result)
    if name.endswith(names.DENSITIES) and (
        not symbols or symbols[0].type.is_discrete != name.endswith("_lpmf")
    ):
        raise messages.density_outcome(node.name, symbols[0].type if symbols else None)
    return typed.Function(name, symbols, result, node.name.span)


def _unsized(node: ast.Type) -> Type:
    type = value_type(node)
    if node.base != type.base or node.bounds or node.sizes or any(node.dims):
        raise messages.sized_in_signature(node, type)
    for member in node.members:
        _unsized(member)
    return type


def _register(function: typed.Function, functions: Functions) -> None:
    types = parameter_types(function)
    if earlier := _twin(function, functions.defined.get(function.name, [])):
        raise messages.redefined(function, earlier)
    overloads = [] if names.is_extra(function.name) else OVERLOADS.get(function.name, [])
    built_in = resolve(overloads, types)
    if (built_in and built_in[1] == types) or any(
        each.callee and "..." in each.parameters for each in overloads
    ):
        raise messages.redefined_built_in(function)
    functions.defined.setdefault(function.name, []).append(function)


def _twin(function: typed.Function, others: Sequence[typed.Function]) -> typed.Function | None:
    key = function.name, parameter_types(function)
    return next((other for other in others if (other.name, parameter_types(other)) == key), None)


def _check_forward_declaration(
    function: typed.Function, earlier: Sequence[typed.Function], functions: Functions
) -> None:
    if repeated := _twin(function, earlier):
        raise messages.redefined(function, repeated)
    if not (definition := _twin(function, functions.defined.get(function.name, []))):
        raise messages.never_defined(function)
    qualifiers = [[p in functions.data_only for p in each.parameters] for each in (function, definition)]
    if function.result != definition.result or qualifiers[0] != qualifiers[1]:
        raise messages.differs_from_declaration(definition, function)


def _always_returns(body: Sequence[typed.Statement]) -> bool:
    """Stan's analysis, which trusts that a loop runs at least once."""
    for statement in body:
        match statement:
            case typed.Jump(kind="return") | typed.Message(kind="reject" | "fatal_error"):
                return True
            case typed.If() if _always_returns(statement.then) and _always_returns(statement.otherwise):
                return True
            case typed.Scope() if _always_returns(statement.body):
                return True
            case typed.While(condition=typed.Number(value=value)) if value and not _breaks(statement.body):
                return True
            case typed.While() | typed.For() | typed.ForEach() if _always_returns(statement.body):
                return True
        if _breaks([statement]):
            return False
    return False


def _breaks(body: Sequence[typed.Statement]) -> bool:
    """Whether the statements may break out of the loop around them."""
    for statement in body:
        match statement:
            case typed.Jump(kind="break"):
                return True
            case typed.If() if _breaks(statement.then + statement.otherwise):
                return True
            case typed.Scope() if _breaks(statement.body):
                return True
    return False
