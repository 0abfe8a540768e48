"""Finds where the posterior's mass is: Pathfinder's normal along each of several optimisation paths.

The best point of a path is chosen by the ELBO, and is usually short of the mode, which in a hierarchy may
be singular. Score matching then mends what L-BFGS has not learned of the scales and correlations.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array, Doubt, Target
from bmod.plugins.starts import starting_point

from .density import Density
from .lbfgs import Iterate, ascend
from .normal import LARGEST_DENSE, Normal, balanced_draws

_MOST_STEPS = 1000
_SPACING = 1.3  # The ratio of the step numbers of two points in a row that are tried.
_DRAWS_TO_CHOOSE = 16
_MOST_MATCHINGS = 20
NOTABLE_SHARE, SEVERE_SHARE = 0.01, 0.1  # Of the mass, in a region that an approximation leaves out.


class Found(NamedTuple):
    normal: Normal
    elbo: float


def explore(target: Target, density: Density, paths: int, rng: Generator) -> list[Found]:
    """A normal from each path, the best first."""
    z = balanced_draws(rng, _DRAWS_TO_CHOOSE, target.dim)
    found = _ranked([_best_on_path(density, start, z) for start in _starts(target, paths, rng)])
    z = balanced_draws(rng, max(32, 4 * target.dim) if target.dim <= LARGEST_DENSE else 32, target.dim)
    results: list[Found] = []
    for normal, _ in found:
        is_new = all(_are_apart(normal, other.normal) for other in results)
        results.append(_matched(density, normal, z) if is_new else _scored(density, normal, z)[0])
    return _ranked(results)


def missed_regions(found: list[Found]) -> Iterator[Doubt]:
    """For a method that keeps only the first normal. Importance weights cannot show what it leaves out."""
    regions: list[Found] = []
    for each in found:
        if all(_are_apart(each.normal, region.normal) for region in regions):
            regions.append(each)
    if (share := 1 - shares(regions)[0]) > NOTABLE_SHARE:
        yield Doubt(
            f"Other starting points led to a separate region, with roughly {share:.0%} of the mass, which "
            "one normal distribution leaves out. Use --backend pathfinder or mh, or constrain the "
            "parameters so that only one mode remains.",
            severe=share > SEVERE_SHARE,
        )


def shares(found: list[Found]) -> Array:
    """In proportion to the mass that each normal accounts for."""
    elbos = np.nan_to_num([each.elbo for each in found])
    masses: Array = np.exp(elbos - elbos.max())
    masses /= masses.sum()
    return masses


def _starts(target: Target, count: int, rng: Generator) -> Iterator[Array]:
    """In pairs on opposite sides, so that mirror-image modes are both found."""
    seeds = rng.integers(2**63, size=count)
    for path in range(count):
        seed = seeds[path if target.init else path // 2]
        yield starting_point(target, np.random.default_rng(seed), 2, mirrored=bool(path % 2))


def _ranked(found: list[Found]) -> list[Found]:
    return sorted(found, key=lambda each: -each.elbo)


def _are_apart(a: Normal, b: Normal) -> bool:
    distances = a.whiten(b.mean), b.whiten(a.mean)
    return all(z @ z > max(16, 2 * a.dim) for z in distances)


def _scored(density: Density, normal: Normal, z: Array) -> tuple[Found, Array]:
    """With the gradients at its draws."""
    if not normal.is_proper:
        return Found(normal, -np.inf), np.zeros_like(z)
    values, gradients = density.at_each(normal.colour(z))
    return Found(normal, normal.elbo(z, values)), gradients


def _best_on_path(density: Density, start: Array, z: Array) -> Found:
    tried, due = [], 1.0
    for step, here in enumerate(ascend(density.at, start, 1e-4, _MOST_STEPS)):
        if step >= due:
            tried.append(here)
            due = step * _SPACING + 1
    normals = [Normal.diagonal(start, np.full(len(start), 1e-3)), *map(_local_normal, [*tried, here])]
    return _ranked([_scored(density, normal, z)[0] for normal in normals])[0]


def _local_normal(here: Iterate) -> Normal:
    """The normal whose log density is the optimiser's quadratic model."""
    normal = Normal.diagonal(here.x + here.solve(here.gradient), scale := np.sqrt(here.diagonal))
    if not here.pairs:
        return normal
    spanning = [vector for step, fall, _ in here.pairs for vector in (step / scale, fall * scale)]
    basis = np.linalg.qr(np.transpose(spanning))[0]
    variances, axes = np.linalg.eigh(np.nan_to_num(here.solve(basis.T / scale) / scale @ basis))
    return replace(normal, axes=basis @ axes, stretch=np.sqrt(variances))


def _matched(density: Density, normal: Normal, z: Array) -> Found:
    """Moves to the normal whose gradients best match the target's, for as long as that raises the ELBO."""
    best, gradients = _scored(density, normal, z)
    for _ in range(_MOST_MATCHINGS):
        trials = (_scored(density, each, z) for each in _matches(best.normal, gradients))
        better = next((trial for trial in trials if trial[0].elbo > best.elbo), None)
        if better is None:
            break
        gain, (best, gradients) = better[0].elbo - best.elbo, better
        if gain < 0.01:
            break
    return best


def _matches(normal: Normal, gradients: Array) -> Iterator[Normal]:
    """The covariance C with C Cov(gradient) C = Cov(x), exact on a normal target; then shorter moves."""
    if is_dense := normal.dim <= LARGEST_DENSE:
        gradients = normal.pull(gradients)
    mean = gradients.mean(axis=0)
    centred = np.nan_to_num((gradients - mean) / np.sqrt(len(gradients)))
    if is_dense:
        _, spread, axes = np.linalg.svd(centred, full_matrices=False)
    else:
        spread = np.linalg.norm(centred, axis=0) * normal.sd
    ratios = np.clip(spread, 1e-12, None) ** -0.5
    for share in (1, 0.5, 0.1):
        if is_dense:
            yield normal.reshaped(share * (axes @ mean * ratios**2) @ axes, axes.T, ratios**share)
        else:
            yield Normal.diagonal(
                normal.mean + share * (normal.sd * ratios) ** 2 * mean, normal.sd * ratios**share
            )
