"""Variables' declarations: their types, sizes and constraints."""

from typing import cast

from bmod.grammar import ast

from ..types import INT, REAL, Type
from . import messages, names, typed
from .context import Context
from .expressions import check_as, check_expression
from .overloading import promote
from .traversal import called_name, walk

_SQUARE = ("cholesky_factor_corr", "corr_matrix", "cov_matrix")
_PARAMETER_BLOCKS = ("parameters", "transformed parameters")


def value_type(node: ast.Type) -> Type:
    if node.base == "tuple":
        raise messages.unsupported("tuples", node.span)
    if node.base.startswith("complex"):
        raise messages.unsupported("complex numbers", node.span)
    if node.base == "void":
        raise messages.void_variable(node)
    return Type(ast.TYPES[node.base], len(node.dims))


def check_declaration(node: ast.Declaration, context: Context, top_level: bool) -> list[typed.Statement]:
    """One typed declaration for each name. `top_level` variables belong to the block; others are local."""
    type = value_type(node.type)
    structure = node.type.base if node.type.base != type.base else None
    if not top_level and (structure or node.type.bounds):
        raise messages.constrained_local(node.type, type)
    if top_level and type.is_int and context.block in _PARAMETER_BLOCKS:
        raise messages.int_parameter(node.variables[0].name, context.block)
    sizes = _sizes(node.type, context)
    if top_level:
        _require_fixed(sizes)
    bounds = _bounds(node.type, type, context)

    declarations: list[typed.Statement] = []
    for variable in node.variables:
        symbol = context.declare(
            variable.name, type, cast(typed.Origin, context.block) if top_level else "local"
        )
        value = None
        if variable.value:
            if context.block in ("data", "parameters"):
                raise messages.value_not_allowed(variable, context.block)
            value = assigned(check_expression(variable.value, context), type, symbol.name)
        declarations.append(typed.Declaration(node.span, symbol, sizes, structure, bounds, value))
    return declarations


def assigned(value: typed.Expression, type: Type, place: str) -> typed.Expression:
    if not value.type.promotes_to(type):
        raise messages.bad_assignment(place, type, value)
    return promote(value, type)


def _sizes(node: ast.Type, context: Context) -> tuple[typed.Expression, ...]:
    axes = Type(ast.TYPES[node.base]).rank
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
