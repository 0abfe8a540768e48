"""The state of a Metropolis chain. It has a replica at each level of temperature; level 0 is the target."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bmod.plugins import Array

# Beyond this, warm-up could not learn the correlations, and the matrices would cost more than the model.
MOST_CORRELATED = 200

_REPLICA = np.dtype(
    [
        ("log_density", float),
        ("log_reference", float),
        ("heading", np.int64),  # The end of the ladder that it touched last; see `tempering`.
    ]
)
_TALLY = np.dtype(
    [(name, np.int64) for name in ("iteration", "evaluations", "tuned", "thin", "recorded", "round_trips")]
    + [(name, np.int64) for name in ("leaps", "leaps_taken", "extra_iterations")]
    + [(name, bool) for name in ("tuning", "roaming", "leaping")]
)


class Shapes(NamedTuple):
    """What some chains have learnt of the target. The first axis is for those chains."""

    steps: Array  # (chain, level, direction): the typical length of a step.
    directions: Array  # (chain, level, direction, dim). With no directions, steps follow the axes.
    centre: Array  # (chain, dim). These three are of level 0.
    whitening: Array  # (chain, direction, dim): from an offset to its amount of each direction.
    log_volume: Array  # (chain,): the log determinant of the directions.


class Chain(NamedTuple):
    positions: Array  # (level, dim)
    replicas: NDArray[np.void]  # A record for each level.
    ladder: Array  # For each level, the power to which the target is raised.
    refusals: Array  # For each pair of neighbouring levels, the sum of its swaps' chances of refusal.
    shapes: Shapes
    tally: NDArray[np.void]  # One record.
    history: Array  # (draw, level, dim) in the current window of warm-up.


def new_chain(start: Array, log_density: float, log_reference: float, ladder: Array) -> Chain:
    dim, levels = len(start), len(ladder)
    replicas, tally = np.zeros(levels, _REPLICA), np.zeros(1, _TALLY)
    replicas["log_density"], replicas["log_reference"] = log_density, log_reference
    tally["thin"] = 1
    axes = np.eye(dim if dim <= MOST_CORRELATED else 0, dim)
    directions = np.tile(axes, (1, levels, 1, 1))
    return Chain(
        positions=np.tile(np.asarray(start, float), (levels, 1)),
        replicas=replicas,
        ladder=ladder,
        refusals=np.zeros(levels - 1),
        shapes=Shapes(np.ones((1, levels, dim)), directions, np.zeros((1, dim)), axes[None], np.zeros(1)),
        tally=tally,
        history=np.empty((0, levels, dim)),
    )
