"""The calibrated draws of a finished training, and what the held-out rows say of them."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from bmod.plugins import Approximated, Doubt, Report, Target

from . import held_out
from .training import Course, Training

_SHORTFALL, _WORST_SHORTFALL = 0.03, 0.1  # Of a share that comes true, beyond two standard errors.
_STILL_GAINING = 0.25  # In the log density of a row, over the last round, beyond two standard errors.
_MOST_REFUSED, _WORST_ERROR = 0.05, 1.5
_LEAST_HELD_OUT = 20


def judged(target: Target, training: Training, course: Course, draws: int, rng: Generator) -> Approximated:
    stage, calibration, plan = course.chosen, course.chosen.result.calibration, training.schedule
    epochs, count = stage.steps / plan.steps_per_epoch, len(stage.result.scores)
    folds = [fold._replace(positions=calibration.apply(fold.positions)) for fold in stage.folds]
    (judgements,) = target.map(held_out.judgements, [(folds, training.rows, int(rng.integers(2**63)))])
    members = f"{len(stage.members)} member{'s' * (len(stage.members) > 1)}"
    dropout = f", dropout {course.dropout:g}" * bool(course.dropout)
    length = f"{epochs:,.{int(epochs < 10)}f} epochs in batches of {plan.batch_size}"
    findings = [
        f"Training: {members}{dropout}, {length}{', stopped early' * (stage.steps < sum(plan.lengths))}.",
        f"On {count:,} held-out rows: negative log density {-stage.score:.3f} a row.",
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
    # Predictions take one factor for all their outcomes.
    if len(judgements) == 1 and (stretch := next(iter(judgements.values())).stretch) != 1:
        extras["interval_scale"] = np.array(stretch)
        findings.append(f"Predicted intervals are stretched by {stretch:.2f} to cover as stated.")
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


def _of_outcome(name: str, judgement: held_out.Judgement) -> Iterator[Doubt]:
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
            severe=bool(shortfall > _WORST_SHORTFALL),
        )
