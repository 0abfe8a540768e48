"""A vectorised distribution, taken apart into the law of each of its outcomes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from bmod.grammar.errors import CompileError

from ..checking import typed
from ..checking.overloading import Candidate, choose
from ..elaboration.operations import own_ranks
from ..ir import Expr, cell, convert, draw, exp, lift, loop, loops, repeat, require, select
from ..ir.builder import at_site
from ..ir.values import TRUE, Index
from ..library import OVERLOADS, Overload, Traits, traits_of
from ..library.arrays import (
    Array,
    Value,
    at,
    in_memory,
    indices_of,
    require_equal,
    shape_of,
    type_of,
    unflatten,
)
from ..library.distributions.family import FAMILIES, Quantile, rows
from ..library.domains import BINARY
from ..lowering import calls, densities, expressions
from ..lowering.scope import Scope
from ..types import ROW_VECTOR, VECTOR
from .enumeration import Enumeration
from .regressions import without_glm
from .terms import Call, Site

_MOST_TRIES = 100_000


@dataclass(frozen=True)
class Law:
    """What is known of a site's distribution before any code is built."""

    site: Site
    functions: tuple[typed.Function, ...]

    @cached_property
    def call(self) -> Call:
        return without_glm(self.site.call)

    @cached_property
    def family(self) -> str:
        """Empty for one of the user's own."""
        return self.call.overload.name.rpartition("_")[0] if isinstance(self.call, typed.LibraryCall) else ""

    @property
    def traits(self) -> Traits:
        return traits_of(self.family)

    @cached_property
    def ranks(self) -> list[int]:
        """Of the outcome and each argument, in one case."""
        if isinstance(self.call, typed.UserCall):
            return [each.type.rank for each in self.call.arguments]
        return own_ranks(OVERLOADS[self.call.overload.name], len(self.call.arguments))

    @property
    def first_class(self) -> int | None:
        """The number of the first class, if the outcome is one of a few."""
        if self.family in FAMILIES:
            return 0 if FAMILIES[self.family].support == BINARY and not self.site.truncation else None
        return 1 if self.traits.classes else None

    @property
    def is_enumerated(self) -> bool:
        """Whether it is of a count, and is the user's own, with no function to draw it by."""
        if self.ranks[0] or not self.call.arguments[0].type.is_int or self.family:
            return False
        return not any(each.name == f"{self.site.family}_rng" for each in self.functions)

    @property
    def has_moments(self) -> bool:
        if self.site.truncation or self.family not in FAMILIES:
            return bool(self.traits.classes or self.is_enumerated or self.traits.element_variance)
        return FAMILIES[self.family].mean_and_variance is not None

    @property
    def quantile(self) -> Quantile | None:
        return (
            FAMILIES[self.family].quantile if self.family in FAMILIES and not self.site.truncation else None
        )

    def cases(self, scope: Scope) -> Iterator[Case]:
        """Loop over the outcomes. Beyond its own rank, an argument has a value for each."""
        call, event = self.call, self.ranks[0]
        values = [expressions.evaluate(each, scope) for each in call.arguments]
        shape, locate = _selected(self.site, scope)
        leading = [
            shape_of(each)[: len(shape_of(each)) - own] for each, own in zip(values, self.ranks, strict=True)
        ]
        if self.site.is_plain and not any(leading[1:]) and not event:  # Even a matrix keeps its own axes.
            whole, place, leading[0] = scope.values[self.site.subject], locate, shape
            values[0] = Array(type_of(whole), shape, lambda *i: at(whole, place(*i))) if shape else values[0]
        elif len(shape) != len(shape_of(values[0])):
            shape, locate = shape_of(values[0]), _in_order(self.site, shape)
        first, *others = [sizes for sizes in leading if sizes] or [()]
        with at_site(expressions.site_of(call, _named(call), values)):
            for other in others:
                require_equal(first[0], other[0])
        for index in loops(first):
            own = [_part(each, index) if sizes else each for each, sizes in zip(values, leading, strict=True)]
            outer = index if leading[0] else ()
            yield Case(self, scope, own[0], tuple(own[1:]), lambda *i, outer=outer: locate(*outer, *i))


@dataclass(frozen=True)
class Case:
    """One outcome, which may be a vector, with its own arguments."""

    law: Law
    scope: Scope
    outcome: Value
    arguments: tuple[Value, ...]
    locate: Callable[..., Index]  # From an index in the outcome to that in its variable.

    def log_density(self, outcome: Value) -> Expr:
        call, truncation = self.law.call, self.law.site.truncation
        if not call.arguments[0].type.is_int:
            outcome = (
                outcome.retyped(outcome.type.as_real())
                if isinstance(outcome, Array)
                else convert(outcome, float)
            )
        if truncation:
            scope = replace(self.scope, target=cell(0.0))
            densities.truncated(call, truncation, scope, outcome, *self.arguments)
            return scope.target[()]
        callee = call.overload if isinstance(call, typed.LibraryCall) else call.function
        return at(self._apply(callee, call, outcome, *self.arguments), ())

    @property
    def classes(self) -> Expr:
        return count(*self.arguments) if (count := self.law.traits.classes) else lift(2)

    def probability(self, k: Expr) -> Expr:
        if self.law.first_class:
            return exp(self.log_density(k + 1))
        mean, _ = self.moments()
        return select(k.eq(0), 1 - mean, mean)

    def moments(self, *index: Expr) -> tuple[Expr, Expr]:
        """The mean and the variance of an element."""
        if variance := self.law.traits.element_variance:
            centre, spread = self.arguments
            return at(centre, index), variance(spread, *index)
        if self.law.is_enumerated:
            return self._enumeration().moments()
        if self.law.traits.classes:
            return moments_of_classes(self.classes, self.probability, lambda k: k + 1)
        moments = FAMILIES[self.law.family].mean_and_variance
        assert moments
        first, second = self._checked(moments)
        return lift(first), lift(second)

    def spread(self, level: Expr) -> Value:
        """The quantile where there is one, and else a draw. A `Quantile`'s first step has been taken."""
        if self.law.is_enumerated:
            return self._enumeration().quantile(level)
        if quantile := self.law.quantile:
            return lift(self._checked(partial(quantile.placed, level)))
        return self.draw()

    def draw(self, allowed: Callable[[Expr, Index], Expr] | None = None) -> Value:
        """A draw within any truncation, of which every element is `allowed`."""
        truncation = self.law.site.truncation
        if not truncation and not allowed:
            return self._draw()
        ends = (truncation.lower, truncation.upper) if truncation else (None, None)
        lower, upper = (expressions.optional(end, self.scope) for end in ends)
        result = Array.new(type_of(self.outcome).as_real(), *shape_of(self.outcome), fill=math.nan)
        tries = cell(0)
        with repeat() as going:
            message = f"{_MOST_TRIES:,} draws of '{self.law.site.name}' in a row fell outside its limits"
            require(tries[()] < _MOST_TRIES, message)
            drawn, tries[()], going[()] = self._draw(), tries[()] + 1, False
            for index in indices_of(drawn):
                result[index] = value = at(drawn, index)
                inside = (TRUE if lower is None else value >= lower) & (
                    TRUE if upper is None else value <= upper
                )
                going[()] = going[()] | ~(inside & (allowed(value, index) if allowed else TRUE))
        return result if result.shape else result[()]

    def _draw(self) -> Value:
        law, site = self.law, self.law.site
        if law.is_enumerated:
            return self._enumeration().quantile(draw("standard_uniform"))
        if of_scalars := getattr(FAMILIES.get(law.family), "draw", None):
            return lift(self._checked(of_scalars))
        name, arguments = f"{law.family or site.family}_rng", self.arguments
        arguments = tuple(map(_as_vector, arguments)) if law.family else arguments
        if law.traits.rng_arguments:
            arguments = law.traits.rng_arguments(self.outcome, *arguments)
        candidates: list[Candidate] = [each for each in law.functions if each.name == name]
        candidates += OVERLOADS.get(name, ()) if law.family else ()
        choice = choose(candidates, tuple(map(type_of, arguments)), site.call.span)
        if not choice or choice.result.rank != law.ranks[0]:
            hint = None if law.family else f"define '{name}', with the arguments that follow the outcome"
            raise CompileError(f"there is no '{name}' to draw '{site.name}' with", site.call.span, hint)
        drawn = self._apply(choice.callee, self._without_outcome(len(arguments)), *arguments)
        for size, own in zip(shape_of(drawn), shape_of(self.outcome), strict=True):
            require(size.eq(own), f"'{name}' gives {{}} elements for {{}}", size, own)
        return drawn

    def _enumeration(self) -> Enumeration:
        truncation = self.law.site.truncation
        first = expressions.optional(truncation.lower if truncation else None, self.scope)
        return Enumeration(self.law.site.name, 0 if first is None else first, self.log_density)

    def _checked(self, build: Callable[..., Any]) -> Any:
        """A function of a univariate family's arguments, once they have passed its checks."""
        family, call = FAMILIES[self.law.family], self._without_outcome(len(self.arguments))
        with at_site(expressions.site_of(call, _named(call), self.arguments)):
            (result,) = (build(*row) for _, row in rows(family.parameters, self.arguments))
        return result

    def _without_outcome(self, count: int) -> Call:
        call = self.law.call
        return replace(call, arguments=call.arguments[-count:] if count else ())

    def _apply(self, callee: Candidate, call: Call, *values: Value) -> Value:
        if isinstance(callee, typed.Function):
            return calls.call(callee, self.scope, *values)
        with at_site(expressions.site_of(call, callee, values)):
            result = callee.build(*values)
        return result if isinstance(result, Array) else lift(result)


def moments_of_classes(
    count: Expr, probability: Callable[[Expr], Expr], value: Callable[[Expr], Expr]
) -> tuple[Expr, Expr]:
    mean, square = cell(0.0), cell(0.0)
    for k in loop(count):
        mean.add(weighted := probability(k) * value(k))
        square.add(weighted * value(k))
    return mean[()], abs(square[()] - mean[()] * mean[()])


def _named(call: Call) -> Overload:
    if isinstance(call, typed.LibraryCall):
        return call.overload
    return Overload(call.function.name, (), "real", print)


def _selected(site: Site, scope: Scope) -> tuple[Index, Callable[..., Index]]:
    if not site.subject.type.rank:
        return (), lambda: ()
    _, chosen = expressions.selection(site.place, scope)
    return chosen.shape, chosen.locate


def _in_order(site: Site, shape: Index) -> Callable[..., Index]:
    """For a whole variable that is read as one vector."""
    type = site.subject.type
    return lambda position: in_memory(type, unflatten(position, in_memory(type, shape)))


def _part(value: Value, index: Index) -> Value:
    assert isinstance(value, Array)
    if len(index) == len(value.shape):
        return value[index]
    return _as_vector(value.part(*index))


def _as_vector(value: Value) -> Value:
    return replace(value, type=VECTOR) if isinstance(value, Array) and value.type == ROW_VECTOR else value
