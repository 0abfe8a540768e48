"""Minibatch Adam on the model's own gradient, as machine code."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bmod.plugins import Array
from bmod.plugins.kernels import Kernel, Model, compiled, copy, dot, evaluate, fill_normal, uniform

Places = NDArray[np.int64]

_MOMENTUM, _MEMORY = 0.9, 0.99
_FLAT = 0.01  # Added to a squared slope, so that the steps are finite where there is none.
_LONGEST = 2.0  # A gradient is cut to this multiple of the recent ones' length.
_RAMP = 0.05  # The share of a round over which the learning rate rises.

ROUND = np.dtype(
    [(name, float) for name in ("rate", "dropout", "length")]
    + [(name, np.int64) for name in ("steps", "taken", "cursor")]
)


class State(NamedTuple):
    """The weights of networks come first. To maximise an ELBO, `x` has means and then logarithms of sds."""

    x: Array
    scales: Array  # Of the steps. The moments are of slopes in these units.
    pull: Array  # Added to every gradient.
    mean: Array
    square: Array
    round: NDArray[np.void]


class Rows(NamedTuple):
    order: Places  # Those to train on.
    weights: Array  # For each row of the data.
    batch: Places  # The model reads this and the next.
    batch_weights: Array


class Scratch(NamedTuple):
    point: Array  # Where the model is evaluated, if the position is masked or shaken first.
    value: Array
    gradient: Array
    noise: Array  # For the last coordinates, which are drawn.
    units: Places  # For each coordinate, the hidden unit whose output it multiplies, from 1, or else 0.
    kept: Array  # What each unit is multiplied by.


@Kernel
def train(model: Model, state: State, rows: Rows, scratch: Scratch, rng: Generator) -> int:
    """One round, over which the learning rate falls to zero. Returns the code of any fault."""
    round, gradient, rate = state.round[0], scratch.gradient, 0.0
    x, point, dim = state.x, scratch.point, len(scratch.point)
    has_sds = len(x) > dim
    for step in range(round["steps"]):
        round["cursor"] = _next_batch(rows, round["cursor"], rng)
        if round["dropout"]:
            for unit in range(1, len(scratch.kept)):
                scratch.kept[unit] = (uniform(rng) >= round["dropout"]) / (1 - round["dropout"])
            _mask(x, scratch.units, scratch.kept, point)
        elif has_sds:
            fill_normal(rng, point)
            for i in range(dim):
                point[i] = x[i] + math.exp(x[dim + i]) * point[i]
        else:
            copy(x, point)
        code = evaluate(model, point, scratch.value, gradient)
        if code < 0:
            return code
        if round["dropout"]:
            _mask(gradient, scratch.units, scratch.kept, gradient)
        for i in range(len(x) - dim):
            gradient[dim + i] = gradient[i] * (point[i] - x[i]) + 1  # The 1 is the entropy's.
        length = math.sqrt(dot(gradient, gradient))
        if code or not length < math.inf:
            _move(x, state.mean, state.square, state.scales, -rate)
            continue
        share = min(1.0, _LONGEST * round["length"] / length) if round["length"] else 1.0
        round["taken"] += 1
        weight = max(1 - _MEMORY, 1 / round["taken"])
        round["length"] += weight * (share * length - round["length"])
        _learn(state, gradient, share, weight)
        progress = (step + 0.5) / round["steps"]
        rate = round["rate"] * min(progress / _RAMP, (1 - progress) / (1 - _RAMP))
        _move(x, state.mean, state.square, state.scales, rate)
        _diffuse(state, scratch.noise, rate, rng)
    return 0


@compiled
def _next_batch(rows: Rows, here: int, rng: Generator) -> int:
    """Shuffles as it goes, so that each epoch has every row once."""
    order = rows.order
    for k in range(len(rows.batch)):
        other = here + int(uniform(rng) * (len(order) - here))
        order[here], order[other] = order[other], order[here]
        rows.batch[k], rows.batch_weights[k] = order[here], rows.weights[order[here]]
        here = here + 1 if here + 1 < len(order) else 0
    return here


@compiled
def _mask(source: Array, units: Places, kept: Array, out: Array) -> None:
    for i in range(len(source)):
        out[i] = source[i] * kept[np.uint64(units[i])]


@compiled
def _learn(state: State, gradient: Array, share: float, weight: float) -> None:
    mean, square, scales, pull = state.mean, state.square, state.scales, state.pull
    for i in range(len(mean)):
        slope = share * scales[i] * (gradient[i] + pull[i])
        mean[i] += (1 - _MOMENTUM) * (slope - mean[i])
        square[i] += weight * (slope * slope + _FLAT - square[i])


@compiled
def _move(x: Array, mean: Array, square: Array, scales: Array, rate: float) -> None:
    for i in range(len(x)):
        x[i] += rate * scales[i] * mean[i] / math.sqrt(square[i])


@compiled
def _diffuse(state: State, noise: Array, rate: float, rng: Generator) -> None:
    """Langevin's noise, with which a parameter beside the networks is drawn, not optimised."""
    if len(noise):
        fill_normal(rng, noise)
    for k in range(len(noise)):
        i = len(state.x) - len(noise) + k
        state.x[i] += noise[k] * state.scales[i] * math.sqrt(2 * rate / math.sqrt(state.square[i]))
