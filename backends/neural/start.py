"""Where training begins: each member with its own weights, and all with the same other parameters."""

from collections.abc import Iterable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bmod.plugins import Array, BmodError, Minibatch, Target
from bmod.plugins.starts import starting_point

from ..gaussian.lbfgs import ascend
from .adam import Places
from .layout import Layout
from .members import Member, Round, all_trained
from .schedule import SHORTEST

_TOLERANCE, _MOST_STEPS = 0.1, 100
_SAMPLE = 10_000
_NUDGE = 1e-3


class Start:
    def __init__(self, target: Target, rng: Generator) -> None:
        self._target, self._rng, self.evaluations = target, rng, 0
        self.layout, self.rows = layout, rows = Layout(target), target.minibatch(1).total
        self.sample = sample = target.minibatch(min(rows, _SAMPLE))  # It stands for all the rows.
        sample.rows[:], sample.weights[:] = rng.permutation(rows)[:_SAMPLE], rows / len(sample.rows)
        prior, is_weight = target.minibatch(1).native, np.arange(layout.dim) < layout.weights
        x = np.zeros(layout.dim)
        if not np.isfinite(sample.native.value_and_grad(x)[0]) and not is_weight.all():
            x[~is_weight] = starting_point(target, rng, 1)[~is_weight]
        value, slope = sample.native.value_and_grad(x)
        if not np.isfinite(value):
            raise _no_start(target.explain(x))
        # Those that only a prior mentions stay as they are, or the scale of a hierarchy would collapse.
        free = ~is_weight & (np.abs(slope - prior.value_and_grad(x)[1]) > 1e-12 * np.abs(slope))
        for *_, last in layout.networks:
            free[last.biases] = True
        self.x = _climbed(sample, x, free)
        here, nearby = (prior.value_and_grad(self.x + step * is_weight)[1] for step in (0, _NUDGE))
        self._precision = is_weight * (here - nearby) / _NUDGE  # Of each weight's prior.

    def members(self, held_out: Iterable[Places], batch_size: int) -> list[Member]:
        """A round of steps that have no length measures the scales of their other parameters."""
        members = [self._member(rows) for rows in held_out]
        self.evaluations += SHORTEST * len(members)
        return all_trained(self._target, members, Round(SHORTEST, batch_size, 0, 0, False), self._rng)

    def _member(self, held_out: Places) -> Member:
        spreads, init = self.layout.spreads(self._rng), self._target.init
        spreads /= np.sqrt(np.maximum(self._precision * spreads**2, 1))  # Never wider than the prior.
        anchor = spreads * self._rng.standard_normal(len(spreads))
        x = init(self.x + anchor, self._rng) if init else self.x + anchor
        return Member(
            x, self.layout.scales * np.maximum(np.abs(self.x), 1), self._precision * anchor, held_out
        )


def _climbed(sample: Minibatch, x: Array, free: NDArray[np.bool_]) -> Array:
    """Adam's steps are short, and would take long to reach a noise level of thousands."""

    def objective(point: Array) -> tuple[float, Array]:
        value, slope = sample.native.value_and_grad(point)
        return (value if np.isfinite(slope).all() else -np.inf), slope * free

    with np.errstate(all="ignore"):
        *_, top = ascend(objective, x, _TOLERANCE, _MOST_STEPS)
    return top.x


def _no_start(cause: BmodError | None) -> BmodError:
    message = "the model must accept a network whose outputs are near zero"
    hint = "keep each argument of the likelihood in range, as with exp(f) for a scale, or inv_logit(f)"
    return (
        BmodError(f"{message}: {cause.message}", cause.span, hint) if cause else BmodError(message, hint=hint)
    )
