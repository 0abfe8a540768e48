"""Runs parts of a model on values that are given, with other code in place of some of its terms."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from ..checking import typed
from ..dependence import Body, calling, indices, sliced
from ..ir import cell
from ..library.arrays import Array, Value
from ..lowering import Lowered
from ..lowering.scope import Scope
from ..lowering.statements import execute
from .laws import Law
from .outcomes import Likelihood
from .terms import Site, Term

Visit = Callable[[Scope], None]


class Runner:
    """Every parameter starts as an array of NaN, for the caller to fill."""

    def __init__(self, likelihood: Likelihood, lowered: Lowered) -> None:
        self.likelihood = likelihood
        self.values: dict[typed.Symbol, Value] = dict(lowered.data)
        for output in lowered.outputs:
            if (symbol := output.symbol).origin == "parameters":
                self.values[symbol] = Array.new(symbol.type, *output.shape, fill=math.nan, name=symbol.name)

    def scope(self) -> Scope:
        return Scope(dict(self.values), ignored := cell(0.0), ignored)

    def law(self, site: Site) -> Law:
        return Law(site, self.likelihood.program.functions)

    def settings(self, site: Site) -> set[typed.Symbol]:
        """The variables that decide a site's distribution, and whether it applies."""
        dependence, truncation = self.likelihood.dependence, site.truncation
        ends = filter(None, (truncation.lower, truncation.upper)) if truncation else ()
        own = dependence.mentions([*site.call.arguments[1:], *indices(site.place), *ends])
        return own | dependence.guards[id(site.term.statement)]

    def run(self, visits: Mapping[Term, Visit], sites: Iterable[Site], body: Body | None = None) -> None:
        """As much of the model as the `sites` and the terms need, with a visit in place of each term."""
        likelihood, scope = self.likelihood, self.scope()
        wanted = set[typed.Symbol]().union(*map(likelihood.inputs, visits), *map(self.settings, sites))

        def instead(node: typed.Statement) -> Body:
            own = (visit for term, visit in visits.items() if term.statement is node)
            return tuple(calling(partial(visit, scope), node) for visit in own)

        execute(sliced(body or likelihood.body, likelihood.dependence.behind(wanted), instead), scope)
