"""One trajectory of multinomial NUTS, without recursion or copying.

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
    MOMENTUM,
    MOST_ENERGY_ERROR,
    POSITION,
    ROUGH_ENERGY_ERROR,
    integrate,
    kinetic_energy,
    new_points,
    reverse,
    stride_of,
)

LOG_DENSITY, ENERGY = range(2)
TURNED, CUT_SHORT, REJECTED, UNSTABLE = range(
    4
)  # How a trajectory ends. A negative end is the model's fault.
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


class Path(NamedTuple):
    end: int
    sample: int  # The slot of the point that it offers.
    depth: int
    steps: int
    acceptance: float  # These two are means over its points.
    symmetric_acceptance: float
    rough: bool


class Workspace(NamedTuple):
    points: Array
    values: Array  # For each slot, its log density and its energy.
    trees: NDArray[np.void]


def new_workspace(dim: int, max_depth: int) -> Workspace:
    slots = 3 * (max_depth + 1) + 3
    return Workspace(new_points(slots, dim), np.empty((slots, 2)), np.empty(max_depth + 2, _TREE))


@compiled
def explore(
    model: Model,
    chain: Chain,
    step: float,
    halvings: int,
    max_depth: int,
    is_strict: bool,
    work: Workspace,
    rng: Generator,
) -> Path:
    """The trajectory through slot 0. It ends as unstable if it diverges or, if `is_strict`, gets rough.

    Roughness is in the span of its energies, which is the same from whichever of its points it is grown.
    """
    points, values, trees, tally = work.points, work.values, work.trees, chain.tally[0]
    stride = stride_of(chain.metric, step / (1 << halvings))
    substeps, depth = tally["substeps"] << halvings, min(max_depth - halvings, tally["depth"])
    start_energy = lowest = highest = values[0, ENERGY]
    whole = trees[0]
    _make_leaf(whole, 0, 1.0, 0)
    top, steps, leaves, end = 0, 0, 0, TURNED
    acceptance, symmetric_acceptance, rough = 0.0, 0.0, False

    while top >= 0:
        if top == 0:
            if whole["depth"] == depth:
                end = CUT_SHORT
                break
            if uniform(rng) < 0.5:
                whole["first"], whole["last"], stride = whole["last"], whole["first"], reverse(stride)
        source, held = trees[top]["last"], trees[top]["held"]
        slot, code = source, 0
        for _ in range(substeps):
            source, slot = slot, _free_slot(held | 1 << slot)
            code = integrate(model, chain.metric, stride, points, source, slot, values[slot])
            steps += 1
            if code:
                break
        leaves += 1
        # Where the model fails, the energy halfway tells a blown-up step from an edge of the support.
        energy = kinetic_energy(points[slot]) - values[slot if code == 0 else source, LOG_DENSITY]
        diverged = not -math.inf < energy - start_energy < MOST_ENERGY_ERROR
        if code < 0 or (code > 0 and not diverged):
            copy(points[slot, POSITION], chain.failure)
            end = code if code < 0 else REJECTED
            break
        lowest, highest = min(lowest, energy), max(highest, energy)
        rough = diverged or highest - lowest > ROUGH_ENERGY_ERROR
        if diverged or (rough and is_strict):
            end = UNSTABLE
            break
        weight = math.exp(min(start_energy - energy, _LARGEST_LOG_WEIGHT))
        acceptance += min(weight, 1.0)
        symmetric_acceptance += 2 * min(weight, 1.0) / (1 + weight)
        values[slot, ENERGY] = energy
        _make_leaf(trees[top + 1], slot, weight, held)
        top = _carry(work, top + 1, stride.size, rng)

    return Path(
        end, whole["sample"], whole["depth"], steps, acceptance / leaves, symmetric_acceptance / leaves, rough
    )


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
