"""A variable that is filled with draws, of which later ones may depend on earlier ones."""

from collections.abc import Callable, Collection

from ..checking import typed
from ..ir import Expr, cell, minimum, require
from ..ir.values import Index
from ..library.arrays import Array, Value, at, indices_of
from ..lowering.scope import Scope
from ..types import INT
from .running import Runner
from .terms import Site

_NEVER = 2**53


class Series:
    """It is an error to draw an element that an earlier statement has read, since that saw another value."""

    def __init__(
        self,
        runner: Runner,
        symbol: typed.Symbol,
        variable: Array,
        undo: Callable[[Expr], Expr] = lambda x: x,
    ) -> None:
        """`undo` gives an element from a draw, if that is of a function of it."""
        self._runner, self._symbol, self._variable, self._undo = runner, symbol, variable, undo
        self._clock, self._first_read = (
            cell(0),
            Array.new(INT.array(len(variable.shape)), *variable.shape, fill=_NEVER),
        )
        self._site: Site | None = None  # The one being drawn, if it depends on other elements.

    def run(self, sites: Collection[Site], visit: Callable[[Site, Scope], None]) -> None:
        """Those that need no other element go first, wherever they are written."""
        runner, variable = self._runner, self._variable
        later = [site for site in sites if runner.likelihood.follows(site, self._symbol)]
        runner.run([site for site in sites if site not in later], visit)

        def timed(site: Site, scope: Scope) -> None:
            self._site = site
            self._tick()
            visit(site, scope)

        if later:
            runner.values[self._symbol] = Array(variable.type, variable.shape, self._read, cheap=True)
            runner.run(later, timed)
            runner.values[self._symbol], self._site = variable, None

    def put(self, drawn: Value, locate: Callable[..., Index]) -> None:
        for index in indices_of(drawn):
            place = locate(*index)
            if site := self._site:
                message = f"'{site.name}' cannot be drawn: an element is used before this gives it a value"
                require(self._first_read[place] >= self._clock[()], message, span=site.call.span)
            self._variable[place] = self._undo(at(drawn, index))
        if self._site:
            self._tick()

    def _tick(self) -> None:
        self._clock[()] = self._clock[()] + 1

    def _read(self, *index: Expr) -> Expr:
        self._first_read[index] = minimum(self._first_read[index], self._clock[()])
        return self._variable[index]
