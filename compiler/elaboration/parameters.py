"""A parameter's declaration, from its distribution."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce
from itertools import filterfalse

from bmod.grammar import ast
from bmod.grammar.errors import CompileError

from ..library import traits_of
from ..types import INT, MATRIX, REAL, VECTOR, Type
from . import supports
from .blocks import Quantity
from .discrete import linked
from .expressions import Scope
from .groups import for_each_label
from .operations import own_ranks
from .outline import ROW, as_tilde
from .supports import Limits
from .trees import mentions, names, subjects, walk
from .values import Axes, as_vector, declared_type


def parameter(scope: Scope, inlining: Scope, name: ast.Name, priors: Sequence[ast.Tilde]) -> Quantity:
    """Stan declares parameters before what is derived from them, so bounds come from `inlining`."""
    functions, outline = scope.operations.functions, scope.inputs.outline
    first = next((tilde for tilde in priors if tilde.type), priors[0] if priors else None)
    is_discrete = bool(first and supports.is_discrete(functions, first))
    if is_discrete and (chain := [each for each in priors if name.text in names(*each.arguments)]):
        raise linked(name.text, chain[0])
    columns: list[str] = []
    if name.text in outline.declared:
        node, element, inner = inlining.declared(outline.declared[name.text][1])
        if first and first.type:
            columns = label_columns(scope, first.outcome)
        if is_discrete and not element.is_int:
            assert first
            raise CompileError(
                f"'{first.family.text}' is for ints, but '{name.text}' is declared as {element}", name.span
            )
    else:
        assert first
        columns = label_columns(scope, first.outcome)
        if _is_in_loop(first, outline.steps):
            raise _needs_declaration(name)
        inner, columns = _shape(scope, first, columns)
        element = container(INT if is_discrete else REAL, len(inner))
        node = declared_type(name.span, element, inner)

    if first and not element.is_int and not node.bounds and node.base in ("vector", "matrix"):
        node = _structured(node, first)
    outer = tuple(scope.inputs.label_axis(column, name.span) for column in columns)
    type = container(element, len(outer))
    axes = (*outer, *inner)
    if element.rank:
        node = replace(node, dims=(*(axis.size for axis in outer), *node.dims))
    else:
        node = replace(declared_type(name.span, type, axes), bounds=node.bounds)
    return Quantity(name, _constrained(inlining, name, node, priors, axes), type, axes)


def container(element: Type, rank: int) -> Type:
    if element == REAL and rank in (1, 2):
        return VECTOR if rank == 1 else MATRIX
    return element.array(rank)


def label_columns(scope: Scope, place: ast.Expression) -> list[str]:
    """The columns that give a new variable its elements."""
    if not isinstance(place, ast.Indexed):
        return []
    columns = [column for index in place.indices if (column := scope.column(index))]
    if len(columns) < len(place.indices) or not isinstance(place.operand, ast.Name):
        raise _needs_declaration(mentions(place)[0])
    if len(set(columns)) < len(columns) or (
        len(columns) > 1 and not all(map(scope.inputs.is_column, columns))
    ):
        raise CompileError(f"a table needs different columns as its indices, and '{ROW}' is none", place.span)
    return columns


def _needs_declaration(name: ast.Name) -> CompileError:
    return CompileError(
        f"'{name.text}' is set element by element, so it needs a declaration",
        name.span,
        f"declare it first, as in 'vector[10] {name.text}', or index it by a column: '{name.text}[group]'",
    )


def _is_in_loop(tilde: ast.Tilde, steps: Sequence[ast.Statement]) -> bool:
    loops = [node for node in walk(*steps) if isinstance(node, ast.For | ast.ForEach | ast.While)]
    return any(node is tilde for node in walk(*loops))


def _shape(scope: Scope, tilde: ast.Tilde, columns: list[str]) -> tuple[Axes, list[str]]:
    """The axes of one draw, and the columns that have one draw for each label."""
    ranks = own_ranks(supports.densities(scope.operations.functions, tilde), len(tilde.arguments) + 1) or [0]
    if columns and not ranks[0]:
        return (), columns
    given = [*tilde.arguments, *supports.cuts(tilde).values()]
    values = [
        (scope.value(each), own) for each, own in zip(given, [*ranks[1:], *[0] * len(given)], strict=False)
    ]
    extra = max((value.axes[: max(value.rank - own, 0)] for value, own in values), key=len, default=())
    if not ranks[0]:
        return extra, []

    last = [value.axes[-1] for value, own in values if own and value.rank]
    if len(columns) == 1 and ranks[0] == 1:  # As in `p[colour] ~ dirichlet(1)`: one draw over the labels.
        axis = scope.inputs.label_axis(columns[0], tilde.span)
        if all(each in (axis, axis.rows) for each in last):
            return (axis,), []
    if not last:
        base = traits_of(tilde.family.text).structure or "vector"
        name = mentions(tilde.outcome)[0]
        raise CompileError(
            f"the arguments of '{tilde.family.text}' do not give the size of '{name.text}'",
            name.span,
            f"declare it, as in '{base}[3] {name.text} ~ ...'",
        )
    best = next((axis for axis in last if axis.name), last[0])
    return (*(() if columns else extra), *(best,) * ranks[0]), columns


def _structured(node: ast.Type, prior: ast.Tilde) -> ast.Type:
    base = traits_of(prior.family.text).structure
    if not base or ast.TYPES[base] != node.base or (node.sizes[1:] and node.sizes[0] != node.sizes[1]):
        return node
    return replace(node, base=base, sizes=node.sizes[:1])


def _constrained(
    scope: Scope, name: ast.Name, node: ast.Type, priors: Sequence[ast.Tilde], axes: Axes
) -> ast.Type:
    declared = {bound.name.text for bound in node.bounds}
    if node.base not in ("ordered", ast.TYPES[node.base]) or declared & {"offset", "multiplier"}:
        return node  # Stan allows no second constraint; the density rejects what is outside.
    remedy = "use a variable for each part, or declare both bounds: <lower=..., upper=...>"
    if not (found := shared_limits(scope, name.text, priors, declared, remedy)):
        return node
    if _leaves_out_elements(priors, axes):
        raise _unlike_parts(name.text, priors[0], remedy)
    if node.base == "ordered":
        return (
            replace(node, base="positive_ordered") if found == {"lower": ast.Number(name.span, "0")} else node
        )
    bounds = [*node.bounds]
    for side, end in found.items():
        bounds.append(ast.Bound(end.span, ast.Name(end.span, side), bound(scope, end, priors[0], node)))
    return replace(node, bounds=tuple(sorted(bounds, key=lambda each: each.name.text)))


def bound(scope: Scope, end: ast.Expression, prior: ast.Tilde, node: ast.Type) -> ast.Expression:
    value = scope.value(end)
    indices = prior.outcome.indices if isinstance(prior.outcome, ast.Indexed) else ()
    if len(indices) == 1 and (column := scope.column(indices[0])) and scope.inputs.is_column(column):
        value = for_each_label(scope.inputs, value, {column: None}, prior.outcome.span.text)
    if node.base == "int":
        return scope.integer(end, "a limit of a discrete unknown").code
    if value.rank and (node.dims or len(node.sizes) != value.rank):
        hint = f"declare the bounds of '{mentions(prior.outcome)[0].text}'"
        raise CompileError("this limit varies in a way that a declaration cannot follow", end.span, hint)
    return as_vector(scope.operations.whole(value)).code


def shared_limits(
    scope: Scope, name: str, priors: Sequence[ast.Tilde], declared: Collection[str], remedy: str
) -> Limits:
    """Each distribution of the whole narrows them. Those of its parts, or in branches, must agree.

    Only the sides that are not `declared` have any.
    """
    outline = scope.inputs.outline

    def last_length(node: ast.Expression) -> int | None:
        axes = scope.value(node).axes if all(map(outline.is_defined, names(node) - {ROW})) else ()
        return axes[-1].length if axes else None

    def limits(tilde: ast.Tilde) -> Limits:
        own = supports.limits(scope.operations.functions, tilde, last_length)
        return {side: end for side, end in own.items() if side not in declared}

    def is_of_whole(tilde: ast.Tilde) -> bool:
        indices = tilde.outcome.indices if isinstance(tilde.outcome, ast.Indexed) else ()
        return any(tilde is step for step in outline.steps) and all(map(scope.column, indices))

    wholes, parts = [*filter(is_of_whole, priors)], [*filterfalse(is_of_whole, priors)]
    found: Limits = reduce(supports.narrowed, map(limits, wholes), {})
    if not parts:
        return found
    shared = supports.narrowed(found, limits(parts[0]))
    added = [t for t in map(as_tilde, walk(*outline.steps)) if t and name in subjects(t)]
    for tilde in (*parts, *added):
        is_global = all(outline.is_defined(each.text) for each in mentions(*limits(tilde).values()))
        if not is_global or supports.narrowed(found, limits(tilde)) != shared or (wholes and shared != found):
            raise _unlike_parts(name, tilde, remedy)
    return shared


def _unlike_parts(name: str, tilde: ast.Tilde, remedy: str) -> CompileError:
    return CompileError(f"the parts of '{name}' do not all have the same support", tilde.span, remedy)


def _leaves_out_elements(priors: Sequence[ast.Tilde], axes: Axes) -> bool:
    """Whether the priors name single elements, and too few."""
    places = [tilde.outcome.indices if isinstance(tilde.outcome, ast.Indexed) else () for tilde in priors]
    if not all(places) or not all(isinstance(i, ast.Number | ast.Label) for place in places for i in place):
        return False
    return len(set(places)) < math.prod(axis.length or 0 for axis in axes[: min(map(len, places))])
