"""Code that draws variables from their own distributions, each after those that it depends on."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

from bmod.grammar.errors import CompileError

from ..checking import typed
from ..checking.traversal import walk
from ..dependence import written
from ..ir import Const, Expr, check, draw, loop, when
from ..ir.builder import Site as Place
from ..ir.builder import at_site
from ..ir.values import TRUE, Index
from ..library.arrays import Array, at, indices_of, shape_of, vector
from ..library.distributions.categorical import dirichlet_rng
from ..library.sorting import sort
from ..lowering import expressions
from ..lowering.constraints import Constraint
from ..lowering.scope import Scope
from ..types import INT
from .laws import Case
from .running import Runner
from .terms import Site, bare

_SYMMETRIC = {"normal", "student_t", "cauchy", "logistic", "double_exponential"}


def in_order(runner: Runner, sites: dict[typed.Symbol, list[Site]]) -> Iterator[typed.Symbol]:
    """The variables, each after those of them that its distribution depends on."""
    dependence = runner.likelihood.dependence
    parents = {}
    for symbol, own in sites.items():
        behind = dependence.behind({symbol}.union(*(runner.settings(site) for site in own)))
        parents[symbol] = [other for other in sites if other in behind and other is not symbol]
        for site in own:
            _refuse_feedback(runner, site)
    try:
        yield from TopologicalSorter(parents).static_order()
    except CycleError as error:
        circle = error.args[1]
        names = ", which depends on ".join(f"'{each.name}'" for each in circle[:0:-1][1:] + circle[-1:])
        site = next(site for each in circle for site in sites[each])
        raise CompileError(
            f"'{circle[-1].name}' cannot be drawn: it depends on {names}", site.call.span
        ) from None


def _refuse_feedback(runner: Runner, site: Site) -> None:
    """An element may depend on earlier ones, but not by way of a variable that is computed beforehand."""
    program, dependence = runner.likelihood.program, runner.likelihood.dependence
    between = {
        symbol
        for symbol in dependence.behind(runner.settings(site))
        if symbol is not site.subject and site.subject in dependence.behind([symbol])
        if symbol.type.rank or symbol.origin != "transformed data"  # Such a scalar is a fixed statistic.
    }
    for statement in program.transformed_data + runner.likelihood.body:
        nodes = list(walk([statement]))
        if any(node is site.term.statement for node in nodes):
            continue
        for node in nodes:
            is_set = not isinstance(node, typed.Declaration) or node.value is not None
            if (symbol := written(node)) in between and symbol and is_set and symbol.type.rank:
                message = f"'{site.name}' cannot be drawn: it depends on itself through '{symbol.name}'"
                raise CompileError(
                    message, site.call.span, "compute that in the loop that has this statement"
                )


class Drawing:
    """Fills in a parameter from its prior: all of it, or only the elements that are NaN."""

    def __init__(self, runner: Runner, node: typed.Declaration, is_whole: bool) -> None:
        self._runner, self._node, self._is_whole = runner, node, is_whole
        self._sites = runner.likelihood.priors[node.symbol]
        variable = runner.values[node.symbol]
        assert isinstance(variable, Array)
        self._variable = variable

    def run(self) -> None:
        node, variable = self._node, self._variable
        if Const(0) in variable.shape:
            return
        before = variable.copy()
        counts = Array.new(INT.array(len(variable.shape)), *variable.shape, fill=0)

        def is_unknown(index: Index) -> Expr:
            return TRUE if self._is_whole else before[index].ne(before[index])

        def visit(site: Site, scope: Scope) -> None:
            for case in self._runner.law(site).cases(scope):
                shape = shape_of(case.outcome)
                with when(case.outcome.size > 0) if isinstance(case.outcome, Array) else nullcontext():
                    with when(is_unknown(case.locate(*(Const(0),) * len(shape)))):
                        drawn = case.draw(self._limits(scope, case) if self._may_redraw(site) else None)
                        for index in indices_of(drawn):
                            variable[case.locate(*index)] = at(drawn, index)
                            counts.add(1, *case.locate(*index))

        self._runner.run({site.term: partial(visit, site) for site in self._sites}, self._sites)
        scope = self._runner.scope()
        with at_site(Place(node.span)):
            if not self._sites:
                self._draw_flat(scope, is_unknown)
            for index in variable.indices() if self._sites else ():
                message = f"an element of '{node.symbol.name}' has {{}} priors; to be drawn it needs just one"
                check(~is_unknown(index) | counts[index].eq(1), message, counts[index])
            if self._is_sorted():
                for outer, part in variable.parts(1):
                    ordered = sort(part.copy())
                    for k in loop(part.size):
                        variable[*outer, k] = ordered[k]
            if self._is_whole or node.structure:
                Constraint(node, variable.shape).validate(scope.read(node.symbol), scope)

    def _limits(self, scope: Scope, case: Case) -> Callable[[Expr, Index], Expr] | None:
        ends = self._ends(scope)
        if not ends and self._node.structure != "positive_ordered":
            return None

        def allowed(value: Expr, index: Index) -> Expr:
            lower, upper = self._ends_at(ends, case.locate(*index))
            return (value >= lower) & (value <= upper)

        return allowed

    def _ends(self, scope: Scope) -> dict[str, Any]:
        bounds = self._node.bounds
        return {end: expressions.evaluate(bounds[end], scope) for end in ("lower", "upper") if end in bounds}

    def _ends_at(self, ends: dict[str, Any], index: Index) -> tuple[Any, Any]:
        own = {end: at(value, index[len(index) - len(shape_of(value)) :]) for end, value in ends.items()}
        least = 0.0 if self._node.structure == "positive_ordered" else -math.inf
        return own.get("lower", least), own.get("upper", math.inf)

    def _may_redraw(self, site: Site) -> bool:
        """Whether an element out of bounds may be drawn again by itself. If not, the whole draw must be.

        The density lacks the normaliser of such bounds, and so weighs the parents by the mass within.
        """
        if not self._is_whole or site.truncation:
            return True
        if not self._varies(*site.call.arguments[1:], *self._node.bounds.values()):
            return True
        # A bound at the centre leaves half, wherever that is.
        bounds = [bare(each) for each in self._node.bounds.values()]
        return site.family in _SYMMETRIC and bounds == [bare(site.call.arguments[-2])]

    def _is_sorted(self) -> bool:
        """Independent draws of one law, sorted, are draws of that law on an ordered vector."""
        is_one_law = len(self._sites) == 1 and all(
            isinstance(site.place, typed.Variable)
            and not any(each.type.rank for each in site.call.arguments[1:])
            for site in self._sites
        )
        return self._node.structure in ("ordered", "positive_ordered") and is_one_law

    def _draw_flat(self, scope: Scope, is_unknown: Callable[[Index], Expr]) -> None:
        node, variable = self._node, self._variable
        if node.structure == "simplex" and self._is_whole:
            for outer, part in variable.parts(1):
                drawn = dirichlet_rng(vector(part.size, lambda _: 1.0, cheap=True))
                for k in loop(part.size):
                    variable[*outer, k] = drawn[k]
        elif len(ends := self._ends(scope)) == 2 and not self._varies(*node.bounds.values()):
            for index in variable.indices():
                lower, upper = self._ends_at(ends, index)
                with when(is_unknown(index)):
                    variable[index] = lower + (upper - lower) * draw("standard_uniform")
        else:
            name = node.symbol.name
            hint = f"give it one, as in '{name} ~ normal(0, 1)'"
            raise CompileError(f"'{name}' has no prior to be drawn from", node.span, hint)

    def _varies(self, *nodes: typed.Expression) -> bool:
        dependence = self._runner.likelihood.dependence
        return bool(dependence.parameters_behind(dependence.mentions(nodes)))
