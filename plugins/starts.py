"""Starting points at which a target can be evaluated: random ones, or the user's own."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.random import Generator

from bmod.grammar.errors import BmodError, EvaluationError

from .target import Array, Init, Target

# Stan's box first. Smaller ones avoid overflow, and larger ones reach a support far from zero.
_RADII = (2.0,) * 100 + (1.0, 0.3, 0.1, 0.01, 5.0, 20.0, 100.0, 1000.0) * 25


def starting_point(
    target: Target, rng: Generator, candidates: int = 16, mirrored: bool = False, gradient: bool = True
) -> Array:
    """The best of `candidates` random points with a finite value and, if asked for, a finite gradient.

    With `mirrored`, an equal generator tries the same points on the opposite side of the origin.
    Where the user gave initial values, it is the first such point that has them.
    """
    points = _random_points(target, rng, -1 if mirrored else 1)
    if target.init:
        points, candidates = _initialised(target.init, points, rng), 1
    usable: list[tuple[float, Array]] = []
    failed: list[Array] = []
    for x in points:
        value, slope = target.value_and_grad(x) if gradient else (target.value(x), np.zeros(0))
        if np.isfinite(value) and np.isfinite(slope).all():
            usable.append((value, x))
        else:
            failed.append(x)
        if len(usable) == candidates:
            break
    if not usable:
        raise _no_start(target, failed[0])
    return max(usable, key=lambda candidate: candidate[0])[1]


def _random_points(target: Target, rng: Generator, side: int) -> Iterator[Array]:
    scales = np.full(target.dim, float(side))
    for weights, biases in chain(*target.networks().values()):  # Larger ones would saturate a network.
        scales[weights] /= np.sqrt(max(len(weights), 1))
        scales[biases] /= 2
    for radius in _RADII if target.dim else _RADII[:1]:
        yield scales * rng.uniform(-radius, radius, target.dim)


def _initialised(init: Init, points: Iterator[Array], rng: Generator) -> Iterator[Array]:
    """A random parameter may clash with a given one, so a refusal counts only if every point gets one."""
    refusals: list[BmodError] = []
    seen: set[bytes] = set()
    for point in points:
        try:
            x = init(point, rng)
        except BmodError as refusal:
            refusals.append(refusal)
            continue
        if x.tobytes() not in seen:
            seen.add(x.tobytes())
            yield x
    if not seen:
        raise refusals[0]


def _no_start(target: Target, x: Array) -> BmodError:
    message = "no starting point works"
    hint = "check the data, and declare bounds on the parameters that keep every statement valid"
    if target.init:
        message = "the initial values do not work"
        hint = "give values that are strictly inside their bounds, and that the model accepts"
    if cause := target.explain(x):
        return EvaluationError(f"{message}: {cause.message}", cause.span, cause.hint or hint)
    value = target.value(x)
    reason = "the gradient is not finite" if np.isfinite(value) else f"the log density is {value}"
    return EvaluationError(f"{message}: {reason}", hint=hint)
