"""Runs parts of a model on values that are given, with other code in place of some of its terms."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial

from ..checking import typed
from ..dependence import Body, calling, rewritten, sliced
from ..ir import cell
from ..library.arrays import Array, Value
from ..lowering import Lowered
from ..lowering.scope import Scope
from ..lowering.statements import execute
from .laws import Law
from .outcomes import Likelihood
from .terms import Site, Term

Visits = Mapping[Term, Callable[[], None]]


class Runner:
    """Every parameter is a variable in `values`, for the caller to fill."""

    def __init__(self, likelihood: Likelihood, lowered: Lowered) -> None:
        self.likelihood = likelihood
        self.parameters = {
            each.symbol: Array.new(each.symbol.type, *each.shape, fill=0, name=each.symbol.name)
            for each in lowered.outputs
            if each.symbol.origin == "parameters"
        }
        self.values: dict[typed.Symbol, Value] = {**lowered.data, **self.parameters}

    def scope(self) -> Scope:
        return Scope(dict(self.values), ignored := cell(0.0), ignored)

    def law(self, site: Site) -> Law:
        return Law(site, self.likelihood.program.functions)

    def run(self, sites: Collection[Site], visit: Callable[[Site, Scope], None], body: Body = ()) -> None:
        """As much of the model as the sites need, with a visit in place of the term of each."""
        scope = self.scope()
        visits = {site.term: partial(visit, site, scope) for site in sites}
        execute(self.sliced(body or self.likelihood.body_for(visits), visits), scope)

    def sliced(self, body: Body, visits: Visits) -> Body:
        def instead(node: typed.Statement) -> Body:
            return tuple(calling(visit, node) for term, visit in visits.items() if term.statement is node)

        return sliced(body, self.likelihood.behind(visits), instead)

    def run_loop(self, loop: typed.For, terms: Collection[Term], visit: Callable[[Scope], None]) -> None:
        """The same, with one visit in place of the whole body of the loop that has the terms."""
        scope = self.scope()

        def emptied(node: typed.Statement) -> Body:
            is_it = isinstance(node, typed.For) and node.symbol is loop.symbol
            return (replace(loop, body=(calling(partial(visit, scope), loop),)) if is_it else node,)

        body = self.sliced(self.likelihood.body_for(terms), dict.fromkeys(terms, lambda: None))
        execute(rewritten(body, emptied), scope)
