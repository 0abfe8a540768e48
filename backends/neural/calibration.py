"""One adjustment for all the members, fitted to the rows that each did not train on.

A network fits its own rows too well, so it understates the noise and overstates its confidence. Each output
is therefore scaled and shifted, which for classes is like temperature scaling. Other parameters, such as a
constant noise level, are shifted only where the held-out rows insist.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bmod.plugins import Array, Minibatch, Target

from ..gaussian.lbfgs import ascend
from .adam import Places
from .layout import Layout
from .scores import Fold

_PRIOR_SD = 0.5  # Of a logarithmic gain, and of a shift.
_WORTHWHILE = 2  # A gain in the log density, as from an estimate two standard errors from zero.
_LEAST_SHIFT = 3  # Of another parameter, in the members' standard deviations.
_TOLERANCE, _MOST_STEPS = 0.05, 40


class Calibration(NamedTuple):
    """A position x becomes `x * exp(theta[gains]) + theta[shifts] * units`. The last of theta is zero."""

    theta: Array
    gains: Places
    shifts: Places
    units: Array

    def apply(self, positions: Array) -> Array:
        result: Array = positions * np.exp(self.theta[self.gains]) + self.theta[self.shifts] * self.units
        return result


class Calibrated(NamedTuple):
    calibration: Calibration
    scores: Array  # The log density of each held-out row.
    evaluations: int


def calibrated(target: Target, task: tuple[Sequence[Fold], Array | None]) -> Calibrated:
    """From the folds, and an earlier theta to start at."""
    (folds, start), layout = task, Layout(target)
    blank, prior = _blank(layout, np.concatenate([fold.positions for fold in folds])), target.minibatch(1)
    batch = target.minibatch(len(folds[0].rows))
    is_other = np.isin(np.arange(len(blank.theta)), blank.shifts[layout.weights :])
    evaluations = 0

    def objective(theta: Array) -> tuple[float, Array]:
        nonlocal evaluations
        trial = blank._replace(theta=theta)
        # Cauchy's prior holds a small shift back, and lets a large one through.
        value = -np.where(is_other, np.log1p(theta**2), theta**2 / (2 * _PRIOR_SD**2)).sum()
        slope = -theta * np.where(is_other, 2 / (1 + theta**2), 1 / _PRIOR_SD**2)
        by_gain, by_shift = np.zeros((2, layout.dim))
        for fold in folds:
            positions = trial.apply(fold.positions)
            scores, shares = _mixture(batch, positions, fold.rows)
            if not np.isfinite(value := value + scores.sum()):
                return -np.inf, slope
            for before, x, own in zip(fold.positions, positions, shares, strict=True):
                batch.weights[:] = own
                gradient = batch.native.value_and_grad(x)[1] - prior.native.value_and_grad(x)[1]
                by_gain, by_shift = by_gain + gradient * before, by_shift + gradient
            evaluations += 2 * len(positions)
        slope += np.bincount(blank.gains, by_gain, len(theta)) * np.exp(theta)
        slope += np.bincount(blank.shifts, by_shift * blank.units, len(theta))
        slope[-1] = 0
        return (float(value) if np.isfinite(slope).all() else -np.inf), slope

    def scored(theta: Array) -> Array:
        apply = blank._replace(theta=theta).apply
        return np.concatenate([_mixture(batch, apply(fold.positions), fold.rows)[0] for fold in folds])

    with np.errstate(all="ignore"):
        *_, top = ascend(
            objective, blank.theta if start is None else start * ~is_other, _TOLERANCE, _MOST_STEPS
        )
        theta = np.where(is_other & (np.abs(top.x) < _LEAST_SHIFT), 0, top.x)
        scores = scored(theta)
        for k in np.flatnonzero(theta):  # One that gains little would add only noise.
            without = scored(simpler := np.where(np.arange(len(theta)) == k, 0, theta))
            if without.sum() > scores.sum() - _WORTHWHILE:
                theta, scores = simpler, without
    return Calibrated(blank._replace(theta=theta), scores, evaluations)


def _mixture(batch: Minibatch, positions: Array, rows: Places) -> tuple[Array, Array]:
    """The log density of each row, and each position's share in it. The batch is left with these rows."""
    batch.rows[:] = rows
    each = np.array([batch.log_likelihoods(x) for x in positions])
    total = np.logaddexp.reduce(each)
    return total - np.log(len(each)), np.exp(each - total)


def _blank(layout: Layout, positions: Array) -> Calibration:
    gains, shifts, count = np.full(layout.dim, -1), np.full(layout.dim, -1), 0
    for *_, (weights, biases) in layout.networks:
        own = count + np.arange(len(biases))
        gains[weights], gains[biases], shifts[biases] = own, own, own + len(biases)
        count += 2 * len(biases)
    shifts[layout.weights :] = count + np.arange(layout.dim - layout.weights)
    count += layout.dim - layout.weights + 1
    units = np.ones(layout.dim)
    spread = positions[:, layout.weights :].std(axis=0)
    units[layout.weights :] = np.where(spread > 1e-9 * np.abs(positions[0, layout.weights :]), spread, 0.1)
    return Calibration(np.zeros(count), gains % count, shifts % count, units)
