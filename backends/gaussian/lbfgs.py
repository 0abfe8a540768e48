"""Maximisation by L-BFGS, with a diagonal first guess of the curvature that it learns as it goes."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bmod.plugins import Array

Objective = Callable[[Array], tuple[float, Array]]  # Its value is -inf wherever it cannot be used.

_MEMORY = 10
_SUFFICIENT, _FLATTENED = 1e-4, 0.9  # Wolfe's two constants.
_MOST_TRIALS = 60
_PATIENCE = 3  # The number of small gains in a row that end the search.


class Pair(NamedTuple):
    step: Array
    fall: Array  # Of the gradient, over that step.
    product: float


class Iterate(NamedTuple):
    x: Array
    value: float
    gradient: Array
    diagonal: Array
    pairs: tuple[Pair, ...] = ()

    def solve(self, vectors: Array) -> Array:
        """A vector, or each row, times the estimated inverse of the negative Hessian."""
        shares = []
        for step, fall, product in reversed(self.pairs):
            shares.append(share := (vectors @ step / product)[..., None])
            vectors = vectors - share * fall
        vectors = vectors * self.diagonal
        for (step, fall, product), share in zip(self.pairs, reversed(shares), strict=True):
            vectors += (share - (vectors @ fall / product)[..., None]) * step
        return vectors


def ascend(objective: Objective, start: Array, tolerance: float, most_steps: int) -> Iterator[Iterate]:
    """The start and each iterate, until the value gains less than `tolerance` a step, or cannot be raised."""
    here = Iterate(start, *objective(start), np.ones(len(start)))
    gains = deque([np.inf], _PATIENCE)
    yield here
    for _ in range(most_steps if np.isfinite(here.value) else 0):
        direction = here.solve(here.gradient)
        if not here.pairs:
            direction /= max(1.0, np.abs(direction).max())
        promise = float(direction @ here.gradient)
        if (
            not promise > 1e-6 * tolerance
            or (found := _line_search(objective, here, direction, promise)) is None
        ):
            return
        gains.append(found.value - here.value)
        yield (here := _learned(here, found))
        if max(gains) < tolerance:
            return


def _line_search(objective: Objective, here: Iterate, direction: Array, slope: float) -> Iterate | None:
    """A point that meets Wolfe's weak conditions, or failing that any that is higher."""
    short, long, length, best = 0.0, np.inf, 1.0, None
    for _ in range(_MOST_TRIALS):
        value, gradient = objective(x := here.x + length * direction)
        gain = value - here.value
        if gain >= _SUFFICIENT * length * slope:
            short, best = length, here._replace(x=x, value=value, gradient=gradient)
            if gradient @ direction <= _FLATTENED * slope or long < 1.1 * short:
                break
            length = min(4 * length, (short + long) / 2)
        elif length * slope < 1e-15 * abs(here.value):  # Any gain would be lost in rounding.
            break
        else:
            peak = slope * length / (2 * (slope * length - gain))  # Of the parabola through what is known.
            long, length = length, (short + length) / 2 if short else length * max(0.1, min(peak, 0.5))
    return best


def _learned(before: Iterate, after: Iterate) -> Iterate:
    step, fall, old = after.x - before.x, before.gradient - after.gradient, before.diagonal
    product = float(step @ fall)
    # The diagonal of a BFGS update of the rescaled diagonal: Gilbert and Lemaréchal (1989), formula 4.9.
    rescaled = (fall * old) @ fall / (product * old)
    curved = rescaled * step
    diagonal = 1 / (rescaled + fall**2 / product - curved**2 / (curved @ step))
    if not (product > 0 and 0 < diagonal.min() <= diagonal.max() < np.inf):
        return after
    return after._replace(diagonal=diagonal, pairs=(*before.pairs[1 - _MEMORY :], Pair(step, fall, product)))
