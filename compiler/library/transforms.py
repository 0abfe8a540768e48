"""The transforms of the constrained types as functions: `*_constrain`, `*_jacobian` and `*_unconstrain`.

A `_jacobian` function is given, before its arguments, the cell that its log Jacobian goes to.
"""

from collections.abc import Callable
from functools import partial

from ..ir import Buffer, Expr, cell, loops, maximum
from ..ir.builder import site
from ..ir.values import Index
from ..types import REAL, Type
from .arrays import Array, Value, at, common_shape, laid_out, require_equal, type_of
from .bounds import Bounds
from .registry import Types, define
from .shapes import checked_size, flattened
from .structures import STRUCTURES


def _define(
    prefix: str, parameters: str, constrain: Callable[..., Value], result: Callable[[Types], Type | None]
) -> None:
    define(f"{prefix}_jacobian", parameters, constrain, result)
    define(f"{prefix}_constrain", parameters, lambda *given: constrain(cell(0.0, "unused"), *given), result)


def _bounded(
    words: tuple[str, ...], apply: Callable[[Bounds, Expr], Expr], x: Value, *limits: Value
) -> Value:
    result = Array.new(type_of(x), *common_shape(x, *limits))
    for index in result.indices():
        bounds = Bounds(**{word: at(limit, index) for word, limit in zip(words, limits, strict=True)})
        result[index] = apply(bounds, at(x, index))
    return result if result.shape else result[()]


def _constrain_within(words: tuple[str, ...], target: Buffer, *arguments: Value) -> Value:
    return _bounded(words, lambda bounds, y: bounds.constrain(y, target, site().function), *arguments)


def _unconstrain_within(bounds: Bounds, x: Expr) -> Expr:
    bounds.validate(x, f"{site().function}: a value")
    return bounds.unconstrain(x)


def _bounded_type(types: Types) -> Type | None:
    return types[0] if all(type in (REAL, types[0]) for type in types[1:]) else None


for _prefix, _words in {
    "lower_bound": ("lower",),
    "upper_bound": ("upper",),
    "lower_upper_bound": ("lower", "upper"),
    "offset_multiplier": ("offset", "multiplier"),
}.items():
    _parameters = ", ".join(["numbers"] * (1 + len(_words)))
    _define(_prefix, _parameters, partial(_constrain_within, _words), _bounded_type)
    define(
        f"{_prefix}_unconstrain", _parameters, partial(_bounded, _words, _unconstrain_within), _bounded_type
    )


def _each_part(x: Array, type: Type, shape: Index, transform: Callable[[Array], Array]) -> Array:
    """An array of `type`, with one of `shape` for each vector or matrix of `x`."""
    result = Array.new(type.array(x.type.dims), *x.shape[: x.type.dims], *shape)
    for outer in loops(x.shape[: x.type.dims]):
        part = transform(x.part(*outer))
        for index in part.indices():
            result[*outer, *index] = part[index]
    return result


def _define_structure(
    prefix: str, name: str, free: str, full: str, growth: tuple[int, ...], sizes: int = 0
) -> None:
    """A constrained value is larger than a free one by `growth`, unless `sizes` arguments give its shape."""
    structure = STRUCTURES[name]

    def constrain(target: Buffer, y: Array, *given: Expr) -> Array:
        own = y.shape[y.type.dims :]
        if growth:
            shape = tuple(size + more for size, more in zip(own, growth, strict=True))
        else:
            shape = checked_size(given[0]), checked_size(given[-1])
            require_equal(own[0], structure.free_size(*shape), "the vector's size must suit the matrix's")
        return _each_part(
            y, Type(full), shape, lambda part: structure.constrain(flattened(part).stored(), target, *shape)
        )

    def unconstrain(x: Array) -> Array:
        own = x.shape[x.type.dims :]
        shape: Index = (structure.free_size(*own),)
        if free == "matrix":
            shape = tuple(maximum(size - more, 0) for size, more in zip(own, growth, strict=True))

        def transform(part: Array) -> Array:
            structure.validate(part, f"{site().function}: its argument")
            return laid_out(Type(free), shape, structure.unconstrain(part).__getitem__)

        return _each_part(x.stored(), Type(free), shape, transform)

    def typed(before: str, after: str) -> Callable[[Types], Type | None]:
        return lambda types: Type(after, types[0].dims) if types[0].base == before else None

    _define(prefix, ", ".join(["T", *["int"] * sizes]), constrain, typed(free, full))
    define(f"{prefix}_unconstrain", "T", unconstrain, typed(full, free))


for _name in ("ordered", "positive_ordered", "unit_vector"):
    _define_structure(_name, _name, "vector", "vector", (0,))
_define_structure("simplex", "simplex", "vector", "vector", (1,))
_define_structure("sum_to_zero", "sum_to_zero_vector", "vector", "vector", (1,))
_define_structure("sum_to_zero", "sum_to_zero_matrix", "matrix", "matrix", (1, 1))
_define_structure("stochastic_column", "column_stochastic_matrix", "matrix", "matrix", (1, 0))
_define_structure("stochastic_row", "row_stochastic_matrix", "matrix", "matrix", (0, 1))
for _name in ("cholesky_factor_corr", "corr_matrix", "cov_matrix", "cholesky_factor_cov"):
    _define_structure(_name, _name, "vector", "matrix", (), 2 if _name == "cholesky_factor_cov" else 1)
