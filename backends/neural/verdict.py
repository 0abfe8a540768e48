"""The calibrated draws of a finished training, and what the held-out rows say of them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bmod.plugins import Approximated, Array, Doubt, Report, Target
from bmod.plugins.diagnostics import HDI_PROBABILITY

from .scores import Fold, predictions
from .training import Course, Training

_SAMPLES = 100  # For each held-out row, over all the positions that predict it.
_LEVELS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, HDI_PROBABILITY])
_SHORTFALL, _WORST_SHORTFALL = 0.03, 0.1  # Of a share that comes true, beyond two standard errors.
_STILL_GAINING = 0.25  # In the log density of a row, over the last round, beyond two standard errors.
_MOST_REFUSED, _WORST_ERROR = 0.05, 1.5
_LEAST_HELD_OUT = 20


class _Judgement(NamedTuple):
    figures: dict[str, float]
    words: str
    curve: Array  # Stated probabilities, and beside each the share that came true.
    claim: str
    stated: float
    came_true: Array  # For each row.
    error: float = 0  # As a multiple of a constant's.


def judged(target: Target, training: Training, course: Course, draws: int, rng: Generator) -> Approximated:
    stage, calibration, plan = course.chosen, course.chosen.result.calibration, training.schedule
    epochs, held_out = stage.steps / plan.steps_per_epoch, len(stage.result.scores)
    folds = [fold._replace(positions=calibration.apply(fold.positions)) for fold in stage.folds]
    (judgements,) = target.map(_judgements, [(folds, training.rows, int(rng.integers(2**63)))])
    members = f"{len(stage.members)} member{'s' * (len(stage.members) > 1)}"
    dropout = f", dropout {course.dropout:g}" * bool(course.dropout)
    length = f"{epochs:,.{int(epochs < 10)}f} epochs in batches of {plan.batch_size}"
    findings = [
        f"Training: {members}{dropout}, {length}{', stopped early' * (stage.steps < sum(plan.lengths))}.",
        f"On {held_out:,} held-out rows: negative log density {-stage.score:.3f} a row.",
        *(f"  {name}: {each.words}." for name, each in judgements.items()),
    ]
    choices = {
        "members": len(stage.members),
        "epochs": epochs,
        "batch_size": plan.batch_size,
        "steps": course.stages[-1].steps,
        **({"rate": course.dropout} if course.dropout else {}),
        "held_out_nll": -stage.score if math.isfinite(stage.score) else None,
        "held_out": {name: each.figures for name, each in judgements.items()},
    }
    doubts = (
        *_of_training(course),
        *(d for name, each in judgements.items() for d in _of_outcome(name, each)),
    )
    extras = {"calibration": next(iter(judgements.values())).curve} if judgements else {}
    positions = calibration.apply(training.draws(stage.members, course.dropout, draws))
    return Approximated(positions, Report(doubts, choices, training.evaluations, tuple(findings)), extras)


def _of_training(course: Course) -> Iterator[Doubt]:
    stage = course.chosen
    if not math.isfinite(stage.score):
        yield Doubt(
            "The model gives some held-out row no density at all. Keep each argument of the likelihood in "
            "range with exp or softplus, or lower --learning-rate.",
            severe=True,
        )
    if (refused := max(member.refused for member in stage.members)) > _MOST_REFUSED:
        yield Doubt(
            f"The model rejected {refused:.0%} of a member's steps. Keep each argument of the likelihood in "
            "range with exp or softplus, and declare the bounds of parameters.",
            severe=True,
        )
    if (count := len(stage.result.scores)) < _LEAST_HELD_OUT:
        yield Doubt(
            f"Only {count} rows were held out, too few to calibrate the intervals. Use --backend nuts."
        )
    if len(stage.members) == 1 and not course.dropout:
        yield Doubt("One member has no spread, so the fit says nothing of what the model does not know.")
    if stage is course.stages[-1]:
        gain, error = stage.gain_over(course.stages[-2]) if course.stages[1:] else (math.inf, 0)
        if gain - 2 * error > _STILL_GAINING:
            yield Doubt("The held-out rows were still gaining when the training ended. Raise --epochs.")


def _of_outcome(name: str, judgement: _Judgement) -> Iterator[Doubt]:
    if judgement.error > _WORST_ERROR:
        yield Doubt(
            f"On held-out rows, the fit misses '{name}' by {judgement.error:.2g} times as much as a constant "
            f"would. Put the network's output in the outcome's units, as in 'mean({name}) + sd({name}) * f'.",
            severe=True,
        )
    stated, share = judgement.stated, judgement.came_true.mean()
    shortfall = stated - share - 2 * math.sqrt(stated * (1 - stated) / len(judgement.came_true))
    if shortfall > _SHORTFALL:
        yield Doubt(
            f"The fit is too sure of '{name}': {judgement.claim} should hold for {stated:.0%} of the "
            f"held-out rows, and holds for {share:.0%}. Give the likelihood more noise or heavier tails.",
            severe=shortfall > _WORST_SHORTFALL,
        )


def _judgements(target: Target, task: tuple[Sequence[Fold], int, int]) -> dict[str, _Judgement]:
    (folds, total, seed), parts = task, dict[str, list[Array]]()
    rng, samples = np.random.default_rng(seed), math.ceil(_SAMPLES / len(folds[0].positions))
    has_classes = dict[str, bool]()
    for positions, rows in folds:
        tables = dict[str, list[Array]]()
        for x in positions:
            for name, each in predictions(target, x, total, samples, rng).items():
                has_classes[name], observed = each.probabilities is not None, each.observed[rows]
                if each.probabilities is None:  # The mean, and where the outcome falls among the samples.
                    own = each.samples[:, rows]
                    figures = [each.mean[rows], (own < observed).mean(axis=0), (own == observed).mean(axis=0)]
                else:
                    figures = [*each.probabilities[:, rows]]
                tables.setdefault(name, []).append(np.array([observed, *figures]))
        for name, own_tables in tables.items():
            table = np.vstack([own_tables[0][0], np.mean(own_tables, axis=0)[1:]])
            parts.setdefault(name, []).append(table[:, np.isfinite(table).all(axis=0)])
    joined = {name: np.hstack(each) for name, each in parts.items()}
    return {
        name: _of_classes(table[0], table[1:]) if has_classes[name] else _of_numbers(table, rng)
        for name, table in joined.items()
        if table.size
    }


def _of_numbers(table: Array, rng: Generator) -> _Judgement:
    observed, mean, below, equal = table
    # The least level at which a central interval holds each row. A count takes a random place among its ties.
    levels = np.abs(2 * (below + equal * rng.random(len(equal))) - 1)
    inside = levels <= _LEVELS[:, None]
    rmse, coverage = float(np.sqrt(np.mean((observed - mean) ** 2))), float(inside[-1].mean())
    claim = f"the {HDI_PROBABILITY:.0%} interval"
    words = f"RMSE {rmse:.4g}, against an sd of {observed.std():.4g}; {claim} covers {coverage:.1%}"
    curve = np.column_stack([_LEVELS, inside.mean(axis=1)])
    figures, error = {"rmse": rmse, "coverage": coverage}, rmse / (observed.std() or math.inf)
    return _Judgement(figures, words, curve, claim, HDI_PROBABILITY, inside[-1], float(error))


def _of_classes(observed: Array, probabilities: Array) -> _Judgement:
    is_right, stated = probabilities.argmax(axis=0) == observed, float(probabilities.max(axis=0).mean())
    bins = np.minimum(10 * probabilities, 9).astype(int)
    came_true = np.arange(len(probabilities))[:, None] == observed
    curve = np.array(
        [(probabilities[bins == k].mean(), came_true[bins == k].mean()) for k in np.unique(bins)]
    )
    accuracy, commonest = float(is_right.mean()), came_true.mean(axis=1).max()
    words = f"{accuracy:.1%} right, against {commonest:.1%} for the commonest class; confidence {stated:.1%}"
    return _Judgement(
        {"accuracy": accuracy, "confidence": stated}, words, curve, "its choice", stated, is_right
    )
