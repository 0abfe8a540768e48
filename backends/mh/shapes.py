"""Fitting a shape to a window of draws, and choosing the shapes that all the chains will share."""

from collections.abc import Callable, Sequence

import numpy as np

from bmod.plugins import Array

from .chain import Chain, Shapes
from .moves import STEP_IN_SD, log_mixture

_MOST_FINAL, _MOST_SHAPES = 8, 12


def pooled(final: Sequence[Shapes], earlier: Sequence[Shapes], value: Callable[[Array], float]) -> Shapes:
    """The chains' final shapes, and any earlier one in a mode that leaps would otherwise neglect."""
    kept, offset = _joined(final[:_MOST_FINAL]), np.empty(final[0].centre.shape[1])
    margin = 1 + len(offset)  # Two fits to one mode differ by less.

    def neglect(centre: Array) -> float:
        return value(centre) - log_mixture(kept, centre, offset)

    bar = max(map(neglect, kept.centre)) + margin if earlier else 0.0
    for shape in reversed(earlier):
        if len(kept.centre) < _MOST_SHAPES and neglect(shape.centre[0]) > bar:
            kept = _joined([kept, shape])
            bar = max(map(neglect, kept.centre)) + margin
    return kept


def _joined(shapes: Sequence[Shapes]) -> Shapes:
    return Shapes(*map(np.concatenate, zip(*shapes, strict=True)))


def reshape(chain: Chain) -> None:
    """Turns and stretches each level's directions so that they whiten its draws in this window."""
    shapes = chain.shapes
    for steps, directions, draws in zip(
        shapes.steps[0], shapes.directions[0], chain.history.swapaxes(0, 1), strict=True
    ):
        if (stretch := _stretch(draws, directions, steps / STEP_IN_SD)) is not None:
            directions[:], steps[:] = stretch @ directions, STEP_IN_SD
    shapes.centre[0] = chain.history[:, 0].mean(axis=0)
    shapes.whitening[0] = np.linalg.inv(shapes.directions[0, 0]).T
    shapes.log_volume[0] = np.linalg.slogdet(shapes.directions[0, 0])[1]


def _stretch(draws: Array, directions: Array, widths: Array) -> Array | None:
    """A square root of the draws' covariance in the present directions, which turns them least.

    It is shrunk towards the widths that the steps have found, because those need far fewer draws.
    """
    count, dim = draws.shape
    amounts = np.linalg.solve(directions.T, (draws - draws.mean(axis=0)).T)
    doubt = dim / (dim + count / 2)
    covariance = (1 - doubt) * amounts @ amounts.T / count + doubt * np.diag(widths**2)
    sd = np.sqrt(np.diag(covariance))
    correlation = covariance / sd / sd[:, None]
    if not np.isfinite(correlation).all():
        return None
    variances, axes = np.linalg.eigh(correlation)
    stretch: Array = (axes * np.sqrt(np.maximum(variances, 1e-8))) @ axes.T * sd
    stretched = stretch @ directions
    # A leap is exact only if the directions can be inverted.
    return stretch if np.isfinite(stretched).all() and _condition(stretched) < 1e10 else None


def _condition(directions: Array) -> float:
    return float(np.linalg.cond(directions / np.abs(directions).max(axis=0).clip(1e-300)))
