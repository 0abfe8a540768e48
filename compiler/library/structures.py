"""The constrained vector and matrix types: each with its transform, Jacobian, inverse and test."""

from collections.abc import Callable
from dataclasses import dataclass

from ..ir import Buffer, Expr, cell, check, exp, log, loop, maximum, real, select, sqrt, when
from ..types import VECTOR
from .algebra import TOLERANCE
from .arrays import Array, vector
from .reductions import log_sum_exp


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


def _one_fewer(size: Expr) -> Expr:
    return maximum(size - 1, 0)


STRUCTURES = {
    "ordered": _increasing(positive=False),
    "positive_ordered": _increasing(positive=True),
    "sum_to_zero_vector": Structure(
        _one_fewer, _sum_to_zero, _helmert_coordinates, lambda x, *subject: _check_sum(x, 0, *subject)
    ),
    "simplex": Structure(
        _one_fewer,
        _simplex,
        lambda x: _helmert_coordinates(vector(x.size, lambda i: log(x[i]))),
        check_simplex,
    ),
}
