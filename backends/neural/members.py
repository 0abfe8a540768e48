"""One network of several, and its training as a task that can run anywhere."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array, Target
from bmod.plugins.kernels import Model

from .adam import ROUND, Places, Rows, Scratch, State, train
from .layout import Layout
from .scores import emphasis

_MOST_GROWTH = 8  # Of a step's scale, from one round to the next.
_WIDEST = 2500  # A scale is at most the root of this many posterior standard deviations.


class Member(NamedTuple):
    x: Array
    scales: Array
    pull: Array  # It centres the prior of the weights on their first values, which keeps members apart.
    held_out: Places
    refused: float = 0  # The share of the last round's steps that the model rejected.


class Round(NamedTuple):
    steps: int
    batch_size: int
    rate: float
    dropout: float
    emphasised: bool  # Whether rows are weighted by the noise that the member sees in them.


def all_trained(target: Target, members: Sequence[Member], plan: Round, rng: Generator) -> list[Member]:
    """After one more round. The seeds are fixed here, so it does not matter where each one runs."""
    seeds = rng.integers(2**63, size=len(members)).tolist()
    return target.map(_trained, [(each, plan, seed) for each, seed in zip(members, seeds, strict=True)])


def _trained(target: Target, task: tuple[Member, Round, int]) -> Member:
    (member, plan, seed), layout, dim = task, Layout(target), target.dim
    batch, rng = target.minibatch(plan.batch_size), np.random.default_rng(seed)
    order = np.delete(np.arange(batch.total), member.held_out)
    weights = emphasis(target, member.x, batch.total, rng) if plan.emphasised else np.ones(batch.total)
    batches = len(order) / plan.batch_size
    round = np.zeros(1, ROUND)
    round["steps"], round["rate"], round["dropout"] = plan.steps, plan.rate, plan.dropout
    size, drawn = len(member.x), (dim - layout.weights) * (len(member.x) == dim)
    state = State(member.x.copy(), member.scales, member.pull, np.zeros(size), np.ones(size), round)
    rows = Rows(order, weights * batches / weights[order].mean(), batch.rows, batch.weights)
    kept = np.ones(layout.unit_count + 1)
    scratch = Scratch(np.zeros(dim), np.zeros(1), np.zeros(size), np.zeros(drawn), layout.units, kept)
    if code := train(Model(batch.native.function, batch.native.context), state, rows, scratch, rng):
        batch.native.raise_fault(code, scratch.point)

    # Other parameters may have any units. The variance of a batch's slope tells their curvature.
    scales, others = member.scales.copy(), slice(layout.weights, dim)
    curvature = state.square[others] / batches
    scales[others] *= np.minimum(np.sqrt(min(len(order), _WIDEST) / curvature), _MOST_GROWTH)
    return member._replace(x=state.x, scales=scales, refused=1 - round["taken"][0] / plan.steps)
