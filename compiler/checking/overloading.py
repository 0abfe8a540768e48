"""The user's functions beside the library's, and the choice among all that share a name."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bmod.grammar.source import Span

from ..library import OVERLOADS, Overload, promotions, resolve
from ..types import Type
from . import messages, names, typed

Types = tuple[Type, ...]
Candidate = Overload | typed.Function


class Choice(NamedTuple):
    callee: Candidate
    parameters: Types
    result: Type


@dataclass
class Functions:
    defined: dict[str, list[typed.Function]] = field(default_factory=dict)
    data_only: set[typed.Symbol] = field(default_factory=set)  # The parameters that are marked `data`.

    def named(self, name: str) -> list[Candidate]:
        own = self.defined.get(name, [])
        return [*own] if own and names.is_extra(name) else [*own, *OVERLOADS.get(name, ())]

    def all_names(self) -> list[str]:
        return [*self.defined, *OVERLOADS]


def parameter_types(function: typed.Function) -> Types:
    return tuple(parameter.type for parameter in function.parameters)


def choose(candidates: Sequence[Candidate], given: Types, span: Span) -> Choice | None:
    """The candidate that needs the fewest promotions. On a tie with the library, the user's wins."""
    fitting = [
        Choice(function, parameter_types(function), function.result)
        for function in candidates
        if isinstance(function, typed.Function) and _accepts(function, given)
    ]
    if built_in := resolve([each for each in candidates if isinstance(each, Overload)], given):
        fitting.append(Choice(*built_in))
    least = min((promotions(given, choice.parameters) for choice in fitting), default=0)
    best = [choice for choice in fitting if promotions(given, choice.parameters) == least]
    if len(rivals := [choice.callee for choice in best if isinstance(choice.callee, typed.Function)]) > 1:
        raise messages.ambiguous_call(rivals, given, span)
    return best[0] if best else None


def _accepts(function: typed.Function, given: Types) -> bool:
    wanted = parameter_types(function)
    return len(given) == len(wanted) and all(map(Type.promotes_to, given, wanted, strict=True))


def promote(expression: typed.Expression, type: Type) -> typed.Expression:
    """The expression as a value of a type that its own promotes to."""
    return expression if expression.type == type else typed.Promotion(expression.span, type, expression)
