"""Mean field for a model with networks, by Adam from small random weights.

The usual start, a mode, is a network that has learnt its rows by heart, and fixed draws would be learnt too.
"""

import numpy as np
from numpy.random import Generator

from bmod.plugins import Approximated, Target

from ..gaussian.density import Density
from ..gaussian.normal import Normal, balanced_draws
from ..gaussian.verdict import draw_and_weigh
from ..neural import RATE
from ..neural.members import Round, all_trained
from ..neural.schedule import schedule
from ..neural.start import Start
from . import AdviOptions

_FIRST_SD = 1e-3  # As a share of a step's scale.
_SD_SCALE = 0.1  # The sds grow slowly, or their noise would drown what the means are learning.
_ELBO_DRAWS, _WEIGHED = 16, 256


class NetworkAdvi:
    def __init__(self, target: Target, options: AdviOptions) -> None:
        self._target, self._options = target, options

    @np.errstate(all="ignore")
    def fit(self, draws: int, rng: Generator) -> Approximated:
        target, dim, start = self._target, self._target.dim, Start(self._target, rng)
        plan = schedule(start.rows, min(self._options.batch_size or 0, start.rows), None)
        (member,) = start.members([np.zeros(0, np.int64)], plan.batch_size)
        member = member._replace(
            x=np.r_[member.x, np.log(_FIRST_SD * member.scales)],
            scales=np.r_[member.scales, np.where(np.arange(dim) < start.layout.weights, _SD_SCALE, 1)],
            pull=np.zeros(2 * dim),
        )
        sample, z, trace = Density(start.sample.native), balanced_draws(rng, _ELBO_DRAWS, dim), []
        for steps in plan.lengths:
            (member,) = all_trained(target, [member], Round(steps, plan.batch_size, RATE, 0, False), rng)
            normal = Normal.diagonal(member.x[:dim], np.exp(member.x[dim:]))
            trace.append(normal.elbo(z, sample.values(normal.colour(z))))

        positions, closeness = draw_and_weigh(target, [normal], np.ones(1), draws, False, rng, _WEIGHED)
        steps = sum(plan.lengths)
        finding = f"Optimiser: meanfield, {steps:,} steps of Adam in batches of {plan.batch_size}."
        choices = {"family": "meanfield", "corrected": False}
        report = closeness.report(finding, (), choices, steps + start.evaluations)
        return Approximated(
            positions, report, {"elbo": np.array(trace), "mean": normal.mean, "sd": normal.sd}
        )
