"""Code that writes down, for each element of an outcome, what its distribution says."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from bmod.grammar.errors import CompileError

from ..ir import Buffer, Const, Expr, allocate, loop, require, select, when
from ..ir import statements as ir
from ..ir.values import Index, Var
from ..library.arrays import Array, Value, at, indices_of, product, shape_of
from ..library.distributions.family import Quantile
from ..lowering import expressions
from ..lowering.scope import Scope
from ..types import INT, REAL
from .blends import Blend, Element, amount
from .laws import Case
from .outcomes import Outcome
from .running import Runner
from .series import Series
from .terms import Site

# "moments" gives the results "mean" and "variance", and for classes "probabilities".
# "spread" is a few values for each draw, which together follow the distribution.
Measure = Literal["observed", "log_density", "moments", "draw", "spread"]
LEVELS = "levels "  # The input that "spread" takes its quantiles at. No parameter has such a name.
HAS_SPREAD = Var(bool, "has_spread")  # Whether a draw is to have one.


@dataclass
class Draft:
    """A block, with the buffers that it reads and writes for each draw. The results start as NaN.

    If it is pooled, they are not each draw's own, and start as 0.
    """

    block: ir.Block = ()
    given: dict[str, Buffer] = field(default_factory=dict)
    results: dict[str, Buffer] = field(default_factory=dict)
    is_pooled: bool = False

    def result(self, name: str, shape: Index) -> Buffer:
        return self.results.setdefault(name, Buffer(name, float, shape))


@dataclass(frozen=True)
class Measuring:
    runner: Runner
    outcome: Outcome
    measures: Collection[Measure]
    draft: Draft
    samples: int = 1  # Of "spread".
    series: Series | None = None  # Gets each "draw" too.

    def run(self) -> None:
        self.outcome.require_density()
        if {"observed", "log_density"} & {*self.measures}:
            self._score()
        if {"moments", "draw", "spread"} & {*self.measures}:
            self._describe()
        # The data may switch every statement off, as a flag for the prior alone does.
        for name in (each for each in ("observed", "draw") if each in self.measures):
            self._result(name)
        if {"moments", "spread"} & {*self.measures} and self.draft.results.keys().isdisjoint(
            ("mean", "spread")
        ):
            message = f"with this data, no statement gives '{self.outcome.name}' a distribution"
            raise CompileError(message, self.outcome.all_sites[0].call.span)

    @property
    def _shape(self) -> Index:
        return shape_of(self.runner.values[self.outcome.subject])

    def _result(self, name: str, *leading: Expr) -> Buffer:
        return self.draft.result(name, (*leading, *self._shape))

    def _score(self) -> None:
        rank = len(self._shape)
        counts, totals = (Array.new(type.array(rank), *self._shape, fill=0) for type in (INT, REAL))

        def note(value: Value, locate: Callable[..., Index], log_density: Callable[[], Expr]) -> None:
            if "log_density" in self.measures:
                with when(product(shape_of(value)) > 0):  # That of a vector is kept at its first element.
                    counts.add(1, *(first := locate(*(Const(0),) * len(shape_of(value)))))
                    totals.add(log_density(), *first)
            for index in indices_of(value) if "observed" in self.measures else ():
                self._result("observed")[locate(*index)] = at(value, index)

        def visit(site: Site, scope: Scope) -> None:
            if site in self.outcome.factors:
                locate = expressions.selection(site.place, scope)[1].locate
                return note(
                    expressions.evaluate(site.outcome, scope), locate, partial(amount, site.term, scope)
                )
            for case in self.runner.law(site).cases(scope):
                note(case.outcome, case.locate, partial(case.log_density, case.outcome))
            return None

        self.runner.run(self.outcome.all_sites, visit)
        for index in counts.indices() if "log_density" in self.measures else ():
            self._result("log_density")[index] = select(counts[index] > 0, totals[index], math.nan)

    def _describe(self) -> None:
        outcome, runner = self.outcome, self.runner
        counts = Array.new(INT.array(len(self._shape)), *self._shape, fill=0)

        # Here, and not in the visit, which may be inside the model's own loop over the rows.
        levels = {site: self._levels(runner.law(site).quantile) for site in outcome.sites}

        def visit(site: Site, scope: Scope) -> None:
            for case in runner.law(site).cases(scope):
                self._write(case, case.outcome, counts, levels[site])

        runner.likelihood.circles.refuse([] if outcome.factors else outcome.sites)
        if outcome.factors:
            blend = Blend(runner.likelihood, outcome)

            def visit_element(scope: Scope) -> None:
                with when((element := Element(blend, runner, scope)).has_terms()):
                    self._write(element, Const(0), counts, self._levels(None))

            runner.run_loop(blend.loop, blend.terms, visit_element)
        elif self.series:
            runner.likelihood.refuse_parts(outcome)
            self.series.run(outcome.sites, visit)
        else:
            body = runner.likelihood.body_for([site.term for site in outcome.sites])
            runner.run(outcome.sites, visit, outcome.uncensored(body))
        message = f"an element of '{outcome.name}' has {{}} distributions; to be drawn it needs just one"
        for index in counts.indices():
            require(
                counts[index] <= 1,
                message,
                counts[index],
                span=(outcome.sites or outcome.factors)[-1].call.span,
            )

    def _levels(self, quantile: Quantile | None) -> Buffer | None:
        """Those of any "spread", after the step of the `quantile` that is the same for every row."""
        if "spread" not in self.measures:
            return None
        levels = self.draft.given.setdefault(LEVELS, Buffer("levels", float, (Const(self.samples),)))
        if not quantile:
            return levels
        standard = allocate("standard", float, levels.shape)
        with when(HAS_SPREAD):
            for r in loop(self.samples):
                standard[r] = quantile.standard(levels[r])
        return standard

    def _write(self, case: Case | Element, like: Value, counts: Array, levels: Buffer | None) -> None:
        for index in indices_of(like):
            counts.add(1, *(place := case.locate(*index)))
            if "moments" in self.measures:
                self._result("mean")[place], self._result("variance")[place] = case.moments(*index)
        if "moments" in self.measures and isinstance(case, Case) and case.law.first_class is not None:
            result = self._result("probabilities", case.classes)
            require(case.classes.eq(result.shape[0]), "the number of classes changes from row to row")
            for k in loop(case.classes):
                result[k, *case.locate()] = case.probability(k)
        if "draw" in self.measures:
            for index in indices_of(drawn := case.draw()):
                self._result("draw")[case.locate(*index)] = at(drawn, index)
            if self.series:
                self.series.put(drawn, case.locate)
        if levels:
            (samples,) = levels.shape
            with when(HAS_SPREAD):
                for r in loop(samples):
                    for index in indices_of(drawn := case.spread(levels[r])):
                        self._result("spread", samples)[r, *case.locate(*index)] = at(drawn, index)
