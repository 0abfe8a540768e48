"""Draws from an approximation, and how close their importance weights show it to be."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array, Doubt, Report, Target
from bmod.plugins.starts import starting_point

from .density import Density
from .importance import smoothed_weights, systematic
from .normal import Normal, mixture_log_density
from .outskirts import mass_beyond
from .paths import NOTABLE_SHARE, SEVERE_SHARE

GOOD_K_HAT, WORST_K_HAT = 0.5, 0.7
LEAST_EFFECTIVE = 100
EVEN = 0.9  # The efficiency above which weights are too alike for the shape of their tail to matter.
UNEVEN = 0.1  # The one below which they are too unlike for a doubtful tail to pass.
GOOD_DRIFT, WORST_DRIFT = 0.2, 0.5  # In standard deviations.

_POOL_PER_DRAW, _LEAST_POOL, _MOST_NUMBERS = 4, 2000, 2**24
_WORTH_COMPILING = 5e8  # Operations, on which code without the gradient saves the time to compile it.
_WIDENING, _WIDE_SHARE = 1.0, 0.2
_REMEDY = "Use --backend nuts, or reparameterise the model so that its posterior is nearer to a normal one."


@dataclass(frozen=True)
class Closeness:
    k_hat: float
    efficiency: float  # The effective share of the weighted draws, before smoothing.
    effective: float  # Their effective number, after it.
    drift: float  # The most that weighting moves a mean or a standard deviation.
    resampled: bool
    rejected: Doubt | None
    beyond: float = 0.0  # The share of the mass that lies too far out for the weights to show it.

    @property
    def tail(self) -> float:
        """k-hat, where it matters."""
        return self.k_hat if self.efficiency < EVEN else -math.inf

    def doubts(self) -> Iterator[Doubt]:
        if self.rejected:
            yield self.rejected
        if self.beyond > NOTABLE_SHARE:
            yield Doubt(
                f"Roughly {self.beyond:.0%} of the mass lies far outside the approximation, as in a heavy "
                "tail, around a spike or in another mode. Use --backend nuts or mh.",
                severe=self.beyond > SEVERE_SHARE,
            )
        k_hat = f"Pareto k-hat is {self.k_hat:.2f}"
        if self.tail > WORST_K_HAT:
            yield Doubt(f"The approximation is not close: {k_hat}, above {WORST_K_HAT}. {_REMEDY}", True)
        elif self.effective < LEAST_EFFECTIVE or (self.tail > GOOD_K_HAT and self.efficiency < UNEVEN):
            worth = f"its importance weights are only {100 * self.efficiency:.2g}% efficient"
            yield Doubt(f"The approximation is not close: {k_hat}, but {worth}. {_REMEDY}", True)
        elif self.drift > GOOD_DRIFT and not self.resampled:
            yield Doubt(
                f"The approximation is biased: {k_hat}, and importance weights would move a mean or an sd "
                f"by {self.drift:.2f} sd. Use --resample, or --backend nuts.",
                severe=self.drift > WORST_DRIFT,
            )
        elif self.tail > GOOD_K_HAT:
            yield Doubt(f"The approximation is rough in the tails: {k_hat}, above {GOOD_K_HAT}.")

    def report(
        self, finding: str, doubts: Sequence[Doubt], choices: dict[str, Any], evaluations: int
    ) -> Report:
        """Joins this verdict to the method's own."""
        own = tuple(self.doubts())
        word = "not close" if any(doubt.severe for doubt in own) else "rough" if own else "close"
        harmless = " (harmless with such even weights)" * (self.k_hat > GOOD_K_HAT > self.tail)
        figures = f"Pareto k-hat {self.k_hat:.2f}{harmless}, efficiency {self.efficiency:.0%}"
        measured = {
            "k_hat": self.k_hat if math.isfinite(self.k_hat) else None,
            "efficiency": self.efficiency,
            "resampled": self.resampled,
        }
        findings = finding, f"Approximation: {word}; {figures}{', resampled' * self.resampled}."
        return Report((*doubts, *own), choices | measured, evaluations, findings)


def draw_and_weigh(
    target: Target,
    normals: Sequence[Normal],
    shares: Array,
    count: int,
    resample: bool,
    rng: Generator,
    most_weighed: int | None = None,
) -> tuple[Array, Closeness]:
    """`count` draws from a mixture of normals. They are resampled only where the weights can bear it."""
    pool = max(count, _LEAST_POOL, min(_POOL_PER_DRAW * count, _MOST_NUMBERS // target.dim))
    own = len(normals)
    if resample := resample and (most_weighed or pool) >= count:
        normals, shares = _with_wider_copies(normals, shares)
    members = systematic(shares, pool, rng)
    points = rng.standard_normal((pool, target.dim))
    for member in (used := np.unique(members)):
        points[members == member] = normals[member].colour(points[members == member])

    weighed = points[:most_weighed]
    needs_own_code = len(weighed) * target.native().operations > _WORTH_COMPILING
    density = Density(target.native(gradient=not needs_own_code))
    values = density.values(weighed)
    proposal = mixture_log_density([normals[k] for k in used], shares[used], weighed)
    accepted = np.isfinite(log_ratios := values - proposal)
    rejected = None if accepted.all() else _rejection(target, weighed[~accepted][0], 1 - accepted.mean())
    if not accepted.any():
        return np.tile(starting_point(target, rng), (count, 1)), Closeness(math.inf, 0, 0, 0, False, rejected)

    log_ratios[~accepted] = -np.inf
    weights, k_hat = smoothed_weights(log_ratios)
    raw, effective = np.exp(log_ratios - log_ratios.max()), 1 / float(weights @ weights)
    resample = resample and effective >= LEAST_EFFECTIVE
    efficiency, drift = float(raw.mean() ** 2 / np.mean(raw**2)), _drift(weighed[accepted], weights[accepted])
    if not resample:
        weights = np.concatenate([accepted, np.ones(pool - len(weighed))])
        weights[members >= own] *= 1e-9  # The wider copies serve only if the model rejects all other draws.
    with np.errstate(all="ignore"):
        beyond = mass_beyond(density, normals, shares)
    closeness = Closeness(k_hat, efficiency, effective, drift, resample, rejected, beyond)
    return points[systematic(weights, count, rng)], closeness


def _with_wider_copies(normals: Sequence[Normal], shares: Array) -> tuple[list[Normal], Array]:
    """Most posteriors have a tail heavier than a normal's, where a few draws would get all the weight."""
    wider = [
        replace(normal, scale=normal.scale * (1 + _WIDENING / math.sqrt(normal.dim))) for normal in normals
    ]
    return [*normals, *wider], np.concatenate([(1 - _WIDE_SHARE) * shares, _WIDE_SHARE * shares])


def _drift(points: Array, weights: Array) -> float:
    z = (points - points.mean(axis=0)) / points.std(axis=0)
    mean = weights @ z
    return float(np.nan_to_num([np.abs(mean), np.abs(np.sqrt(weights @ (z - mean) ** 2) - 1)]).max())


def _rejection(target: Target, example: Array, share: float) -> Doubt:
    cause = target.explain(example)
    why = f", for example{f' at {cause.span}' if cause.span else ''}: {cause.message}" if cause else ""
    return Doubt(
        f"The model rejects {100 * share:.2g}% of the approximation's draws{why}. They were left out. "
        "If a parameter has a bound, declare it."
    )
