"""Looks for mass far beyond an approximation's draws, such as the slab around a spike."""

import math
from collections.abc import Sequence

import numpy as np

from bmod.plugins import Array

from .density import Density
from .normal import Normal, mixture_log_density

_NEAREST, _RATIO, _STEPS = 16.0, 4.0, 8  # Of the distances along a ray, in standard deviations.
_STRIDE = 2.0  # Between the distances that are nearer than those.
_FAINT = -25.0  # The log of a share of the peak density at which a ray ends.
_MOST_PARAMETERS = 100
_FEW_PARAMETERS = 10  # With more, a ray would hardly meet another mode.


def mass_beyond(density: Density, normals: Sequence[Normal], shares: Array) -> float:
    """Roughly the largest share of the mass that lies far out along one parameter.

    On a ray from the first normal, the other parameters follow that one as they do in the normal.
    """
    main = normals[0]
    if not (main.is_proper and np.isfinite(peak := density.values(main.mean[None])[0])):
        return 0.0
    chosen = np.linspace(0, main.dim - 1, min(main.dim, _MOST_PARAMETERS)).astype(int)
    rays = main.offset(main.pull((chosen[:, None] == np.arange(main.dim)) / main.sd))
    rays = np.concatenate([rays, -rays])
    masses, going = np.zeros(len(rays)), np.arange(len(rays))
    at_mean = mixture_log_density(normals, shares, main.mean)
    if main.dim <= _FEW_PARAMETERS:  # Nearer by, only a second mode counts: the weights judge a heavy tail.
        lowest = np.zeros(len(rays))
        for distance in np.arange(_STRIDE, _NEAREST, _STRIDE):
            points = main.mean + distance * rays
            falls = np.nan_to_num(density.values(points) - peak, nan=-np.inf)
            covered = mixture_log_density(normals, shares, points) - at_mean
            is_missed = (falls > lowest + 1) & (falls > covered + math.log(10))
            masses += np.exp(np.minimum(falls, 0)) * _STRIDE / math.sqrt(2 * math.pi) * is_missed
            lowest = np.minimum(lowest, falls)
    for distance in _NEAREST * _RATIO ** np.arange(_STEPS):
        points = main.mean + distance * rays[going]
        falls = np.nan_to_num(density.values(points) - peak, nan=-np.inf)
        covered = mixture_log_density(normals, shares, points) - at_mean
        width = distance * math.log(_RATIO) / math.sqrt(2 * math.pi)
        masses[going] += np.exp(np.minimum(falls, 0)) * width * (falls > covered + math.log(10))
        if not len(going := going[falls > _FAINT]):
            break
    # Several normals may have found the first one's mode, whose share is then that of them all.
    share = np.exp(np.minimum(at_mean - main.log_density(main.mean), 0))
    most = float(masses.reshape(2, -1).sum(axis=0).max() * share)
    return most / (1 + most)
