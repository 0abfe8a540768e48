"""The two Metropolis moves: a sweep of steps along learnt directions, and a leap to a fresh point."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array
from bmod.plugins.kernels import Model, compiled, copy, dot, evaluate, fill_normal, uniform

from .chain import Chain, Shapes
from .tempering import log_reference

# A step is never short, which wastes an evaluation (Yang and Rodriguez 2013). For a normal, the best
# typical length is this many sd, and is then accepted this often.
STEP_IN_SD, _BEST_ACCEPTANCE = 2.3, 0.29
_WILD_SHARE = 0.1  # These steps are from e^-3 to e^4 times as long, for other modes, tails and necks.
_LONGEST_STEP = 1e150
_LEAP_FREEDOM = 6  # Of the Student's t that leaps are drawn from. It must be even.


class Workspace(NamedTuple):
    proposal: Array
    value: Array
    offset: Array  # Also takes the place of the model's gradient.


def new_workspace(dim: int) -> Workspace:
    return Workspace(np.empty(dim), np.empty(1), np.empty(dim))


@compiled
def acceptance(log_ratio: float) -> float:
    if log_ratio >= 0:
        return 1.0
    return math.exp(log_ratio) if log_ratio < 0 else 0.0  # NaN is refused.


@compiled
def sweep(
    model: Model, chain: Chain, level: int, backward: bool, work: Workspace, rng: Generator
) -> tuple[int, int]:
    """A step along each direction of a random shape. Returns 0 or the fault, and the steps taken."""
    shape, tally, position = (
        int(uniform(rng) * len(chain.shapes.steps)),
        chain.tally[0],
        chain.positions[level],
    )
    steps, directions = chain.shapes.steps[shape, level], chain.shapes.directions[shape, level]
    gain, taken = 3 / math.sqrt(tally["tuned"] + 2), 0
    for count in range(len(steps)):
        along = len(steps) - 1 - count if backward else count
        side = 2 * uniform(rng) - 1
        length = steps[along] * (side + math.copysign(0.5, side))
        wild = tally["roaming"] and uniform(rng) < _WILD_SHARE
        if wild:
            length *= math.exp(7 * uniform(rng) - 3)
        if len(directions):
            for i in range(len(position)):
                work.proposal[i] = position[i] + length * directions[along, i]
        else:
            copy(position, work.proposal)
            work.proposal[along] += length
        fault, chance, moved = _offer(model, chain, level, 0.0, work, rng)
        if fault:
            return fault, 0
        taken += moved
        if tally["tuning"] and not wild:
            steps[along] = min(steps[along] * math.exp(gain * (chance - _BEST_ACCEPTANCE)), _LONGEST_STEP)
    return 0, taken


@compiled
def leap(model: Model, chain: Chain, work: Workspace, rng: Generator) -> int:
    """An independent proposal from a mixture of the shapes, which carries a chain between their modes."""
    shapes, tally = chain.shapes, chain.tally[0]
    shape, product = int(uniform(rng) * len(shapes.centre)), 1.0
    for _ in range(_LEAP_FREEDOM // 2):
        product *= 1 - uniform(rng)
    stretch = math.sqrt(_LEAP_FREEDOM / (-2 * math.log(product)))
    fill_normal(rng, work.offset)
    copy(shapes.centre[shape], work.proposal)
    for along in range(len(work.offset)):
        length, direction = stretch * work.offset[along], shapes.directions[shape, 0, along]
        for i in range(len(direction)):
            work.proposal[i] += length * direction[i]
    back = log_mixture(shapes, chain.positions[0], work.offset)
    forth = log_mixture(shapes, work.proposal, work.offset)
    fault, _chance, moved = _offer(model, chain, 0, back - forth, work, rng)
    tally["leaps"] += 1
    tally["leaps_taken"] += moved
    return fault


@compiled
def log_mixture(shapes: Shapes, x: Array, offset: Array) -> float:
    """The density of a leap to `x`, up to a constant."""
    top, total = -math.inf, 0.0
    for shape in range(len(shapes.centre)):
        for i in range(len(x)):
            offset[i] = x[i] - shapes.centre[shape, i]
        square = 0.0
        for along in range(len(x)):
            square += dot(shapes.whitening[shape, along], offset) ** 2
        term = -shapes.log_volume[shape] - (_LEAP_FREEDOM + len(x)) / 2 * math.log(_LEAP_FREEDOM + square)
        if term > top:
            top, total = term, total * math.exp(top - term) + 1
        else:
            total += math.exp(term - top)
    return top + math.log(total)


@compiled
def _offer(
    model: Model, chain: Chain, level: int, log_odds: float, work: Workspace, rng: Generator
) -> tuple[int, float, bool]:
    """Takes the proposal or not. Returns 0 or the model's fault, the chance, and whether it was taken."""
    chain.tally[0]["evaluations"] += 1
    code = evaluate(model, work.proposal, work.value, work.offset)
    if code:
        return min(code, 0), 0.0, False
    replica, power = chain.replicas[level], chain.ladder[level]
    reference = log_reference(work.proposal) if len(chain.ladder) > 1 else replica["log_reference"]
    log_odds += power * (work.value[0] - replica["log_density"])
    chance = acceptance(log_odds + (1 - power) * (reference - replica["log_reference"]))
    moved = uniform(rng) < chance
    if moved:
        copy(work.proposal, chain.positions[level])
        replica["log_density"], replica["log_reference"] = work.value[0], reference
    return 0, chance, moved
