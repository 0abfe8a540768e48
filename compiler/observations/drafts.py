"""The code for one draw: what the model then says of an outcome, or a whole draw from the prior."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from bmod.grammar.errors import CompileError

from ..checking import typed
from ..checking.traversal import walk
from ..ir import Buffer, Const, Expr, check, loop, loops, select, when
from ..ir import statements as ir
from ..ir.builder import Site as Place
from ..ir.builder import at_site, building
from ..ir.values import Index
from ..library.arrays import Array, Value, at, indices_of, product, shape_of, type_of
from ..lowering import Lowered, expressions
from ..lowering.scope import Scope
from ..lowering.stages import run_block
from ..lowering.statements import execute
from ..types import INT, REAL
from .laws import Case
from .outcomes import Likelihood, Outcome
from .priors import Drawing, in_order
from .running import Runner
from .terms import Site

Measure = Literal["observed", "log_density", "moments", "draw", "spread"]
LEVELS = "levels "  # The input that "spread" takes its quantiles at. No parameter has such a name.


@dataclass
class Draft:
    """A block, with the buffers that it reads and writes for each draw. The results start as NaN."""

    block: ir.Block = ()
    given: dict[str, Buffer] = field(default_factory=dict)
    results: dict[str, Buffer] = field(default_factory=dict)

    def result(self, name: str, shape: Index) -> Buffer:
        return self.results.setdefault(name, Buffer(name, float, shape))


def of_outcome(
    likelihood: Likelihood,
    lowered: Lowered,
    outcome: Outcome,
    measures: Collection[Measure],
    samples: int = 1,
    growing: Collection[Expr] = (),
    fitted: Mapping[Expr, Expr] | None = None,
) -> Draft:
    """Parameters that have a `growing` size are drawn where they are not given: beyond a `fitted` one."""
    outcome.require_density()
    draft = Draft()
    with building() as block:
        runner, unknown = Runner(likelihood, lowered), {}
        for node in likelihood.program.parameters:
            variable = runner.values[node.symbol]
            assert isinstance(variable, Array)
            shape = tuple((fitted or {}).get(size, size) for size in variable.shape)
            given = draft.given[node.symbol.name] = Buffer(node.symbol.name, float, shape)
            for index in loops(shape):
                variable[index] = given[index]
            if any(size in growing for size in variable.shape):
                unknown[node.symbol] = node
        sites = outcome.sites + outcome.factors
        needed = likelihood.dependence.behind(s for site in sites for s in likelihood.inputs(site.term))
        for symbol in _with_parents(runner, unknown.keys() & needed, unknown):
            Drawing(runner, unknown[symbol], is_whole=False).run()
        _Measuring(runner, outcome, measures, samples, draft).run()
    return replace(draft, block=tuple(block))


def of_prior(likelihood: Likelihood, lowered: Lowered) -> Draft:
    """Every parameter, transformed parameter and outcome. A draw that the model rejects is no draw."""
    program, draft = likelihood.program, Draft()
    for term in likelihood.others:
        hint = "give each parameter one distribution, as in 'sigma ~ exponential(1)'"
        raise CompileError("this term is not a distribution that can be drawn from", term.value.span, hint)
    with building() as block:
        runner, nodes = Runner(likelihood, lowered), {node.symbol: node for node in program.parameters}
        for symbol in in_order(runner, likelihood.priors):
            Drawing(runner, nodes[symbol], is_whole=True).run()
        scope = runner.scope()
        run_block(program.transformed_parameters, scope)
        for output in lowered.outputs:
            if output.symbol.origin.endswith("parameters"):
                _copy(scope.read(output.symbol), draft.result(output.symbol.name, output.shape))
        outcomes = {outcome.subject: outcome for outcome in likelihood.outcomes.values()}
        for symbol in in_order(runner, {symbol: each.sites for symbol, each in outcomes.items()}):
            _simulate(runner, outcomes[symbol], draft)
        if any(isinstance(node, typed.Message) and node.kind == "reject" for node in walk(program.model)):
            execute(likelihood.body, runner.scope())
    return replace(draft, block=tuple(block))


def _with_parents(
    runner: Runner, wanted: set[typed.Symbol], unknown: Collection[typed.Symbol]
) -> list[typed.Symbol]:
    priors = runner.likelihood.priors
    while True:
        settings = (s for symbol in wanted for site in priors[symbol] for s in runner.settings(site))
        if not (more := runner.likelihood.dependence.behind(settings).intersection(unknown) - wanted):
            return list(in_order(runner, {symbol: priors[symbol] for symbol in unknown if symbol in wanted}))
        wanted |= more


def _copy(value: Value, buffer: Buffer) -> None:
    for index in indices_of(value):
        buffer[index] = at(value, index)


def _simulate(runner: Runner, outcome: Outcome, draft: Draft) -> None:
    """Later statements, and later elements, see the draws in place of the data."""
    outcome.require_density()
    for site in outcome.sites:
        if site.is_tail:
            raise CompileError(f"'{outcome.name}' cannot be simulated: it is censored", site.call.span)
    data = runner.values[outcome.subject]
    variable = Array.new(type_of(data), *shape_of(data), name=outcome.subject.name)
    for index in indices_of(data):
        variable[index] = at(data, index)
    is_plain = all(site.is_plain for site in outcome.sites + outcome.factors)
    runner.values[outcome.subject] = variable
    measuring = _Measuring(runner, outcome, ["draw"], 1, own := Draft(), variable if is_plain else None)
    measuring.run()
    draft.results[outcome.name] = own.results["draw"]


class _Measuring:
    def __init__(
        self,
        runner: Runner,
        outcome: Outcome,
        measures: Collection[Measure],
        samples: int,
        draft: Draft,
        replaced: Array | None = None,
    ) -> None:
        self._runner, self._outcome, self._measures = runner, outcome, measures
        self._samples, self._draft, self._replaced = samples, draft, replaced
        self._shape = shape = shape_of(runner.values[outcome.subject])
        self._terms = Array.new(INT.array(len(shape)), *shape, fill=0)  # How many each element has.
        self._total = Array.new(REAL.array(len(shape)), *shape, fill=0)
        self._is_drawn = bool({"moments", "draw", "spread"} & {*measures})

    def run(self) -> None:
        outcome, name = self._outcome, self._outcome.name
        for site in outcome.factors if self._is_drawn else ():
            message = f"this term changes the distribution of '{name}' into one that cannot be drawn from"
            hint = "write it as one distribution of your own, with an '_rng' function beside it"
            raise CompileError(message, site.term.value.span, hint)
        visits = {site.term: partial(self._visit, site) for site in outcome.sites}
        visits |= {site.term: partial(self._add_factor, site) for site in outcome.factors}
        self._runner.run(visits, outcome.sites)
        with at_site(Place((outcome.sites + outcome.factors)[-1].call.span)):
            for index in self._terms.indices():
                count = self._terms[index]
                if self._is_drawn:
                    message = f"an element of '{name}' has {{}} distributions; to be drawn it needs just one"
                    check(count <= 1, message, count, severity="fatal")
                if "log_density" in self._measures:
                    self._result("log_density")[index] = select(count > 0, self._total[index], math.nan)

    def _result(self, name: str, *leading: Expr) -> Buffer:
        return self._draft.result(name, (*leading, *self._shape))

    def _add_factor(self, site: Site, scope: Scope) -> None:
        term = site.term
        value = expressions.evaluate(term.value, scope)
        amount = value.total() if isinstance(value, Array) else value
        self._note(site, scope, -amount if term.is_subtracted else amount)

    def _note(self, site: Site, scope: Scope, amount: Expr) -> None:
        value = expressions.evaluate(site.outcome, scope)
        _, chosen = expressions.selection(site.place, scope)
        self._count(value, chosen.locate, lambda: amount)

    def _count(self, value: Value, locate: Callable[..., Index], log_density: Callable[[], Expr]) -> None:
        """The log density of a vector is kept at its first element."""
        with when(product(shape_of(value)) > 0):
            first = locate(*(Const(0),) * len(shape_of(value)))
            self._terms.add(1, *first)
            if "log_density" in self._measures:
                self._total.add(log_density(), *first)
        for index in indices_of(value) if "observed" in self._measures else ():
            self._result("observed")[locate(*index)] = at(value, index)

    def _visit(self, site: Site, scope: Scope) -> None:
        for case in self._runner.law(site).cases(scope):
            self._count(case.outcome, case.locate, partial(case.log_density, case.outcome))
            if "moments" in self._measures:
                self._moments(case)
            if "draw" in self._measures:
                drawn = case.draw()
                for index in indices_of(drawn):
                    self._result("draw")[case.locate(*index)] = value = at(drawn, index)
                    if self._replaced:
                        self._replaced[case.locate(*index)] = value
            if "spread" in self._measures:
                samples = Const(self._samples)
                levels = self._draft.given.setdefault(LEVELS, Buffer("levels", float, (samples,)))
                for r in loop(samples):
                    drawn = case.spread(levels[r])
                    for index in indices_of(drawn):
                        self._result("spread", samples)[r, *case.locate(*index)] = at(drawn, index)

    def _moments(self, case: Case) -> None:
        for index in indices_of(case.outcome):
            place = case.locate(*index)
            self._result("mean")[place], self._result("variance")[place] = case.moments(*index)
        if case.law.has_classes:
            result = self._result("probabilities", case.classes)
            check(case.classes.eq(result.shape[0]), "the number of classes changes", severity="fatal")
            for k in loop(case.classes):
                result[k, *case.locate()] = case.probability(k)
