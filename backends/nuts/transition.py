"""One draw of NUTS. A trajectory whose steps prove unstable is taken again with steps half as long.

This is delayed rejection. The point that shorter steps lead to is kept only if, from there too, all the
longer ones prove unstable. Then the way back is as likely as the way there, and the chain is exact.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from bmod.plugins.kernels import Model, compiled, copy

from ..hamiltonian.adaptation import adapt
from ..hamiltonian.chain import OPENING, SAMPLING, Chain
from ..hamiltonian.integrator import GRADIENT, POSITION, kinetic_energy, launch
from ..hamiltonian.step_size import jittered_step
from .trajectory import CUT_SHORT, ENERGY, LOG_DENSITY, REJECTED, UNSTABLE, Workspace, explore

STATS = np.dtype(
    [
        *((name, float) for name in ("lp", "energy", "step_size", "acceptance_rate")),
        *((name, np.int64) for name in ("n_steps", "tree_depth", "halvings")),
        *((name, bool) for name in ("diverging", "rejected", "reached_max_treedepth")),
    ],
    align=True,
)


@compiled
def transition(
    model: Model, chain: Chain, max_depth: int, max_halvings: int, work: Workspace, rng: Generator, stats: Any
) -> int:
    """Moves the chain, lets warm-up learn, and fills `stats`, which comes zeroed. Returns 0 or a fault."""
    points, values, tally = work.points, work.values, chain.tally[0]
    step = stats["step_size"] = jittered_step(chain.step[0], rng)
    launch(chain.metric, chain.position, chain.gradient, rng, points)
    stats["lp"] = values[0, LOG_DENSITY] = tally["log_density"]
    stats["energy"] = values[0, ENERGY] = kinetic_energy(points[0]) - tally["log_density"]
    # On its way in, a chain must be free to lose energy.
    last = 0 if tally["phase"] == OPENING else min(max_halvings, max_depth - 1)
    level, sample, moved, is_checking, symmetric_acceptance, rough = 0, 0, False, False, 0.0, False

    # Down the levels until one is stable, and then back up from its point. One call, as each is inlined.
    while level >= 0:
        path = explore(model, chain, step, level, max_depth, level < last, work, rng)
        stats["n_steps"] += path.steps
        if path.end < 0:
            return path.end
        if is_checking:
            moved = path.end == UNSTABLE
        else:
            if level == 0:
                stats["acceptance_rate"], symmetric_acceptance = path.acceptance, path.symmetric_acceptance
                rough = path.rough
            if path.end == UNSTABLE and level < last:
                level += 1
                continue
            stats["halvings"], stats["tree_depth"] = level, path.depth
            stats["diverging"], stats["rejected"] = path.end == UNSTABLE, path.end == REJECTED
            stats["reached_max_treedepth"] = path.end == CUT_SHORT and max_depth - level < tally["depth"]
            sample, moved, is_checking = path.sample, path.sample != 0, True
            if level:
                for row in range(points.shape[1]):
                    copy(points[sample, row], points[0, row])
                copy(values[sample], values[0])
                sample = 0
        level = level - 1 if moved else -1

    if moved:
        copy(points[sample, POSITION], chain.position)
        copy(points[sample, GRADIENT], chain.gradient)
        stats["lp"] = tally["log_density"] = values[sample, LOG_DENSITY]
        stats["energy"] = values[sample, ENERGY]
    if tally["phase"] != SAMPLING:
        adapt(chain, moved, stats["acceptance_rate"], symmetric_acceptance, rough)
    return 0
