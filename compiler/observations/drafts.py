"""The code for one draw: what the model then says of an outcome, or a whole draw from the prior."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

from bmod.grammar.errors import CompileError

from ..checking import typed
from ..checking.traversal import walk
from ..ir import Buffer, Expr, loops, select
from ..ir.builder import building
from ..library.arrays import Array, at, indices_of, shape_of, type_of
from ..lowering import Lowered
from ..lowering.stages import run_block
from ..lowering.statements import execute
from .measuring import Draft, Measure, Measuring
from .outcomes import Likelihood, Outcome
from .priors import Drawing, in_order
from .running import Runner
from .terms import Site, Term


def of_outcome(
    likelihood: Likelihood,
    lowered: Lowered,
    outcome: Outcome,
    measures: Collection[Measure],
    samples: int,
    growing: Collection[Expr],
    fitted: Mapping[Expr, Expr],
) -> Draft:
    """A parameter with a `growing` size is drawn from its prior where it is NaN, or past a `fitted` size."""
    draft, partial = Draft(), {}
    with building() as block:
        runner = Runner(likelihood, lowered)
        for symbol, variable in runner.parameters.items():
            shape = tuple(fitted.get(size, size) for size in variable.shape)
            given = draft.given[symbol.name] = Buffer(symbol.name, float, shape)
            if grows := any(size in growing for size in variable.shape):
                partial[symbol] = Array.new(symbol.type.as_real(), *variable.shape, fill=math.nan)
            for index in loops(shape):
                value = given[index]
                variable[index] = select(value.eq(value), value, 0.0) if grows else value
                if grows:
                    partial[symbol][index] = value
        terms = [site.term for site in outcome.sites + outcome.factors]
        for symbol in in_order(likelihood, _with_parents(likelihood, terms, partial)):
            Drawing(runner, symbol, partial[symbol]).run()
        Measuring(runner, outcome, measures, draft, samples).run()
    return replace(draft, block=tuple(block))


def of_prior(likelihood: Likelihood, lowered: Lowered) -> Draft:
    """Every parameter, transformed parameter and outcome. A draw that the model rejects is no draw."""
    program, draft = likelihood.program, Draft()
    for term in likelihood.others:
        hint = "give each parameter one distribution, as in 'sigma ~ exponential(1)'"
        raise CompileError("this term is not a distribution that can be drawn from", term.value.span, hint)
    with building() as block:
        runner = Runner(likelihood, lowered)
        for symbol in in_order(likelihood, likelihood.priors):
            Drawing(runner, symbol, None).run()
        run_block(program.transformed_parameters, scope := runner.scope())
        for output in lowered.outputs:
            result = draft.result(output.symbol.name, output.shape)
            for index in indices_of(value := scope.read(output.symbol)):
                result[index] = at(value, index)
        outcomes = likelihood.outcomes.values()
        for symbol in in_order(likelihood, {each.subject: each.sites + each.factors for each in outcomes}):
            for outcome in (each for each in outcomes if each.subject is symbol):
                draft.results[outcome.name] = _simulated(runner, outcome)
        if any(isinstance(node, typed.Message) and node.kind == "reject" for node in walk(program.model)):
            execute(likelihood.body, runner.scope())
    return replace(draft, block=tuple(block))


def _with_parents(
    likelihood: Likelihood, terms: list[Term], among: Collection[typed.Symbol]
) -> dict[typed.Symbol, list[Site]]:
    """The priors of those parameters that the terms need, and that their priors need in turn."""
    found: dict[typed.Symbol, list[Site]] = {}
    while more := likelihood.behind(terms).intersection(among) - found.keys():
        found |= {symbol: likelihood.priors[symbol] for symbol in among if symbol in more}
        terms = [site.term for sites in found.values() for site in sites]
    return found


def _simulated(runner: Runner, outcome: Outcome) -> Buffer:
    """Later statements, and later elements, see the draws in place of the data."""
    for site in outcome.sites:
        if site.is_tail:
            raise CompileError(f"'{outcome.name}' cannot be simulated: it is censored", site.call.span)
    data, own = runner.values[outcome.subject], Draft()
    variable = runner.values[outcome.subject] = Array.new(type_of(data), *shape_of(data))
    for index in indices_of(data):
        variable[index] = at(data, index)
    is_plain = all(site.is_plain for site in outcome.sites + outcome.factors)
    Measuring(runner, outcome, ["draw"], own, replaced=variable if is_plain else None).run()
    return own.results["draw"]
