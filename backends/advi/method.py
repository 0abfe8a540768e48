"""From a start by Pathfinder to the ELBO's maximum, and then to draws and the two verdicts."""

import numpy as np
from numpy.random import Generator

from bmod.plugins import Approximated, Doubt, Target

from ..gaussian.density import Density
from ..gaussian.paths import explore, missed_regions
from ..gaussian.verdict import draw_and_weigh
from . import LARGEST_FULL_RANK, AdviOptions
from .families import FullRank, MeanField
from .fixed_draws import TOLERANCE, Optimised, maximise
from .minibatches import Rows, maximise_on_batches
from .response import linear_response

_PATHS = 4
_LEAST_SUBSAMPLE, _SUBSAMPLE_PER_DIMENSION = 10_000, 100
_ROWS_TO_WEIGH, _LEAST_WEIGHED = 5 * 10**7, 256  # With minibatches: each weight takes a pass over the data.
_WORST_CHANGE = 4 * TOLERANCE

_UNCORRECTED = Doubt(
    "The variances are those of mean field, which are too small wherever parameters are correlated: the ELBO "
    "is not curved downwards in every direction, so they could not be corrected."
)


class Advi:
    def __init__(self, target: Target, options: AdviOptions) -> None:
        self._target, self._options = target, options
        is_small = options.family == "auto" and target.dim <= LARGEST_FULL_RANK
        self._family = FullRank if is_small or options.family == "fullrank" else MeanField

    @np.errstate(all="ignore")
    def fit(self, draws: int, rng: Generator) -> Approximated:
        target, options = self._target, self._options
        total = target.minibatch(1).total if options.batch_size else 0
        whole = rough = Density(target.native())  # The start and the correction make do with a subsample.
        rows, most_weighed = None, None
        if options.batch_size and options.batch_size < total:
            rows = Rows(target.minibatch(options.batch_size))
            most_weighed = max(_LEAST_WEIGHED, _ROWS_TO_WEIGH // total)
            size = max(options.batch_size, _LEAST_SUBSAMPLE, _SUBSAMPLE_PER_DIMENSION * target.dim)
            if size < total:
                rough = Rows(target.minibatch(size))
                rough.choose(rng)

        found = explore(target, rough, _PATHS, rng)
        family = self._family(found[0].normal, found[0].normal)
        fitted = maximise_on_batches(whole, rows, family, rng) if rows else maximise(whole, family, rng)
        normal, doubts = fitted.family.normal, [*_unconverged(fitted), *missed_regions(found)]
        corrected = None
        if self._family is MeanField and options.correct:
            corrected = linear_response(rough, fitted.family, rng)
            doubts += [_UNCORRECTED] * (not corrected)
        positions, closeness = draw_and_weigh(
            target, [corrected or normal], np.ones(1), draws, options.resample, rng, most_weighed
        )

        choices = {"family": family.name, "converged": fitted.converged, "corrected": bool(corrected)}
        evaluations = sum(density.evaluations for density in {whole, rough, rows} if density)
        finding = (
            f"Optimiser: {'converged' if fitted.converged else 'not converged'}; {family.name}, "
            f"{len(fitted.trace)} steps, last change {fitted.change:.3f} sd."
        )
        extras = {"elbo": np.array(fitted.trace), "mean": normal.mean, "sd": (corrected or normal).sd}
        return Approximated(positions, closeness.report(finding, doubts, choices, evaluations), extras)


def _unconverged(fitted: Optimised) -> list[Doubt]:
    if fitted.converged:
        return []
    change = fitted.change
    fault = f"the fit still moved by {change:.2g} sd" if np.isfinite(change) else "the ELBO was not finite"
    message = (
        f"The optimiser did not converge: in its last round {fault}. Look for an improper prior, "
        "a bound that is not declared, or very heavy tails."
    )
    return [Doubt(message, severe=change > _WORST_CHANGE)]
