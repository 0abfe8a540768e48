"""From a univariate density over scalars, every vectorised function of its family."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from ...ir import Expr, Scalar, cell, choose, exp, loops
from ...ir.values import Index
from ...types import INT, REAL, Type
from ..arrays import Array, Value, common_shape
from ..domains import NUMBER, Domain, check_within
from ..registry import Types, define

Terms = tuple[Scalar, ...]  # A sum, in parts: each is hoisted as far as its own inputs allow.
OfScalars = Callable[..., Scalar]

SUPPORTS: dict[str, tuple[float, float]] = {}


def rows(domains: dict[str, Domain], values: tuple[Value, ...]) -> Iterator[tuple[Index, list[Expr]]]:
    """Loop over the elements of vectorised arguments, each checked; a scalar serves for every element."""
    arguments = list(enumerate(zip(domains, domains.values(), values, strict=True)))
    shape = common_shape(*values)
    for position, (name, domain, value) in arguments:
        if isinstance(value, Expr):
            check_within(position, name, domain, value)
    for index in loops(shape):
        row = []
        for position, (name, domain, value) in arguments:
            if isinstance(value, Array):
                check_within(position, name, domain, value := value[index], index)
            row.append(value)
        yield index, row


def _signature(domains: dict[str, Domain]) -> str:
    return ", ".join("ints" if domain.kind is int else "reals" for domain in domains.values())


def _summed(domains: dict[str, Domain], terms: Callable[..., Terms], *values: Value) -> Expr:
    result = cell(0.0, "sum")
    for _, row in rows(domains, values):
        for term in terms(*row):
            result.add(term)
    return result[()]


@dataclass(frozen=True)
class Family:
    """A distribution, whose methods are decorators for its other functions of scalars."""

    name: str
    domains: dict[str, Domain]  # The outcome's comes first, and is the support.
    terms: Callable[..., Terms]

    @property
    def support(self) -> Domain:
        return next(iter(self.domains.values()))

    def density(self, *values: Value) -> Expr:
        return _summed(self.domains, self.terms, *values)

    def lcdf(self, inside: OfScalars) -> OfScalars:
        """`inside` is asked only where the probability may be strictly between 0 and 1."""
        summed = self._tail("lcdf", inside, -math.inf, 0.0)
        define(
            f"{self.name}_cdf", f"{_signature(self.domains)} -> real", lambda *values: exp(summed(*values))
        )
        return inside

    def lccdf(self, inside: OfScalars) -> OfScalars:
        self._tail("lccdf", inside, 0.0, -math.inf)
        return inside

    def rng(self, draw: OfScalars) -> OfScalars:
        parameters = dict(list(self.domains.items())[1:])
        scalar = INT if self.support.kind is int else REAL

        def result_type(types: Types) -> Type:
            return scalar.array(any(type.rank for type in types))

        def build(*values: Value) -> Value:
            shape = common_shape(*values)
            result = Array.new(scalar.array(len(shape)), *shape)
            for index, row in rows(parameters, values):
                result[index] = draw(*row)
            return result if shape else result[()]

        define(f"{self.name}_rng", _signature(parameters), build, result_type)
        return draw

    def _tail(self, suffix: str, inside: OfScalars, before: float, after: float) -> Callable[..., Expr]:
        support = self.support
        anywhere = NUMBER if support.kind is float else Domain("an integer", kind=int)

        def terms(y: Expr, *parameters: Expr) -> Terms:
            def from_start() -> Expr:
                return choose(y >= support.high, lambda: after, lambda: inside(y, *parameters))

            early = y < support.low if support.kind is int else y <= support.low
            return (choose(early, lambda: before, from_start),)

        summed = partial(_summed, self.domains | {next(iter(self.domains)): anywhere}, terms)
        define(f"{self.name}_{suffix}", f"{_signature(self.domains)} -> real", summed)
        return summed


def distribution(**domains: Domain) -> Callable[[Callable[..., Terms]], Family]:
    """Register a log density, given the domain of its outcome and then of each parameter."""

    def register(terms: Callable[..., Terms]) -> Family:
        family = Family(terms.__name__, domains, terms)
        suffix = "lpmf" if family.support.kind is int else "lpdf"
        define(f"{family.name}_{suffix}", f"{_signature(domains)} -> real", family.density)
        SUPPORTS[family.name] = family.support.low, family.support.high
        return family

    return register
