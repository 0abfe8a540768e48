"""Finds the parameters whose prior has a location or a scale that depends on other parameters.

A parameter never helps to set its own prior, even through others. So, with parents before children, each
can be shifted and stretched by what its prior is, and the whole is a bijection.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from ..checking import typed
from ..checking.traversal import called_name, operands, walk
from ..dependence import Dependence, indices, unwrapped, variable_of
from ..ir import Expr, Scalar, select, tanh

# For a standard outcome z and any degrees of freedom: the log density's slope, and the mean of its square.
Standard = Callable[..., tuple[Expr, Scalar]]

_FAMILIES: dict[str, Standard] = {
    "normal_lpdf": lambda z: (-z, 1.0),
    "lognormal_lpdf": lambda z: (-z, 1.0),  # Of the unconstrained value, with its Jacobian.
    "student_t_lpdf": lambda z, nu: (-(nu + 1) * z / (nu + z * z), (nu + 1) / (nu + 3)),
    "cauchy_lpdf": lambda z: (-2 * z / (1 + z * z), 1 / 2),
    "logistic_lpdf": lambda z: (-tanh(0.5 * z), 1 / 3),
    "double_exponential_lpdf": lambda z: (select(z < 0, 1.0, -1.0), 1.0),
}


@dataclass(frozen=True, eq=False)
class Prior:
    statement: typed.Statement
    standard: Standard
    outcome: typed.Expression  # Some elements of a parameter; one without brackets in the order of storage.
    arguments: tuple[typed.Expression, ...]  # The location and the scale come last.
    needs: set[typed.Symbol]  # The variables that must be computed first.


@dataclass(frozen=True)
class Layer:
    symbol: typed.Symbol
    priors: tuple[Prior, ...]


def find_layers(program: typed.Program) -> list[Layer]:
    """Parents come before their children. Of the priors that form a cycle, the last is left out."""
    declarations = {node.symbol: node for node in program.parameters}
    if not (candidates := [each for each in _densities(program.model) if _may_serve(each[1], declarations)]):
        return []
    dependence = Dependence(program)
    priors: dict[typed.Symbol, list[Prior]] = {}
    parents: dict[typed.Symbol, set[typed.Symbol]] = {}
    for statement, density in candidates:
        outcome, arguments = unwrapped(density.arguments[0]), density.arguments[1:]
        symbol = variable_of(outcome)
        assert symbol
        choosers = dependence.guards[id(statement)] | dependence.mentions(indices(outcome))
        setters = dependence.mentions(arguments)
        needs = dependence.behind(setters | choosers)
        wider = {**parents, symbol: parents.get(symbol, set()) | (needs & declarations.keys())}
        is_hierarchy = dependence.parameters_behind(dependence.mentions(arguments[-2:]))
        # A prior that parameters switch on and off would make the change of variables jump.
        if is_hierarchy and not dependence.parameters_behind(choosers) and _is_acyclic(wider):
            standard, parents = _FAMILIES[called_name(density)], wider
            priors.setdefault(symbol, []).append(Prior(statement, standard, outcome, arguments, needs))
    places = {symbol: place for place, symbol in enumerate(declarations)}
    ordered = {symbol: sorted(own, key=places.__getitem__) for symbol, own in parents.items()}
    order = TopologicalSorter(ordered).static_order()
    return [Layer(symbol, tuple(priors[symbol])) for symbol in order if symbol in priors]


def _densities(model: tuple[typed.Statement, ...]) -> Iterator[tuple[typed.Statement, typed.LibraryCall]]:
    for node in walk(model):
        if isinstance(node, typed.Tilde | typed.Increment):
            for term in _terms(node):
                if isinstance(term, typed.LibraryCall) and called_name(term) in _FAMILIES:
                    yield node, term


def _may_serve(density: typed.LibraryCall, declarations: dict[typed.Symbol, typed.Declaration]) -> bool:
    """Whether it gives elements of a parameter a density each, of which not all is constant."""
    outcome, *arguments = density.arguments
    symbol = variable_of(unwrapped(outcome))
    return (
        symbol in declarations
        and not declarations[symbol].symbol.is_interleaved  # A layer's coordinates must be one range.
        and _is_free(declarations[symbol], called_name(density))
        and outcome.type.rank >= max(each.type.rank for each in arguments)
        and any(isinstance(node, typed.Variable) for node in walk(arguments))
    )


def _terms(node: typed.Tilde | typed.Increment) -> Iterator[typed.Expression]:
    if isinstance(node, typed.Tilde):
        pending: list[typed.Expression] = [node.density] * (node.truncation is None)
    else:
        pending = [node.value] * (not node.jacobian)
    while pending:
        if called_name(term := pending.pop()) in ("add", "subtract"):
            pending += operands(term)[: 2 if called_name(term) == "add" else 1]
        else:
            yield term


def _is_free(node: typed.Declaration, family: str) -> bool:
    """Whether the prior is on the whole line, as a density of the unconstrained value."""
    if node.structure or family != "lognormal_lpdf":
        return not (node.structure or node.bounds)
    lower = node.bounds.get("lower")
    lower = lower.operand if isinstance(lower, typed.Promotion) else lower
    return len(node.bounds) == 1 and isinstance(lower, typed.Number) and lower.value == 0


def _is_acyclic(parents: dict[typed.Symbol, set[typed.Symbol]]) -> bool:
    try:
        TopologicalSorter(parents).prepare()
    except CycleError:
        return False
    return True
