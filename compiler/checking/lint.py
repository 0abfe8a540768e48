"""Warnings about programs that are valid but probably not what was meant."""

import math
from collections.abc import Iterable, Iterator

from bmod.grammar.errors import BmodError

from ..library import SUPPORTS
from . import messages, names, typed
from .traversal import walk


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
    return [messages.unused_parameter(each.symbol) for each in program.parameters if each.symbol not in used]


def _missing_bounds(program: typed.Program) -> Iterator[BmodError]:
    unstructured = {each.symbol: each for each in program.parameters if not each.structure}
    for density in _densities(program.model):
        family = names.family(density.overload.name)
        support = SUPPORTS.get(family)
        outcome = density.arguments[0]
        while isinstance(outcome, typed.Indexed):
            outcome = outcome.operand
        if not (support and isinstance(outcome, typed.Variable) and outcome.symbol in unstructured):
            continue
        limits = {
            side: end for side, end in zip(("lower", "upper"), support, strict=True) if math.isfinite(end)
        }
        if limits.keys() - unstructured[outcome.symbol].bounds.keys():
            del unstructured[outcome.symbol]  # One warning for each parameter.
            yield messages.missing_bound(outcome.symbol, family, limits)


def _densities(body: Iterable[typed.Statement]) -> Iterator[typed.LibraryCall]:
    """The built-in densities that are added whatever the parameters' values: a branch may guard one."""
    for statement in body:
        match statement:
            case typed.Tilde(density=typed.LibraryCall() as call):
                yield call
            case typed.Increment(value=typed.LibraryCall() as call) if call.overload.name.endswith("_lpdf"):
                yield call
            case typed.Scope() | typed.For() | typed.ForEach():
                yield from _densities(statement.body)
