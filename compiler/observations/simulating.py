"""The code for one draw from the prior: the parameters, and then each outcome after those that it needs."""

from dataclasses import replace
from functools import partial

from bmod.grammar.errors import CompileError

from ..checking import typed
from ..checking.traversal import Node, called_name, walk
from ..dependence import sliced, standing_for, substituted
from ..ir import Buffer, cell, exp, require
from ..ir.builder import building
from ..library.arrays import Array, at, indices_of, shape_of, type_of
from ..lowering import Lowered, expressions
from ..lowering.scope import Scope
from ..lowering.stages import run_block
from ..lowering.statements import execute
from .blends import Blend
from .measuring import Draft, Measuring
from .outcomes import Likelihood, Outcome
from .priors import Drawing, in_order
from .running import Runner
from .series import Series
from .terms import Call


def of_prior(likelihood: Likelihood, lowered: Lowered, with_outcomes: bool) -> Draft:
    """Every parameter, transformed parameter and outcome. A draw that the model rejects is no draw.

    The outcomes are left out if they are neither asked for nor matter to the rest.
    """
    for term in likelihood.others:
        hint = "give each parameter one distribution, as in 'sigma ~ exponential(1)'"
        raise CompileError("this term is not a distribution that can be drawn from", term.value.span, hint)
    circular = {each.subject for each in likelihood.outcomes.values() if _needs_itself(likelihood, each)}
    likelihood = _with_fixed_statistics(likelihood, lowered, circular)
    program, outcomes, draft = likelihood.program, likelihood.outcomes.values(), Draft()
    sites = {each.subject: each.all_sites for each in outcomes}
    is_followed = bool(sites.keys() & likelihood.dependence.behind(each.symbol for each in lowered.outputs))
    rejects = any(isinstance(node, typed.Message) and node.kind == "reject" for node in walk(program.model))
    with building() as block:
        runner = Runner(likelihood, lowered)
        for symbol in in_order(likelihood, likelihood.priors):
            Drawing(runner, symbol, None).run()
        _record(runner, lowered, draft)
        for symbol in in_order(likelihood, sites) if with_outcomes or is_followed or rejects else ():
            for outcome in (each for each in outcomes if each.subject is symbol):
                draft.results[outcome.name] = _simulated(runner, outcome)
            _recompute(runner, symbol, symbol in circular)
        if is_followed:
            _record(runner, lowered, draft)
        if rejects:
            execute(likelihood.body, runner.scope())
    return replace(draft, block=tuple(block))


def _needs_itself(likelihood: Likelihood, outcome: Outcome) -> bool:
    symbols = (each for site in outcome.all_sites for each in likelihood.shaping(site))
    return outcome.subject in likelihood.dependence.behind(symbols)


def _with_fixed_statistics(
    likelihood: Likelihood, lowered: Lowered, subjects: set[typed.Symbol]
) -> Likelihood:
    """A number such as `mean(y)` keeps the value that the data gave it, while the draws replace `y`."""
    program, dependence = likelihood.program, likelihood.dependence

    def is_statistic(call: Node) -> bool:
        if not isinstance(call, Call) or call.type.rank or not any(x.type.rank for x in call.arguments):
            return False
        symbols = dependence.mentions([call])
        return (
            all(symbol.origin.endswith("data") for symbol in symbols)
            and not subjects.isdisjoint(dependence.behind(symbols))
            and not called_name(call).endswith(("pdf", "pmf", "cdf"))
        )

    def of_the_data(call: typed.Expression) -> object:
        return expressions.evaluate(call, Scope(dict(lowered.data), ignored := cell(0.0), ignored))

    blocks = {
        name: getattr(program, name) for name in ("transformed_data", "transformed_parameters", "model")
    }
    calls = (node for node in walk(sum(blocks.values(), ())) if isinstance(node, Call) and is_statistic(node))
    if not (fixed := {id(call): standing_for(partial(of_the_data, call), call) for call in calls}):
        return likelihood
    return Likelihood(replace(program, **{name: substituted(body, fixed) for name, body in blocks.items()}))


def _record(runner: Runner, lowered: Lowered, draft: Draft) -> None:
    run_block(runner.likelihood.program.transformed_parameters, scope := runner.scope())
    for output in lowered.outputs:
        result = draft.result(output.symbol.name, output.shape)
        for size, own in zip(shape_of(value := scope.read(output.symbol)), output.shape, strict=True):
            message = f"the size of '{output.symbol.name}' depends on an outcome, so that cannot be drawn"
            require(size.eq(own), message, span=output.symbol.span)
        for index in indices_of(value):
            result[index] = at(value, index)


def _simulated(runner: Runner, outcome: Outcome) -> Buffer:
    """Later statements, and later elements, see the draws in place of the data."""
    blend = Blend(runner.likelihood, outcome) if outcome.factors else None
    mixed = [law.site for _, law in blend.components] if blend and blend.is_mixture else []
    for site in (*outcome.sites, *mixed):
        if site.is_tail:
            raise CompileError(f"'{outcome.name}' cannot be simulated: it is censored", site.call.span)
    subject, own = outcome.subject, Draft()
    if not (outcome.is_plain or outcome.is_log):
        _refuse_followers(runner.likelihood, outcome)
        Measuring(runner, outcome, ["draw"], own).run()
        return own.results["draw"]
    data = runner.values[subject]
    variable = runner.values[subject] = Array.new(type_of(data), *shape_of(data))
    for index in indices_of(data):
        variable[index] = at(data, index)
    series = Series(runner, subject, variable, exp) if outcome.is_log else Series(runner, subject, variable)
    Measuring(runner, outcome, ["draw"], own, series=series).run()
    return own.results["draw"]


def _refuse_followers(likelihood: Likelihood, outcome: Outcome) -> None:
    """The draws of a function of a variable do not tell its own values."""
    subject = outcome.subject
    for site in likelihood.sites():
        if likelihood.follows(site, subject):
            message = (
                f"'{site.name}' cannot be drawn: it needs '{subject.name}', but '{outcome.name}' is drawn"
            )
            raise CompileError(message, site.call.span, f"give '{outcome.name}' as a column of the data")


def _recompute(runner: Runner, subject: typed.Symbol, keeps_statistics: bool) -> None:
    """The transformed data that is made from an outcome follows its draws. Sizes stay as they are."""
    likelihood = runner.likelihood
    dependence, body = likelihood.dependence, likelihood.program.transformed_data
    declared = {node.symbol for node in body if isinstance(node, typed.Declaration)}
    fixed = {each for each in likelihood.statistics(subject) if keeps_statistics or each.type.is_int}
    used = declared - fixed - {each.subject for each in likelihood.outcomes.values()}
    used &= dependence.behind(dependence.mentions(likelihood.body)) if used else used
    if stale := [symbol for symbol in used if subject in dependence.behind([symbol], fixed)]:
        needed = dependence.behind(stale, declared - {*stale})
        execute(sliced(body, needed, lambda _: ()), scope := runner.scope())
        runner.values.update({symbol: scope.read(symbol) for symbol in stale})
