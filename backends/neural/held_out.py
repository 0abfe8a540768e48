"""How well the members predict the rows that they did not train on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array, Target
from bmod.plugins.diagnostics import HDI_PROBABILITY
from bmod.plugins.target import Predictive

from .adam import Places
from .scores import Fold, predictions

_SAMPLES, _MOST_AT_ONCE = 400, 2**23  # For each held-out row; and for one position, over all the rows.
_LEVELS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, HDI_PROBABILITY])
_ENDS = (1 - HDI_PROBABILITY) / 2, (1 + HDI_PROBABILITY) / 2
_STRETCHES, _LOPSIDED, _LEAST_ROWS = (0.8, 1.5), 0.1, 50


class Judgement(NamedTuple):
    figures: dict[str, float]
    words: str
    curve: Array  # Stated probabilities, and beside each the share that came true.
    claim: str
    stated: float
    came_true: Array  # For each row.
    error: float = 0  # As a multiple of a constant's.
    stretch: float = 1  # With which the interval covers as it should.


def judgements(target: Target, task: tuple[Sequence[Fold], int, int]) -> dict[str, Judgement]:
    """Of each outcome, from the folds, the number of rows and a seed."""
    (folds, total, seed), tables, kinds = task, dict[str, list[Array]](), dict[str, Predictive]()
    rng = np.random.default_rng(seed)
    samples = math.ceil(min(_SAMPLES / len(folds[0].positions), _MOST_AT_ONCE / total))
    for positions, rows in folds:
        parts = dict[str, list[Predictive]]()
        for x in positions:
            for name, each in predictions(target, x, total, samples, rng).items():
                kinds[name] = _at(each, rows)
                parts.setdefault(name, []).append(kinds[name])
        for name, own in parts.items():
            table = _table(own)
            tables.setdefault(name, []).append(table[:, np.isfinite(table).all(axis=0)])
    joined = {name: np.hstack(each) for name, each in tables.items()}
    return {
        name: _of_numbers(table, kinds[name].is_discrete, rng)
        if kinds[name].probabilities is None
        else _of_classes(table[0], table[1:])
        for name, table in joined.items()
        if table.size
    }


def _at(whole: Predictive, rows: Places) -> Predictive:
    observed, mean, variance, samples = (each[..., rows] for each in whole[:4])
    probabilities = None if whole.probabilities is None else whole.probabilities[:, rows]
    return Predictive(observed, mean, variance, samples, probabilities, whole.is_discrete)


def _table(parts: Sequence[Predictive]) -> Array:
    """A column for each row: the outcome, and what the mixture of the parts says of it."""
    observed = parts[0].observed
    if classes := [each.probabilities for each in parts if each.probabilities is not None]:
        return np.vstack([observed, np.mean(classes, axis=0)])
    mean, samples = (
        np.mean([each.mean for each in parts], axis=0),
        np.vstack([each.samples for each in parts]),
    )
    below, equal = (samples < observed).mean(axis=0), (samples == observed).mean(axis=0)
    return np.vstack([observed, mean, below, equal, np.quantile(samples, _ENDS, axis=0, method="hazen")])


def _of_numbers(table: Array, is_discrete: bool, rng: Generator) -> Judgement:
    observed, mean, below, equal, lower, upper = table
    # The least level at which a central interval holds each row. A count takes a random place among its ties.
    levels = np.abs(2 * (below + equal * rng.random(len(equal))) - 1)
    inside = levels <= _LEVELS[:, None]
    rmse, coverage = float(np.sqrt(np.mean((observed - mean) ** 2))), float(inside[-1].mean())
    claim = f"the {HDI_PROBABILITY:.0%} interval"
    words = f"RMSE {rmse:.4g}, against an sd of {observed.std():.4g}; {claim} covers {coverage:.1%}"
    curve = np.column_stack([_LEVELS, inside.mean(axis=1)])
    figures, error = {"rmse": rmse, "coverage": coverage}, float(rmse / (observed.std() or math.inf))
    stretch = 1 if is_discrete else _stretch(observed - mean, mean - lower, upper - mean)
    return Judgement(figures, words, curve, claim, HDI_PROBABILITY, inside[-1], error, stretch)


@np.errstate(all="ignore")
def _stretch(errors: Array, down: Array, up: Array) -> float:
    """The conformal factor. A lopsided interval is left alone, since it may end near a bound."""
    if len(errors) < _LEAST_ROWS or not abs(np.median((up - down) / (up + down))) < _LOPSIDED:
        return 1
    ratios = np.nan_to_num(np.abs(errors) / np.where(errors < 0, down, up))
    return float(np.clip(np.quantile(ratios, HDI_PROBABILITY, method="weibull"), *_STRETCHES))


def _of_classes(observed: Array, probabilities: Array) -> Judgement:
    is_right, stated = probabilities.argmax(axis=0) == observed, float(probabilities.max(axis=0).mean())
    bins = np.minimum(10 * probabilities, 9).astype(int)
    came_true = np.arange(len(probabilities))[:, None] == observed
    curve = np.array(
        [(probabilities[bins == k].mean(), came_true[bins == k].mean()) for k in np.unique(bins)]
    )
    accuracy, commonest = float(is_right.mean()), came_true.mean(axis=1).max()
    words = f"{accuracy:.1%} right, against {commonest:.1%} for the commonest class; confidence {stated:.1%}"
    return Judgement(
        {"accuracy": accuracy, "confidence": stated}, words, curve, "its choice", stated, is_right
    )
