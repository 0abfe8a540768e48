"""Random starting points at which a target can be evaluated."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from bmod.grammar.errors import BmodError, EvaluationError

from .target import Array, Target

# Stan's box first. Smaller ones avoid overflow, and larger ones reach a support far from zero.
_RADII = (2.0,) * 100 + (1.0, 0.3, 0.1, 0.01, 5.0, 20.0, 100.0, 1000.0) * 25


def starting_point(target: Target, rng: Generator, candidates: int = 16, mirrored: bool = False) -> Array:
    """The best of `candidates` random points with a finite value and gradient.

    With `mirrored`, an equal generator tries the same points on the opposite side of the origin.
    """
    usable: list[tuple[float, Array]] = []
    failed: list[Array] = []
    for x in _random_points(target.dim, rng, -1 if mirrored else 1):
        value, gradient = target.value_and_grad(x)
        if np.isfinite(value) and np.isfinite(gradient).all():
            usable.append((value, x))
        else:
            failed.append(x)
        if len(usable) == candidates:
            break
    if not usable:
        raise _no_start(target, failed[0])
    return max(usable, key=lambda candidate: candidate[0])[1]


def _random_points(dim: int, rng: Generator, side: int) -> Iterator[Array]:
    for radius in _RADII if dim else _RADII[:1]:
        yield side * rng.uniform(-radius, radius, dim)


def _no_start(target: Target, x: Array) -> BmodError:
    message = "no starting point works"
    hint = "check the data, and declare bounds on the parameters that keep every statement valid"
    if cause := target.explain(x):
        return EvaluationError(f"{message}: {cause.message}", cause.span, cause.hint or hint)
    value = target.value(x)
    reason = "the gradient is not finite" if np.isfinite(value) else f"the log density is {value}"
    return EvaluationError(f"{message}: {reason}", hint=hint)
