"""Minibatch Adam on the model's own gradient, as machine code."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bmod.plugins import Array
from bmod.plugins.kernels import Kernel, Model, compiled, dot, evaluate, fill_normal, uniform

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
    """The weights of networks are the first coordinates."""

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


class Masks(NamedTuple):
    units: Places  # For each coordinate, the hidden unit whose output it multiplies, from 1, or else 0.
    kept: Array  # What each unit is multiplied by.
    masked: Array  # The position.


class Scratch(NamedTuple):
    value: Array
    gradient: Array
    noise: Array  # One for each coordinate that is not a weight.


@Kernel
def train(model: Model, state: State, rows: Rows, masks: Masks, scratch: Scratch, rng: Generator) -> int:
    """One round, over which the learning rate falls to zero. Returns the code of any fault."""
    round, gradient, rate = state.round[0], scratch.gradient, 0.0
    for step in range(round["steps"]):
        round["cursor"] = _next_batch(rows, round["cursor"], rng)
        if round["dropout"]:
            _drop(state.x, masks, round["dropout"], rng)
        code = evaluate(model, masks.masked if round["dropout"] else state.x, scratch.value, gradient)
        if code < 0:
            return code
        length = math.sqrt(dot(gradient, gradient))
        if code or not length < math.inf:
            _move(state, -rate)
            continue
        if round["dropout"]:
            _mask(gradient, masks, gradient)
        share = min(1.0, _LONGEST * round["length"] / length) if round["length"] else 1.0
        round["taken"] += 1
        weight = max(1 - _MEMORY, 1 / round["taken"])
        round["length"] += weight * (share * length - round["length"])
        _learn(state, gradient, share, weight)
        progress = (step + 0.5) / round["steps"]
        rate = round["rate"] * min(progress / _RAMP, (1 - progress) / (1 - _RAMP))
        _move(state, rate)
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
def _drop(x: Array, masks: Masks, rate: float, rng: Generator) -> None:
    for unit in range(1, len(masks.kept)):
        masks.kept[unit] = (uniform(rng) >= rate) / (1 - rate)
    _mask(x, masks, masks.masked)


@compiled
def _mask(source: Array, masks: Masks, out: Array) -> None:
    for i in range(len(source)):
        out[i] = source[i] * masks.kept[np.uint64(masks.units[i])]


@compiled
def _learn(state: State, gradient: Array, share: float, weight: float) -> None:
    mean, square, scales, pull = state.mean, state.square, state.scales, state.pull
    for i in range(len(mean)):
        slope = share * scales[i] * (gradient[i] + pull[i])
        mean[i] += (1 - _MOMENTUM) * (slope - mean[i])
        square[i] += weight * (slope * slope + _FLAT - square[i])


@compiled
def _move(state: State, rate: float) -> None:
    x, mean, square, scales = state.x, state.mean, state.square, state.scales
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
