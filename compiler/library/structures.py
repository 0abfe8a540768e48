"""The constrained vector and matrix types: each with its transform, Jacobian, inverse and test."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..ir import Buffer, Expr, cell, check, exp, lift, log, loop, maximum, real, select, sqrt, when
from ..ir.values import Index
from ..types import MATRIX, VECTOR
from . import factors
from .algebra import TOLERANCE
from .arrays import Array, laid_out, product, vector
from .reductions import dot_self, log_sum_exp
from .shapes import flattened, transpose
from .special import is_finite


@dataclass(frozen=True, slots=True)
class Structure:
    free_size: Callable[..., Expr]  # From the sizes, how many unconstrained values there are.
    constrain: Callable[..., Array]  # From those values, the cell for the log Jacobian, and the sizes.
    unconstrain: Callable[[Array], Array]
    # Rejects a value that is not of the type. It takes a subject for messages, and the values of its `{}`.
    validate: Callable[..., None]


def _sum_to_zero(free: Array, target: Buffer, size: Expr) -> Array:
    """The Helmert basis times `free`: orthonormal, so there is no Jacobian."""
    result, tail = Array.new(VECTOR, size), cell(0.0)
    for i in loop(size - 1, backward=True):
        n = real(i + 1)
        weight = free[i] * (1 / sqrt(n * (n + 1)))
        result[i + 1] = tail[()] - n * weight
        tail[()] = tail[()] + weight
    with when(size > 0):
        result[0] = tail[()]
    return result


def _helmert_coordinates(x: Array) -> Array:
    result, head = Array.new(VECTOR, maximum(x.size - 1, 0)), cell(0.0)
    for i in loop(result.size):
        n = real(i + 1)
        head[()] = head[()] + x[i]
        result[i] = (head[()] - n * x[i + 1]) / sqrt(n * (n + 1))
    return result


def _check_sum(x: Array, wanted: int, subject: str, *index: Expr) -> None:
    found = x.total()
    check(
        abs(found - wanted) <= TOLERANCE, f"{subject} must sum to {wanted}, but sums to {{}}", *index, found
    )


def _simplex(free: Array, target: Buffer, size: Expr) -> Array:
    check(size > 0, "a simplex needs at least one element")
    centred = _sum_to_zero(free, target, size)
    normaliser = log_sum_exp(centred)
    target.add(0.5 * log(size) - size * normaliser)
    return vector(size, lambda i: exp(centred[i] - normaliser))


def check_simplex(x: Array, subject: str, *index: Expr) -> None:
    for i in loop(x.size):
        check(x[i] >= 0, f"{subject} must be a simplex, but its element {{}} is {{}}", *index, i + 1, x[i])
    _check_sum(x, 1, subject, *index)


def _increasing(positive: bool) -> Structure:
    def constrain(free: Array, target: Buffer, size: Expr) -> Array:
        result = Array.new(VECTOR, size)
        with when(size > 0):
            result[0] = exp(free[0]) if positive else free[0]
            target.add(free[0] if positive else 0.0)
        for i in loop(size - 1):
            result[i + 1] = result[i] + exp(free[i + 1])
            target.add(free[i + 1])
        return result

    def unconstrain(x: Array) -> Array:
        return vector(
            x.size, lambda i: select(i > 0, log(x[i] - x[maximum(i - 1, 0)]), log(x[i]) if positive else x[i])
        )

    def validate(x: Array, subject: str, *index: Expr) -> None:
        if positive:
            with when(x.size > 0):
                check(x[0] >= 0, f"{subject} must be positive, but starts at {{}}", *index, x[0])
        check_ordered(x, subject, *index)

    return Structure(lambda size: size, constrain, unconstrain, validate)


def check_ordered(x: Array, subject: str, *index: Expr) -> None:
    for i in loop(x.size - 1):
        message = f"{subject} must increase, but its element {{}} is {{}}, after {{}}"
        check(x[i] < x[i + 1], message, *index, i + 2, x[i + 1], x[i])


def _unit_vector(free: Array, target: Buffer, size: Expr) -> Array:
    """The direction of `free`, whose length gets the density that makes `free` standard normal."""
    square = dot_self(free)
    holds = (square > 0) & is_finite(square)
    check(holds, "a unit vector needs unconstrained values of a positive length, but it is {}", sqrt(square))
    target.add(-0.5 * square)
    scale = 1 / sqrt(square)
    return vector(size, lambda i: scale * free[i])


def _check_unit_vector(x: Array, subject: str, *index: Expr) -> None:
    square = dot_self(x)
    message = f"{subject} must have length 1, but has length {{}}"
    check(abs(square - 1) <= TOLERANCE, message, *index, sqrt(square))


def _one_fewer(size: Expr) -> Expr:
    return maximum(size - 1, 0)


def _rotated(x: Array, first: Expr) -> Array:
    return vector(x.size, lambda i: x[select(first + i < x.size, first + i, first + i - x.size)], x.cheap)


def _along(axis: int, x: Array, size: Expr, transform: Callable[[Array], Array]) -> Array:
    """Each column (axis 0) or row (axis 1) transformed to a vector of `size`."""
    lines = x if axis else transpose(x)
    result = Array.new(MATRIX, size, lines.shape[0])
    for (j,), line in lines.parts(1):
        transformed = transform(line)
        for i in loop(size):
            result[i, j] = transformed[i]
    return transpose(result) if axis else result


def _of_lines(line: Structure, *axes: int) -> Structure:
    """The matrices whose columns (axis 0) or rows (axis 1), or both, have a vector's structure."""

    def free_shape(*sizes: Expr) -> Index:
        return tuple(line.free_size(size) if axis in axes else size for axis, size in enumerate(sizes))

    def constrain(free: Array, target: Buffer, *sizes: Expr) -> Array:
        x = laid_out(MATRIX, free_shape(*sizes), free.__getitem__, free.cheap)
        for axis in axes:
            x = _along(axis, x, sizes[axis], lambda part: line.constrain(part, target, sizes[axis]))  # noqa: B023
        return x

    def unconstrain(x: Array) -> Array:
        for axis in axes:
            x = _along(axis, x, line.free_size(x.shape[axis]), line.unconstrain)
        return flattened(x)

    def validate(x: Array, subject: str, *index: Expr) -> None:
        for axis in axes:
            for (k,), part in (x if axis else transpose(x)).parts(1):
                line.validate(part, f"{('column', 'row')[axis]} {{}} of {subject}", k + 1, *index)

    return Structure(lambda *sizes: product(free_shape(*sizes)), constrain, unconstrain, validate)


_ZERO_SUM = Structure(
    _one_fewer, _sum_to_zero, _helmert_coordinates, lambda x, *subject: _check_sum(x, 0, *subject)
)
# The lines of Stan's matrix put last the element that its vector puts first.
_ROTATED_ZERO_SUM = replace(
    _ZERO_SUM,
    constrain=lambda free, target, size: _rotated(_sum_to_zero(free, target, size), lift(1)),
    unconstrain=lambda x: _helmert_coordinates(_rotated(x, x.size - 1)),
)
_SIMPLEX = Structure(
    _one_fewer, _simplex, lambda x: _helmert_coordinates(vector(x.size, lambda i: log(x[i]))), check_simplex
)

STRUCTURES = {
    "ordered": _increasing(positive=False),
    "positive_ordered": _increasing(positive=True),
    "unit_vector": Structure(lambda size: size, _unit_vector, lambda x: x, _check_unit_vector),
    "sum_to_zero_vector": _ZERO_SUM,
    "sum_to_zero_matrix": _of_lines(_ROTATED_ZERO_SUM, 0, 1),
    "simplex": _SIMPLEX,
    "column_stochastic_matrix": _of_lines(_SIMPLEX, 0),
    "row_stochastic_matrix": _of_lines(_SIMPLEX, 1),
    "cholesky_factor_corr": Structure(
        lambda size, _: factors.pairs(size),
        factors.correlation_factor,
        factors.from_correlation_factor,
        factors.check_correlation_factor,
    ),
    "corr_matrix": Structure(
        lambda size, _: factors.pairs(size),
        factors.correlation,
        factors.from_correlation,
        factors.check_correlation,
    ),
    "cholesky_factor_cov": Structure(
        factors.trapezoid_size,
        factors.covariance_factor,
        factors.from_covariance_factor,
        factors.check_cholesky_factor,
    ),
    "cov_matrix": Structure(
        factors.trapezoid_size, factors.covariance, factors.from_covariance, factors.check_covariance
    ),
}
