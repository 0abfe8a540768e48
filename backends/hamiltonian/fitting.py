"""Fits one metric to the draws and gradients of several chains, and chooses how many directions pay.

The Fisher loss of a metric is the mean of |z + A'g|^2, which is 0 if it makes the target a standard
normal (Seyboldt, Carlson and Carpenter). Along a direction it is Var z + Var A'g - 2. The first part,
the *width*, makes trajectories long, and the second, the *stiffness*, makes steps short.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bmod.plugins import Array

from .metric import LARGEST_SCALE, SMALLEST_SCALE, Metric

_HELD_OUT = 3  # The latest third of each chain's draws judges the directions that the rest suggest.
_MOST_DIRECTIONS, _LARGEST_DENSE = 48, 128
_WIDENING = 0.15  # At 0.25, the stretch would be the sd of the draws.
_APART = 9.0  # Chains are apart if their means vary this many times more than the draws of each.
_RIDGE, _SCARCE_RIDGE = 1e-13, 1e-6


class Fitted(NamedTuple):
    metric: Metric  # Without a centre.
    centres: Array  # One for each chain.
    loss: float  # The Fisher loss on the held-out draws.
    cost: float  # The operations of an independent draw, up to a constant.
    together: bool  # Whether the chains cover the same ground.


def fit_metric(traces: Sequence[Array], old_scale: Array, kind: str, operations: float) -> Fitted:
    """Each chain's trace is (2, draw, dim), and `operations` is the cost of a gradient."""
    centred = np.stack(traces, axis=2)  # The only copy: with many parameters, it is as large as a whole fit.
    _, length, chains, dim = centred.shape
    # From the first draw, so that a chain that never moved has a variance of exactly 0.
    centred -= (means := centred[:, :1].copy())
    centred -= (rest := centred.mean(axis=1, keepdims=True))
    means += rest
    if together := bool(np.all(means[0, 0].var(axis=0) <= _APART * _variances(centred)[0])):
        pooled = means.mean(axis=2, keepdims=True)
        centred += means - pooled
        means[...] = pooled
    scale = _scale(_variances(centred), chains * length, old_scale)
    draws = centred.reshape(2, length * chains, dim)
    draws *= np.array([1 / scale, scale])[:, np.newaxis]

    training, held = np.split(draws, [chains * (length - length // _HELD_OUT)], axis=1)
    try:
        directions, squares = _directions(training, kind)
    except np.linalg.LinAlgError:  # The figures of a chain that runs off to infinity overflow.
        directions, squares = _directions(training, "diagonal")
    rank, loss, cost = _choose(held, directions, squares, kind, operations)
    directions = directions[:rank]
    along = _products(draws @ directions.T) / (chains * length)
    stretch = _scale(along, chains * length, np.ones(rank))

    # The centre of a normal is x + A A'g, from any x.
    slopes = means[1, 0] * scale
    shifts = slopes + (slopes @ directions.T * (stretch**2 - 1)) @ directions
    # Where the target is far from normal, the least loss leaves a direction wide, and it would mix slowest.
    stretch *= np.fmin(np.fmax(along[0] * along[1] / np.fmax(along[2], 1) ** 2, 1), 100) ** _WIDENING
    metric = Metric(scale, np.ascontiguousarray(directions), stretch, np.empty(0))
    return Fitted(metric, means[0, 0] + scale * shifts, loss, cost, together)


def _variances(centred: Array) -> Array:
    """Of the positions and of the gradients."""
    return np.asarray(np.einsum("pncd,pncd->pd", centred, centred) / (centred.shape[1] * centred.shape[2]))


def _scale(variances: Array, count: int, otherwise: Array) -> Array:
    """As `metric.fit_scale`, for many draws at once."""
    scale = np.minimum((variances[0] / variances[1]) ** 0.25, (2 + 100 / count) * np.sqrt(variances[0]))
    return np.where((scale > SMALLEST_SCALE) & (scale < LARGEST_SCALE), scale, otherwise)


def _directions(draws: Array, kind: str) -> tuple[Array, Array]:
    """The directions of least Fisher loss and their squared stretches, those that matter most first."""
    _, count, dim = draws.shape
    if (
        kind == "diagonal"
        or dim == 1
        or count < 4
        or not np.isfinite(sum(np.vdot(each, each) for each in draws))
    ):
        return np.empty((0, dim)), np.empty(0)
    basis = None
    if kind != "dense" and dim > min(count / 2, _LARGEST_DENSE):
        basis = _leading(draws[0] + draws[1], min(count // 4, _MOST_DIRECTIONS))
        draws = draws @ basis
    covariances = draws.mT @ draws / count
    # With too few draws for every direction, the rest keep a stretch of 1.
    share = _RIDGE if count > 1.5 * draws.shape[2] else _SCARCE_RIDGE
    ridge = share * np.trace(covariances.sum(axis=0)) + SMALLEST_SCALE
    of_positions, of_gradients = covariances + ridge * np.eye(draws.shape[2])
    # The solution S of S Cov(g) S = Cov(x).
    factor = np.linalg.cholesky(of_gradients)
    values, vectors = np.linalg.eigh(factor.T @ of_positions @ factor)
    root = np.linalg.solve(factor.T, vectors) * np.maximum(values, ridge**2) ** 0.25
    squares, vectors = np.linalg.eigh(root @ root.T)
    squares = np.maximum(squares, _RIDGE)
    order = np.argsort(-np.abs(np.log(squares)))
    return (vectors if basis is None else basis @ vectors).T[order], squares[order]


def _leading(residuals: Array, count: int) -> Array:
    """Orthonormal columns, near the directions in which a diagonal metric loses most."""
    gram = residuals @ residuals.T
    mixtures = gram[:, np.linspace(0, len(gram) - 1, count).astype(int)]
    return np.asarray(np.linalg.qr(residuals.T @ (gram @ np.linalg.qr(mixtures).Q)).Q)


def _choose(
    held: Array, directions: Array, squares: Array, kind: str, operations: float
) -> tuple[int, float, float]:
    """The number of directions that makes a draw cheapest on held-out draws, with its loss and cost."""
    (count, dim), length = directions.shape, held.shape[1]
    # The means of z^2, g^2 and -z g: along each direction, and then for a typical one of the rest.
    along = _products(held @ directions.T) / length
    rest = np.maximum(_products(held).sum(axis=1) / length - along.sum(axis=1), 0) / max(dim - count, 1)
    before = np.column_stack([along, rest])
    after = before[:2] * np.append(squares, 1.0) ** [[-1], [1]]
    # Each has a row for each rank, and a column for each direction.
    used, weights = np.tri(count + 1, k=-1, dtype=bool), np.append(np.ones(count), dim - count)
    variances = np.where(used, after[:, np.newaxis], before[:2, np.newaxis])
    loss = np.maximum((variances.sum(axis=0) - 2 * before[2]) @ weights, 0)
    # -z g has the mean 1, so it shows how far these few draws happen to be spread.
    width, stiffness = variances / np.maximum(before[2], 0.5)
    steps = np.sqrt(width.max(axis=1)) * (np.square(stiffness) @ weights) ** 0.25
    steps *= 1 + np.sqrt(loss / (1 + loss))  # Near a normal, the split integrator needs fewer still.

    ranks = np.arange(count + 1)
    cost = steps * (operations + 300 + 8 * dim + np.where(ranks == dim, ranks / 2, ranks) * (dim + 60))
    least, most = {"dense": (count, count), "low-rank": (min(1, count), dim - 1)}.get(kind, (0, count))
    rank = least + int(np.argmin(np.nan_to_num(cost[least : most + 1], nan=np.inf)))
    return rank, float(loss[rank]), float(cost[rank])


def _products(draws: Array) -> Array:
    """For each coordinate, the sums of z^2, of g^2 and of -z g."""
    return np.array([*np.einsum("pnd,pnd->pd", draws, draws), -np.einsum("nd,nd->d", *draws)])
