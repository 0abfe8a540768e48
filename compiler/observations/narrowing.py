"""The declarations that some terms need, so that one outcome among many does not cost the whole program."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from ..checking import typed
from ..checking.traversal import Node, walk
from ..dependence import Contents
from ..types import INT
from .outcomes import Likelihood
from .terms import Term


class Narrowing:
    """It goes by the names in whole statements, so it also keeps a variable of which only a size is read."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._program = program = likelihood.program
        self._contents = Contents((*program.data, *program.parameters, *likelihood.body))
        self._priors = likelihood.priors
        self._always = _names(program.transformed_data)
        self._always |= {node.symbol for node in program.data if node.symbol.type == INT}

    def program(self, terms: Collection[Term]) -> typed.Program:
        """With data, transformed data and parameters, and no other block."""
        program, around, needed = self._program, self._contents.around, set[typed.Symbol]()
        more = self._always | _names(around((), (term.statement for term in terms)))
        while more:
            needed |= more
            # A new row or label may be drawn from its prior.
            priors = (site for symbol in more if symbol.type.rank for site in self._priors.get(symbol, ()))
            more = _names(around(more, (site.term.statement for site in priors))) - needed
        return replace(
            program,
            data=tuple(node for node in program.data if node.symbol in needed),
            parameters=tuple(node for node in program.parameters if node.symbol in needed),
            transformed_parameters=(),
            model=(),
            generated_quantities=(),
        )


def _names(roots: Iterable[Node]) -> set[typed.Symbol]:
    return {node.symbol for node in walk(roots) if isinstance(node, typed.Variable)}
