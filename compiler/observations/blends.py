"""An element whose log density is the sum of several terms, or a function of several densities.

A mixture is linear in its densities. So with one of them set to 1 and the others to 0, the body of the loop
over the elements gives that one's weight. A count that the body also branches on is enumerated instead.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from bmod.grammar.errors import CompileError

from ..checking import typed
from ..checking.traversal import called_name, operands, walk
from ..dependence import Body, calling, sliced, standing_for, substituted, written
from ..ir import Expr, cell, draw, exp, lift, repeat, require, select, when
from ..ir.values import Index
from ..library.arrays import Array, at, shape_of
from ..lowering import expressions
from ..lowering.scope import Scope
from ..lowering.statements import execute
from ..lowering.syntax import jumps
from .enumeration import Enumeration
from .laws import Case, Law
from .outcomes import Likelihood, Outcome
from .running import Runner
from .terms import Site, Term, site_of

Values = tuple[Expr, ...]


class Blend:
    """It raises if the outcome's terms are neither a mixture nor a mass function of each element."""

    def __init__(self, likelihood: Likelihood, outcome: Outcome) -> None:
        self.site, self.name, dependence = outcome.factors[0], outcome.name, likelihood.dependence
        self.terms = [site.term for site in outcome.all_sites]
        place, subject = self.site.place, outcome.subject
        choosers = dependence.mentions([place])
        self.loop = next(loop for loop in reversed(self.site.term.loops) if loop.symbol in choosers)
        nodes = list(walk(self.loop.body))
        sites = (site_of(self.site.term, node) for node in nodes if isinstance(node, typed.Expression))
        functions = likelihood.program.functions
        self.laws = [Law(site, functions) for site in sites if site and site.subject is subject]
        uses = sum(isinstance(node, typed.Variable) and node.symbol is subject for node in nodes)
        self.is_mixture = uses == len(self.laws)
        # What stands for each component: a density, a CDF, or the probability of an interval.
        self.components: list[tuple[typed.Expression, Law]] = [(law.site.call, law) for law in self.laws]
        for node in nodes:
            if isinstance(node, typed.Expression) and (end := _end_of_interval(self.site.term, node)):
                self.components.append((node, Law(end, functions)))
                if self.is_mixture and all(law.site.is_tail for law in self.laws):
                    message = f"'{subject.name}' cannot be drawn: all that is known of it are intervals"
                    hint = "draw the exact value with an '_rng' function, as a generated or derived quantity"
                    raise CompileError(message, node.span, hint)

        needed = likelihood.behind(self.terms)
        local = {node.symbol for node in nodes if isinstance(node, typed.Declaration | typed.For)}
        assignments = [node for node in nodes if isinstance(node, typed.Assignment)]
        derived = {
            each for each in needed - {subject} if each.type.rank and subject in dependence.behind([each])
        }
        if not (
            all(any(loop is self.loop for loop in term.loops) for term in self.terms)
            and not any(site.truncation for site in outcome.sites)
            and not place.type.rank
            and not jumps(self.loop.body)
            and uses == sum(node == place for node in nodes)
            and derived <= {*local, *map(written, assignments)}
            and not any(written(n) in (needed - local) & dependence.mentions([n.value]) for n in assignments)
            and (self.is_mixture or (subject.type.is_int and all(law.site.is_plain for law in self.laws)))
        ):
            message = (
                f"this term changes the distribution of '{self.name}' into one that cannot be drawn from"
            )
            hint = "write it as one distribution of your own, with an '_rng' function beside it"
            raise CompileError(message, self.site.term.value.span, hint)

    @property
    def least(self) -> int:
        """The first value of a count."""
        return int(any(law.first_class for law in self.laws))

    @property
    def has_moments(self) -> bool:
        return not self.is_mixture or all(law.has_moments for law in self.laws)


class Element:
    """One iteration of a blend's loop, which offers what a `Case` does."""

    def __init__(self, blend: Blend, runner: Runner, scope: Scope) -> None:
        self._blend, self._runner, self._scope = blend, runner, scope
        self._instead: dict[int, typed.Expression] = {}
        place = expressions.selection(blend.site.place, scope)[1].locate()
        self.locate: Callable[..., Index] = lambda: place

    def has_terms(self) -> Expr:
        """False where the branches pass them all by, as for a row that was not observed."""
        found, dependence = cell(False), self._runner.likelihood.dependence
        statements = {id(term.statement) for term in self._blend.terms}
        guards = dependence.behind(symbol for each in statements for symbol in dependence.guards[each])

        def instead(node: typed.Statement) -> Body:
            return (calling(partial(found.__setitem__, (), True), node),) * (id(node) in statements)

        with self._valued(lift(self._blend.least)):
            execute(sliced(self._blend.loop.body, guards, instead), self._scope)
        return found[()]

    def moments(self) -> tuple[Expr, Expr]:
        if not self._blend.is_mixture:
            return self._enumeration().moments()
        mean, variance = cell(0.0), cell(0.0)

        def merge(share: Expr, own: Values) -> None:
            step = own[0] - mean[()]
            variance[()] = (1 - share) * variance[()] + share * (own[1] + (1 - share) * step * step)
            mean[()] = mean[()] + share * step

        self._components(lambda case: case.moments(), 2, merge)
        return mean[()], variance[()]

    def spread(self, level: Expr) -> Expr:
        return self.draw() if self._blend.is_mixture else self._enumeration().quantile(level)

    def draw(self) -> Expr:
        if not self._blend.is_mixture:
            return self._enumeration().quantile(draw("standard_uniform"))
        kept = cell(0.0)

        def merge(share: Expr, own: Values) -> None:
            kept[()] = select(draw("standard_uniform") < share, own[0], kept[()])

        self._components(lambda case: (at(case.draw(), ()),), 1, merge)
        return kept[()]

    def _log_density(self) -> Expr:
        total, scope = cell(0.0), self._scope

        def add(term: Term) -> None:
            total.add(amount(replace(term, value=substituted(term.value, self._instead)), scope))

        body = self._runner.sliced(
            self._blend.loop.body, {term: partial(add, term) for term in self._blend.terms}
        )
        execute(substituted(body, self._instead), scope)
        return total[()]

    def _components(
        self, measure: Callable[[Case], Values], count: int, merge: Callable[[Expr, Values], None]
    ) -> None:
        """`merge` gets each one's share of the weight so far, and its `count` measures."""
        chosen, weights, results = cell(0), cell(0.0), [cell(0.0) for _ in range(count)]
        with repeat() as going:
            met = cell(0)

            def indicator(law: Law) -> Expr:
                is_chosen, met[()] = met[()].eq(chosen[()]), met[()] + 1
                with when(is_chosen):
                    for case in law.cases(self._scope):
                        for result, value in zip(results, measure(case), strict=True):
                            result[()] = value
                return select(is_chosen, 0.0, -1e100)  # Finite, since a flag of 0 may multiply it.

            self._instead = {
                id(node): standing_for(partial(indicator, law), node) for node, law in self._blend.components
            }
            weight = exp(self._log_density())
            weights[()], chosen[()] = weights[()] + weight, chosen[()] + 1
            with when(weight > 0):
                merge(weight / weights[()], tuple(each[()] for each in results))
            going[()] = chosen[()] < met[()]
        message = (
            f"'{self._blend.name}' cannot be drawn: its terms are neither one distribution nor a mixture, "
            "since their weights sum to {}, not 1"
        )
        require(abs(weights[()] - 1) < 1e-6, message, weights[()], span=self._blend.site.term.value.span)

    def _enumeration(self) -> Enumeration:
        def log_mass(k: Expr) -> Expr:
            with self._valued(k):
                return self._log_density()

        return Enumeration(self._blend.name, self._blend.least, log_mass)

    @contextmanager
    def _valued(self, value: Expr) -> Iterator[None]:
        """Meanwhile the element has that value."""
        subject, values = self._blend.site.subject, self._scope.values
        data = values[subject]
        values[subject] = Array(subject.type, shape_of(data), lambda *_: value, cheap=True)
        yield
        values[subject] = data


def _end_of_interval(term: Term, node: typed.Expression) -> Site | None:
    """One of the CDFs in `log_diff_exp(high, low)`, if both are of one distribution."""
    if called_name(node) != "log_diff_exp":
        return None
    one, other = (site_of(term, each) for each in operands(node))
    if not (one and other and one.is_tail and called_name(one.call) == called_name(other.call)):
        return None
    return one if one.arguments == other.arguments else None


def amount(term: Term, scope: Scope) -> Expr:
    """What a term adds to the log density."""
    value = expressions.evaluate(term.value, scope)
    total = value.total() if isinstance(value, Array) else value
    return -total if term.is_subtracted else total
