"""Variables' declarations: their types, sizes and constraints."""

from collections.abc import Iterator
from typing import NamedTuple, cast

from bmod.grammar import ast

from ..types import INT, REAL, Type
from . import compounds, messages, names, typed
from .assignments import assigned, assignment
from .context import Context
from .expressions import check_as, check_expression
from .limits import within_limit
from .overloading import promote
from .traversal import called_name, walk

_SQUARE = ("cholesky_factor_corr", "corr_matrix", "cov_matrix")
_PARAMETER_BLOCKS = ("parameters", "transformed parameters")


class _Leaf(NamedTuple):
    sizes: tuple[typed.Expression, ...]
    structure: str | None
    bounds: dict[str, typed.Expression]


def value_type(node: ast.Type) -> Type:
    if node.base == "void":
        raise messages.void_variable(node)
    base = "tuple" if node.members else ast.TYPES[node.base]
    return within_limit(Type(base, len(node.dims), tuple(map(value_type, node.members))), node.span)


def check_declaration(node: ast.Declaration, context: Context, top_level: bool) -> list[typed.Statement]:
    """A declaration for each leaf of each name. `top_level` variables are the block's; others are local."""
    type, origin = value_type(node.type), cast(typed.Origin, context.block) if top_level else "local"
    statements: list[typed.Statement] = []
    leaves = list(_leaves(node.type, context, top_level, statements))
    for variable in node.variables:
        symbol = context.declare(variable.name, type, origin)
        compounds.split(symbol)
        if origin in _PARAMETER_BLOCKS and (ints := [each for each in symbol.leaves if each.type.is_int]):
            raise messages.int_parameter(ints[0])
        place, value = compounds.variable(symbol, variable.name.span), None
        if variable.value:
            if context.block in ("data", "parameters"):
                raise messages.value_not_allowed(variable, context.block)
            value = assigned(check_expression(variable.value, context), place, symbol.name)
        statements += [
            typed.Declaration(node.span, each, *leaf, None if symbol.parts else value)
            for each, leaf in zip(symbol.leaves, leaves, strict=True)
        ]
        if symbol.parts and value:
            statements.append(assignment(node.span, [place], value, []))
    return statements


def _leaves(
    node: ast.Type, context: Context, top_level: bool, before: list[typed.Statement]
) -> Iterator[_Leaf]:
    type = value_type(node)
    structure = node.base if node.base != type.base else None
    if not top_level and (structure or node.bounds):
        raise messages.constrained_local(node, type)
    sizes = _sizes(node, context)
    if top_level:
        _require_fixed(sizes)
    elif type.is_compound:
        sizes = tuple(compounds.once(size, before) for size in sizes)
    for member in node.members:
        for leaf in _leaves(member, context, top_level, before):
            yield leaf._replace(sizes=sizes + leaf.sizes)
    if not node.members:
        yield from [_Leaf(sizes, structure, _bounds(node, type, context))] * len(type.leaves)


def _sizes(node: ast.Type, context: Context) -> tuple[typed.Expression, ...]:
    axes = value_type(node).rank - len(node.dims)
    counts = (1, 2) if node.base == "cholesky_factor_cov" else (1,) if node.base in _SQUARE else (axes,)
    if len(node.sizes) not in counts:
        raise messages.wrong_size_count(node, counts)
    written = [size for size in (*node.dims, *node.sizes) if size]
    if len(written) < len(node.dims) + len(node.sizes):
        raise messages.missing_size(node)
    sizes = tuple(check_as(INT, "a size", size, context) for size in written)
    return sizes + sizes[-1:] * (axes - len(node.sizes))


def _require_fixed(sizes: tuple[typed.Expression, ...]) -> None:
    for node in walk(sizes):
        if isinstance(node, typed.Variable) and node.symbol.origin not in ("data", "transformed data"):
            raise messages.size_not_data(node)
        if called_name(node).endswith("_rng"):
            raise messages.random_size(node.span)


def _bounds(node: ast.Type, type: Type, context: Context) -> dict[str, typed.Expression]:
    if node.bounds and node.base != type.base:
        raise messages.bounded_structure(node)
    if node.bounds and type.is_complex:
        raise messages.bounded_complex(node)
    scalar = INT if type.is_int else REAL
    bounds: dict[str, typed.Expression] = {}
    for bound in node.bounds:
        name = bound.name.text
        if name not in names.BOUNDS:
            raise messages.unknown_bound(bound.name)
        if name in bounds:
            raise messages.repeated_bound(bound.name)
        if any(_is_limit(other) != _is_limit(name) for other in bounds):
            raise messages.mixed_bounds(bound.name)
        if type.is_int and not _is_limit(name):
            raise messages.scaled_int(bound.name)
        value = check_expression(bound.value, context)
        wanted = type if value.type.rank else scalar
        if not value.type.promotes_to(wanted):
            raise messages.wrong_type(f"'{name}'", [scalar, type] if type.rank else [scalar], value)
        bounds[name] = promote(value, wanted)
    return bounds


def _is_limit(bound: str) -> bool:
    return bound in ("lower", "upper")
