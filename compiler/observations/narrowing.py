"""The declarations that some terms need, so that one outcome among many does not cost the whole program."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from ..checking import typed
from ..checking.traversal import Node, walk
from ..dependence import written
from ..ir.analysis import reachable
from ..types import INT
from .outcomes import Likelihood
from .terms import Term


class Narrowing:
    """It goes by the names in whole statements, so it also keeps a variable of which only a size is read."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._program = program = likelihood.program
        self._beside: dict[int, set[typed.Symbol]] = {}  # By statement: the names in the outermost around it.
        self._sources = defaultdict[typed.Symbol, set[typed.Symbol]](set)
        for statement in (*program.data, *program.parameters, *likelihood.body):
            names = _names([statement])
            for node in walk([statement]):
                self._beside[id(node)] = names
                if symbol := written(node):
                    self._sources[symbol] |= names
        for symbol, sites in likelihood.priors.items():
            for site in sites if symbol.type.rank else ():  # A new row or label may be drawn from it.
                self._sources[symbol] |= self._beside[id(site.term.statement)]
        self._always = _names(program.transformed_data)
        self._always |= {node.symbol for node in program.data if node.symbol.type == INT}

    def program(self, terms: Collection[Term]) -> typed.Program:
        """With data, transformed data and parameters, and no other block."""
        roots = self._always.union(*(self._beside[id(term.statement)] for term in terms))
        needed, program = reachable(self._sources, roots), self._program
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
