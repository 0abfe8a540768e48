"""Warnings about programs that are valid but probably not what was meant."""

import math
from collections.abc import Iterable, Iterator

from bmod.grammar.errors import BmodError

from ..library.distributions.family import FAMILIES
from . import messages, names, typed
from .compounds import as_declared
from .traversal import walk

Limit = typed.Expression | float


def warnings(program: typed.Program) -> tuple[BmodError, ...]:
    return (*_unused_parameters(program), *_missing_bounds(program))


def _unused_parameters(program: typed.Program) -> list[BmodError]:
    later = (
        *program.parameters,
        *program.transformed_parameters,
        *program.model,
        *program.generated_quantities,
    )
    used = {node.symbol for node in walk(later) if isinstance(node, typed.Variable)}
    unused = [each.symbol for each in program.parameters if each.symbol not in used]
    return list(map(messages.unused_parameter, as_declared(unused)))


def _missing_bounds(program: typed.Program) -> Iterator[BmodError]:
    unstructured = {each.symbol: each for each in program.parameters if not each.structure}
    for density, truncation in _densities(program.model):
        outcome = density.arguments[0]
        while isinstance(outcome, typed.Indexed):
            outcome = outcome.operand
        if not (isinstance(outcome, typed.Variable) and outcome.symbol in unstructured):
            continue
        limits, declared = _limits(density, truncation), unstructured[outcome.symbol].bounds
        if any(_passes(side, declared.get(side), limit) for side, limit in limits.items()):
            del unstructured[outcome.symbol]  # One warning for each parameter.
            shown = {
                side: f"{limit:g}" if isinstance(limit, float | int) else limit.span.text
                for side, limit in limits.items()
            }
            yield messages.missing_bound(outcome.symbol, names.family(density.overload.name), shown)


def _limits(density: typed.LibraryCall, truncation: typed.Truncation | None) -> dict[str, Limit]:
    """Where the density ends on each side: at its truncation, at one of its arguments, or at a number."""
    if not (family := FAMILIES.get(names.family(density.overload.name))):
        return {}
    support, arguments = family.support, dict(zip(family.domains, density.arguments, strict=True))
    lower, upper = (truncation.lower, truncation.upper) if truncation else (None, None)
    ends: dict[str, Limit] = {
        "lower": lower or arguments.get(support.floor) or support.low,
        "upper": upper or arguments.get(support.ceiling) or support.high,
    }
    return {side: end for side, end in ends.items() if not math.isinf(literal_value(end))}


def _passes(side: str, bound: typed.Expression | None, limit: Limit) -> bool:
    """Whether the declared bound surely lets the parameter go beyond the limit."""
    if bound is None:
        return True
    return (
        literal_value(bound) < literal_value(limit)
        if side == "lower"
        else literal_value(bound) > literal_value(limit)
    )


def literal_value(limit: Limit) -> float:
    """Its value, or NaN if it is not written as a number."""
    match limit:
        case typed.Number(value=value):
            return value
        case typed.Promotion(operand=operand):
            return literal_value(operand)
        case typed.LibraryCall(arguments=(operand,)) if limit.overload.name == "minus":
            return -literal_value(operand)
    return math.nan if isinstance(limit, typed.Expression) else limit


def _densities(
    body: Iterable[typed.Statement],
) -> Iterator[tuple[typed.LibraryCall, typed.Truncation | None]]:
    """The built-in densities that are added whatever the parameters' values: a branch may guard one."""
    for statement in body:
        match statement:
            case typed.Tilde(density=typed.LibraryCall() as call):
                yield call, statement.truncation
            case typed.Increment(value=typed.LibraryCall() as call) if call.overload.name.endswith("_lpdf"):
                yield call, None
            case typed.Scope() | typed.For() | typed.ForEach():
                yield from _densities(statement.body)
