"""From a univariate density over scalars, every vectorised function of its family."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from ...ir import Expr, Scalar, cell, check, choose, exp, lift, log, loops, select
from ...ir.builder import at_site, site
from ...ir.values import Index
from ...types import INT, REAL, Type
from ..arrays import Array, Value, common_shape, shape_of
from ..domains import INTEGER, NUMBER, Domain, check_that, check_within, named
from ..registry import Types, define
from .traits import describe

Terms = tuple[Scalar, ...]  # A sum, in parts: each is hoisted as far as its own inputs allow.
OfScalars = Callable[..., Scalar]
Moments = Callable[..., tuple[Scalar, Scalar]]
Parameters = Callable[..., tuple[Scalar, ...]]  # From one family's parameters to another's.

FAMILIES: dict[str, Family] = {}


class Quantile(NamedTuple):
    """In two steps, so that the costly one is taken once for all rows."""

    standard: Callable[[Expr], Scalar]  # Of the probability alone.
    placed: OfScalars  # Of that and the parameters.


def impossible(condition: Expr) -> Expr:
    """The term that takes a density to zero. Unlike a check, it leaves the rest of a mixture standing."""
    return select(condition, -math.inf, 0.0)


def finite_if(condition: Expr, moment: Scalar) -> Expr:
    return select(condition, moment, math.inf)


def standardise(y: Expr, mu: Scalar, sigma: Expr) -> Expr:
    # The reciprocal leaves a loop in which sigma does not change; a division could not.
    return (y - mu) * (1 / sigma)


def rows(domains: dict[str, Domain], values: tuple[Value, ...]) -> Iterator[tuple[Index, list[Expr]]]:
    """Loop over the elements of vectorised arguments, each checked; a scalar serves for every element."""
    arguments = list(enumerate(zip(domains, domains.values(), values, strict=True)))
    shape, containers = common_shape(*values), [k for k, value in enumerate(values) if shape_of(value)]
    for position, (name, domain, value) in arguments:
        if isinstance(value, Expr):
            check_within(position, name, domain, value)
    for index in loops(shape):
        row = []
        for position, (name, domain, value) in arguments:
            if isinstance(value, Array):
                check_within(position, name, domain, value := value[index], index)
            row.append(value)
        with at_site(replace(site(), element=(containers[0], index) if containers else None)):
            yield index, row


def _explain(terms: Terms, outcome: Expr, index: Index) -> None:
    """Name the outcome whose log density is not finite. In a mixture that would be no fault."""
    here, total = site(), lift(sum(terms))
    index = index[: len(here.shapes[0])]
    message = f"{here.function}: the log density is {{}}, as {named(here.arguments[0], index)} is {{}}"
    check(abs(total) < math.inf, message, total, *(i + 1 for i in index), outcome, severity="explain")


def _signature(domains: dict[str, Domain]) -> str:
    return ", ".join("ints" if domain.kind is int else "reals" for domain in domains.values())


@dataclass(eq=False)
class Family:
    """A distribution as functions of scalars. Its methods supply those beside `terms`."""

    name: str
    domains: dict[str, Domain]  # The outcome's comes first, and is the support.
    terms: Callable[..., Terms]
    tail: OfScalars = field(init=False)
    draw: OfScalars = field(init=False)
    mean_and_variance: Moments | None = field(init=False, default=None)
    quantile: Quantile | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        suffix = "lpmf" if self.support.kind is int else "lpdf"
        define(f"{self.name}_{suffix}", f"{_signature(self.domains)} -> real", self.density)
        FAMILIES[self.name] = self
        describe(self.name, support=(self.support.low, self.support.high))

    @property
    def support(self) -> Domain:
        return next(iter(self.domains.values()))

    @property
    def parameters(self) -> dict[str, Domain]:
        return dict(list(self.domains.items())[1:])

    def density(self, *values: Value) -> Expr:
        return self._summed(self.domains, self.terms, values, is_term=site().term is site().span)

    def tails(self, tail: OfScalars) -> None:
        """`tail(upper, y, ...)` is the log of the mass above y, or of the rest, if both may have some."""
        self.tail, signature = tail, f"{_signature(self.domains)} -> real"
        define(f"{self.name}_lcdf", signature, partial(self._log_mass, False))
        define(f"{self.name}_lccdf", signature, partial(self._log_mass, True))
        define(f"{self.name}_cdf", signature, lambda *values: exp(self._log_mass(False, *values)))

    def rng(self, draw: OfScalars) -> None:
        self.draw, scalar = draw, INT if self.support.kind is int else REAL

        def result_type(types: Types) -> Type:
            return scalar.array(any(type.rank for type in types))

        def build(*values: Value) -> Value:
            shape = common_shape(*values)
            result = Array.new(scalar.array(len(shape)), *shape)
            for index, row in rows(self.parameters, values):
                self._check_limits(row)
                result[index] = draw(*row)
            return result if shape else result[()]

        define(f"{self.name}_rng", _signature(self.parameters), build, result_type)

    def moments(self, moments: Moments) -> None:
        """The mean and the variance, which may be infinite. A symmetric family's mean is its centre."""
        self.mean_and_variance = moments

    def quantiles(self, standard: Callable[[Expr], Scalar], placed: OfScalars = lambda z: z) -> None:
        """Intervals from `placed(standard(p), ...)` are steadier than those from draws."""
        self.quantile = Quantile(standard, placed)

    def derive(self, name: str, convert: Parameters, **domains: Domain) -> Family:
        """The same distribution under other parameters."""

        def converted(*parameters: Expr) -> Iterator[Expr]:
            return map(lift, convert(*parameters))

        family = Family(name, domains, lambda y, *rest: self.terms(y, *converted(*rest)))
        family.tails(lambda upper, y, *rest: self.tail(upper, y, *converted(*rest)))
        family.rng(lambda *parameters: self.draw(*converted(*parameters)))
        if moments := self.mean_and_variance:
            family.moments(lambda *parameters: moments(*converted(*parameters)))
        return family

    def _limits(self, parameters: list[Expr]) -> tuple[Scalar, Scalar]:
        given, support = dict(zip(self.parameters, parameters, strict=True)), self.support
        return given.get(support.floor, support.low), given.get(support.ceiling, support.high)

    def _check_limits(self, parameters: list[Expr]) -> None:
        support = self.support
        if support.floor and support.ceiling:
            low, high = map(lift, self._limits(parameters))
            holds, relation = (low <= high, "at most") if support.kind is int else (low < high, "below")
            demand = f"{support.floor} must be {relation} {support.ceiling}"
            check_that(holds, demand + ", but they are {} and {}", low, high)

    def _summed(
        self,
        domains: dict[str, Domain],
        terms: Callable[..., Terms],
        values: tuple[Value, ...],
        is_term: bool = False,
    ) -> Expr:
        result = cell(0.0, "sum")
        for index, row in rows(domains, values):
            self._check_limits(row[1:])
            for term in (parts := terms(*row)):
                result.add(term)
            if is_term:
                _explain(parts, row[0], index)
        return result[()]

    def _log_mass(self, upper: bool, *values: Value) -> Expr:
        is_discrete = self.support.kind is int

        def terms(y: Expr, *parameters: Expr) -> Terms:
            low, high = self._limits(list(parameters))
            early, late = y < low if is_discrete else y <= low, y >= high
            outside = impossible(late if upper else early)
            return (choose(early | late, lambda: outside, lambda: self.tail(upper, y, *parameters)),)

        anywhere = {next(iter(self.domains)): INTEGER if is_discrete else NUMBER}
        return self._summed(self.domains | anywhere, terms, values)


class LocationScale(Family):
    """A family whose first two parameters shift and stretch it. Its functions are given without them."""

    def __post_init__(self) -> None:
        standard = self.terms
        self.terms = lambda y, mu, sigma, *shape: (*standard(standardise(y, mu, sigma), *shape), -log(sigma))
        super().__post_init__()

    def tails(self, tail: OfScalars) -> None:
        super().tails(lambda upper, y, mu, sigma, *shape: tail(upper, standardise(y, mu, sigma), *shape))

    def rng(self, draw: OfScalars) -> None:
        super().rng(lambda mu, sigma, *shape: mu + sigma * draw(*shape))

    def moments(self, moments: Moments) -> None:
        def stretched(mu: Expr, sigma: Expr, *shape: Expr) -> tuple[Scalar, Scalar]:
            mean, variance = moments(*shape)
            return mu + sigma * mean, sigma * sigma * variance

        super().moments(stretched)

    def quantiles(self, standard: Callable[[Expr], Scalar], placed: OfScalars = lambda z: z) -> None:
        super().quantiles(standard, lambda z, mu, sigma, *shape: mu + sigma * placed(z, *shape))


def distribution(
    kind: type[Family] = Family, /, **domains: Domain
) -> Callable[[Callable[..., Terms]], Family]:
    """Register a log density, given the domain of its outcome and then of each parameter."""
    return lambda terms: kind(terms.__name__, domains, terms)
