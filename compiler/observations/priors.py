"""Code that draws variables from their own distributions, each after those that it depends on."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter

from bmod.grammar.errors import CompileError

from ..checking import typed
from ..checking.traversal import walk
from ..dependence import written
from ..ir import Const, Expr, Scalar, check, draw, loop, when
from ..ir.analysis import reachable
from ..ir.builder import Site as Place
from ..ir.builder import at_site
from ..ir.values import TRUE, Index
from ..library.arrays import Array, at, indices_of, product, shape_of, vector
from ..library.distributions.categorical import dirichlet_rng
from ..library.sorting import sort
from ..lowering import expressions
from ..lowering.constraints import Constraint
from ..lowering.scope import Scope
from ..types import INT
from .laws import Case
from .outcomes import Likelihood
from .running import Runner
from .series import Series
from .terms import Site, bare, source_of

Ends = Callable[[Index], tuple[Scalar, Scalar]]


def in_order(likelihood: Likelihood, sites: Mapping[typed.Symbol, list[Site]]) -> list[typed.Symbol]:
    """The variables, each after those of them that its distribution depends on."""
    parents = {}
    for symbol, own in sites.items():
        behind = likelihood.behind(site.term for site in own) | likelihood.dependence.behind([symbol])
        parents[symbol] = [other for other in sites if other in behind and other is not symbol]
        for site in own:
            _refuse_feedback(likelihood, site)
        if symbol.origin == "transformed data":
            _refuse_use_of_sources(likelihood, symbol, sites)
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        first, *rest = circle = error.args[1][::-1]
        names = ", which depends on ".join(f"'{each.name}'" for each in rest)
        span = next(site.call.span for each in circle for site in sites[each])
        raise CompileError(f"'{first.name}' cannot be drawn: it depends on {names}", span) from None


def _refuse_feedback(likelihood: Likelihood, site: Site) -> None:
    """An element may depend on earlier ones, but not by way of a variable that is computed beforehand.

    A statistic, such as the outcome's standard deviation, counts as a constant.
    """
    statistics, behind = likelihood.statistics(site.subject), likelihood.dependence.behind
    between = {
        symbol
        for symbol in behind(likelihood.inputs(site.term), statistics) - {site.subject}
        if symbol.type.rank and site.subject in behind([symbol], statistics)
    }
    for statement in likelihood.program.transformed_data + likelihood.body if between else ():
        nodes = list(walk([statement]))
        for node in () if any(node is site.term.statement for node in nodes) else nodes:
            is_set = not isinstance(node, typed.Declaration) or node.value is not None
            if is_set and (symbol := written(node)) and symbol in between:
                message = f"'{site.name}' cannot be drawn: it depends on itself through '{symbol.name}'"
                raise CompileError(
                    message, site.call.span, "compute that in the loop that has this statement"
                )


def _refuse_use_of_sources(
    likelihood: Likelihood, subject: typed.Symbol, sites: Mapping[typed.Symbol, list[Site]]
) -> None:
    """After `log_y = log(y)`, a draw of `log_y` would leave `y` as the data has it."""
    dependence, made_from = likelihood.dependence, defaultdict[typed.Symbol, set[typed.Symbol]](set)
    for node in walk(likelihood.program.transformed_data):
        value = node.value if isinstance(node, typed.Assignment | typed.Declaration) else None
        if value and (symbol := written(node)) and (source := source_of(value)):
            made_from[symbol].add(source)

    def needs(site: Site, source: typed.Symbol) -> bool:
        fixed = {subject, *likelihood.statistics(source)}
        # A condition on the source of its own outcome only selects rows.
        used = dependence.mentions(site.arguments) if site.subject is subject else likelihood.shaping(site)
        return source in dependence.behind(used, fixed)

    for source in reachable(made_from, [subject]) - sites.keys():
        if any(needs(site, source) for site in sites[subject]):
            continue  # A predictor, as the baseline of a change is.
        if site := next((site for own in sites.values() for site in own if needs(site, source)), None):
            drawn = sites[subject][0].name
            message = f"'{site.name}' cannot be drawn: it needs '{source.name}', but '{drawn}' is drawn"
            raise CompileError(
                message, site.call.span, "give that outcome a name, and use only the name here"
            )


class Drawing:
    """Fills in a parameter from its prior: where `given` is NaN, or without that everywhere."""

    def __init__(self, runner: Runner, symbol: typed.Symbol, given: Array | None) -> None:
        self._runner, self._given, likelihood = runner, given, runner.likelihood
        self._node = next(node for node in likelihood.program.parameters if node.symbol is symbol)
        self._sites, self._variable = likelihood.priors[symbol], runner.parameters[symbol]

    def run(self) -> None:
        node, variable = self._node, self._variable
        if Const(0) in variable.shape:
            return
        with at_site(Place(node.span)):
            if self._sites:
                self._draw_by_sites()
            else:
                self._draw_flat()
            for outer, part in variable.parts(1) if self._is_sorted() else ():
                ordered = sort(part.copy())
                for k in loop(part.size):
                    variable[*outer, k] = ordered[k]
            if not self._given or node.structure:
                scope = self._runner.scope()
                Constraint(node, variable.shape).validate(scope.read(node.symbol), scope)

    def _is_unknown(self, index: Index) -> Expr:
        return ~(value := self._given[index]).eq(value) if self._given else TRUE

    def _draw_by_sites(self) -> None:
        variable = self._variable
        series = Series(self._runner, self._node.symbol, variable)
        counts = Array.new(INT.array(len(variable.shape)), *variable.shape, fill=0)

        def fill(case: Case, ends: Ends | None) -> None:
            def allowed(value: Expr, index: Index) -> Expr:
                lower, upper = ends(case.locate(*index)) if ends else (-math.inf, math.inf)
                return (value >= lower) & (value <= upper)

            series.put(drawn := case.draw(allowed if ends else None), case.locate)
            for index in indices_of(drawn):
                counts.add(1, *case.locate(*index))

        def visit(site: Site, scope: Scope) -> None:
            ends = self._ends(scope) if self._may_redraw(site) else None
            for case in self._runner.law(site).cases(scope):
                shape = shape_of(case.outcome)
                with when(product(shape) > 0), when(self._is_unknown(case.locate(*(Const(0),) * len(shape)))):
                    fill(case, ends)

        (self._runner if self._given else series).run(self._sites, visit)
        message = f"an element of '{self._node.symbol.name}' has {{}} priors; to be drawn it needs just one"
        for index in variable.indices():
            check(~self._is_unknown(index) | counts[index].eq(1), message, counts[index])

    def _draw_flat(self) -> None:
        node, variable, name = self._node, self._variable, self._node.symbol.name
        is_box = {*node.bounds} == {"lower", "upper"} and not self._varies(*node.bounds.values())
        if node.structure == "simplex" and not self._given:
            for outer, part in variable.parts(1):
                drawn = dirichlet_rng(vector(part.size, lambda _: 1.0, cheap=True))
                for k in loop(part.size):
                    variable[*outer, k] = drawn[k]
        elif is_box and (ends := self._ends(self._runner.scope())):
            for index in variable.indices():
                lower, upper = ends(index)
                with when(self._is_unknown(index)):
                    variable[index] = lower + (upper - lower) * draw("standard_uniform")
        else:
            hint = f"give it one, as in '{name} ~ normal(0, 1)'"
            raise CompileError(f"'{name}' has no prior to be drawn from", node.span, hint)

    def _ends(self, scope: Scope) -> Ends | None:
        nodes = {end: node for end, node in self._node.bounds.items() if end in ("lower", "upper")}
        values = {end: expressions.evaluate(node, scope) for end, node in nodes.items()}
        if self._node.structure == "positive_ordered":
            values["lower"] = Const(0.0)

        def ends(index: Index) -> tuple[Scalar, Scalar]:
            own = {
                end: at(value, index[len(index) - len(shape_of(value)) :]) for end, value in values.items()
            }
            return own.get("lower", -math.inf), own.get("upper", math.inf)

        return ends if values else None

    def _may_redraw(self, site: Site) -> bool:
        """Whether an element out of bounds may be drawn again by itself. If not, the whole draw must be.

        The density lacks the normaliser of such bounds, and so weighs the parents by the mass within.
        """
        bounds, arguments = self._node.bounds.values(), site.call.arguments[1:]
        if self._given or site.truncation or not self._varies(*arguments, *bounds):
            return True
        # A bound at the centre leaves half, wherever that is.
        return self._runner.law(site).traits.is_symmetric and [*map(bare, bounds)] == [bare(arguments[-2])]

    def _is_sorted(self) -> bool:
        """Independent draws of one law, sorted, are draws of that law on an ordered vector."""
        if self._node.structure not in ("ordered", "positive_ordered") or len(self._sites) != 1:
            return False
        (site,) = self._sites
        return isinstance(site.place, typed.Variable) and not any(
            x.type.rank for x in site.call.arguments[1:]
        )

    def _varies(self, *nodes: typed.Expression) -> bool:
        dependence = self._runner.likelihood.dependence
        return bool(dependence.parameters_behind(dependence.mentions(nodes)))
