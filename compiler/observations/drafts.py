"""The code for one draw of a fit: what the model then says of an outcome."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

from bmod.grammar.errors import CompileError

from ..checking import typed
from ..checking.traversal import called_name, operands
from ..ir import Buffer, Expr, loops, select
from ..ir.builder import building
from ..library.arrays import Array
from ..lowering import Lowered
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
    others: Collection[Outcome] = (),
) -> Draft:
    """A parameter with a `growing` size is drawn from its prior where it is NaN, or past a `fitted` size.

    Each of the `others` is drawn too, from the same parameters, as the result "draw of NAME".
    """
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
        terms = [site.term for each in (outcome, *others) for site in each.all_sites]
        for symbol in in_order(likelihood, _with_parents(likelihood, terms, partial)):
            _refuse_other_terms(likelihood, symbol)
            Drawing(runner, symbol, partial[symbol]).run()
        Measuring(runner, outcome, measures, draft, samples).run()
        for other in others:
            Measuring(runner, other, ["draw"], own := Draft()).run()
            draft.results[f"draw of {other.name}"] = own.results["draw"]
    return replace(draft, block=tuple(block))


def _refuse_other_terms(likelihood: Likelihood, symbol: typed.Symbol) -> None:
    """A draw from the prior would ignore them. A soft constraint on the sum holds of the fit's elements."""
    for term in likelihood.others:
        outcome = operands(term.value)[0] if called_name(term.value).endswith("pdf") else term.value
        if symbol in likelihood.behind([term]) and (
            outcome is term.value or called_name(outcome) not in ("sum", "mean")
        ):
            message = f"new elements of '{symbol.name}' cannot be drawn: this term changes their distribution"
            raise CompileError(message, term.value.span, f"say all of it in one '{symbol.name} ~ ...'")


def _with_parents(
    likelihood: Likelihood, terms: list[Term], among: Collection[typed.Symbol]
) -> dict[typed.Symbol, list[Site]]:
    """The priors of those parameters that the terms need, and that their priors need in turn."""
    found: dict[typed.Symbol, list[Site]] = {}
    while more := likelihood.behind(terms).intersection(among) - found.keys():
        found |= {symbol: likelihood.priors[symbol] for symbol in among if symbol in more}
        terms = [site.term for sites in found.values() for site in sites]
    return found
