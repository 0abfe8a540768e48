"""One transition of multinomial NUTS, without recursion or copying.

Subtrees wait on a stack, and merge like the carries of a binary counter. The bottom one is the
trajectory so far. Points stay in the slots where the integrator wrote them; trees refer to them by index.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bmod.plugins import Array
from bmod.plugins.kernels import Model, compiled, compiled_sum, copy, uniform

from ..hamiltonian.chain import Chain
from ..hamiltonian.integrator import (
    DISPLACEMENT,
    GRADIENT,
    MOMENTUM,
    MOST_ENERGY_ERROR,
    POSITION,
    ROUGH_ENERGY_ERROR,
    integrate,
    kinetic_energy,
    launch,
    new_points,
    reverse,
    stride_of,
)
from ..hamiltonian.step_size import jittered_step

_LOG_DENSITY, _ENERGY = range(2)
_LARGEST_LOG_WEIGHT = 600.0  # Weights stay finite; only a chain on its way in ever gains this much.

_TREE = np.dtype(
    [
        ("first", np.int64),  # The slots of its two ends, in the order of integration.
        ("last", np.int64),
        ("sample", np.int64),
        ("held", np.int64),  # A bit for each slot that this tree or one below it needs.
        ("depth", np.int64),
        ("weight", float),  # The sum of exp(-energy error) over its points.
    ]
)

STATS = np.dtype(
    [
        *((name, float) for name in ("lp", "energy", "step_size", "acceptance_rate")),
        *((name, np.int64) for name in ("n_steps", "tree_depth")),
        *((name, bool) for name in ("diverging", "rejected", "reached_max_treedepth")),
    ],
    align=True,
)


class Workspace(NamedTuple):
    points: Array
    values: Array  # For each slot, its log density and its energy.
    trees: NDArray[np.void]


def new_workspace(dim: int, max_depth: int) -> Workspace:
    slots = 3 * (max_depth + 1) + 3
    return Workspace(new_points(slots, dim), np.empty((slots, 2)), np.empty(max_depth + 2, _TREE))


@compiled
def transition(
    model: Model, chain: Chain, max_depth: int, work: Workspace, rng: Generator, stats: Any
) -> tuple[int, bool, float, bool]:
    """Moves the chain and fills `stats`, which comes zeroed.

    Returns 0 or the model's fault, whether the chain moved, the mean symmetric acceptance, and whether
    the trajectory was rough.
    """
    points, values, trees, tally = work.points, work.values, work.trees, chain.tally[0]
    stats["step_size"] = jittered_step(chain.step[0], rng)
    stride, rough = stride_of(chain.metric, stats["step_size"]), False
    launch(chain.metric, chain.position, chain.gradient, rng, points)
    start_energy = kinetic_energy(points[0]) - tally["log_density"]
    values[0, _LOG_DENSITY], values[0, _ENERGY] = tally["log_density"], start_energy
    whole = trees[0]
    _make_leaf(whole, 0, 1.0, 0)
    top, leaves, acceptance, symmetric_acceptance = 0, 0, 0.0, 0.0

    while top >= 0:
        if top == 0:
            if whole["depth"] == max_depth:
                stats["reached_max_treedepth"] = True
                break
            if uniform(rng) < 0.5:
                whole["first"], whole["last"], stride = whole["last"], whole["first"], reverse(stride)
        source, held = trees[top]["last"], trees[top]["held"]
        slot, code = source, 0
        for _ in range(tally["substeps"]):
            source, slot = slot, _free_slot(held | 1 << slot)
            code = integrate(model, chain.metric, stride, points, source, slot, values[slot])
            stats["n_steps"] += 1
            if code:
                break
        leaves += 1
        # Where the model fails, the energy halfway tells a blown-up step from an edge of the support.
        energy = kinetic_energy(points[slot]) - values[slot if code == 0 else source, _LOG_DENSITY]
        diverged = not -math.inf < energy - start_energy < MOST_ENERGY_ERROR
        rough |= diverged or energy - start_energy > ROUGH_ENERGY_ERROR
        if code < 0 or (code > 0 and not diverged):
            copy(points[slot, POSITION], chain.failure)
        if code < 0:
            return code, False, 0.0, False
        if diverged or code > 0:
            stats["diverging"], stats["rejected"] = diverged, not diverged
            break
        weight = math.exp(min(start_energy - energy, _LARGEST_LOG_WEIGHT))
        acceptance += min(weight, 1.0)
        symmetric_acceptance += 2 * min(weight, 1.0) / (1 + weight)
        values[slot, _ENERGY] = energy
        _make_leaf(trees[top + 1], slot, weight, held)
        top = _carry(work, top + 1, stride.size, rng)

    sample = whole["sample"]
    copy(points[sample, POSITION], chain.position)
    copy(points[sample, GRADIENT], chain.gradient)
    stats["lp"] = tally["log_density"] = values[sample, _LOG_DENSITY]
    stats["energy"], stats["acceptance_rate"] = values[sample, _ENERGY], acceptance / leaves
    stats["tree_depth"] = whole["depth"]
    return 0, sample != 0, symmetric_acceptance / leaves, rough


@compiled
def _make_leaf(tree: Any, slot: int, weight: float, held_below: int) -> None:
    tree["first"] = tree["last"] = tree["sample"] = slot
    tree["held"], tree["depth"], tree["weight"] = held_below | 1 << slot, 0, weight


@compiled
def _free_slot(held: int) -> int:
    slot = 1  # Slot 0 is always the start.
    while held >> slot & 1:
        slot += 1
    return slot


@compiled
def _carry(work: Workspace, top: int, step: float, rng: Generator) -> int:
    """Merges trees of equal depth. Returns the new top of the stack, or -1 after a U-turn."""
    points, trees = work.points, work.trees
    while top > 0 and trees[top]["depth"] == trees[top - 1]["depth"]:
        old, new = trees[top - 1], trees[top]
        top -= 1
        # The two further tests catch a turn that falls between the halves.
        turned = _turned(points, old["first"], new["last"], step) or (
            old["depth"] > 0
            and (
                _turned(points, old["first"], new["first"], step)
                or _turned(points, old["last"], new["last"], step)
            )
        )
        total = old["weight"] + new["weight"]
        # The whole trajectory favours its new half, which is valid and moves further.
        if uniform(rng) * (total if top else old["weight"]) < new["weight"]:
            old["sample"] = new["sample"]
        old["last"], old["depth"], old["weight"] = new["last"], old["depth"] + 1, total
        held_below = trees[top - 1]["held"] if top else 0
        old["held"] = held_below | 1 << old["first"] | 1 << old["last"] | 1 << old["sample"]
        if turned:
            return -1
    return top


@compiled_sum
def _turned(points: Array, first: int, last: int, step: float) -> bool:
    """Whether going on at either end would bring the two closer."""
    start, end = points[first], points[last]
    at_start = at_end = 0.0
    for i in range(points.shape[2]):
        span = end[DISPLACEMENT, i] - start[DISPLACEMENT, i]
        at_start += span * start[MOMENTUM, i]
        at_end += span * end[MOMENTUM, i]
    return step * at_start < 0 or step * at_end < 0
