"""Linear response: the covariance of the posterior, from how a mean-field fit's mean yields to a push.

It is the mean's block of the inverse of the ELBO's negative Hessian (Giordano, Broderick and Jordan, 2018),
and is exact for a normal posterior.
"""

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array

from ..gaussian.curvature import curvatures, leading_curvatures
from ..gaussian.density import Density
from ..gaussian.normal import Normal, balanced_draws
from .families import Family, MeanField

_LARGEST_EXACT = 1000  # Dimensions. A larger model is corrected along its leading directions only.
_RANK = 300
_STEP = 0.2  # In standard deviations: long enough for some draws to cross any corner of the density.


def linear_response(density: Density, fitted: Family, rng: Generator) -> Normal | None:
    """None if the fit is not at a maximum."""
    normal, dim = fitted.normal, fitted.dim
    family = MeanField(normal, fitted.guide if fitted.guide.is_dense else normal)
    z = balanced_draws(rng, family.least_draws, dim)

    def slopes(thetas: Array) -> Array:
        return np.array([family.elbo(density, z, theta)[1] for theta in thetas])

    if dim <= _LARGEST_EXACT:
        values, vectors = curvatures(slopes, family.size, _STEP)
    else:
        values, vectors = leading_curvatures(slopes, family.size, _STEP, _RANK, rng)
    if not values.min() > 0:
        return None
    # The inverse is the identity plus a change within the vectors' span, and so is its block.
    basis, within = np.linalg.qr(vectors[:dim])
    changes, axes = np.linalg.eigh(within * (1 / values - 1) @ within.T)
    guide = family.guide
    corrected = guide.reshaped(guide.whiten(normal.mean), basis @ axes, np.sqrt(1 + changes))
    return corrected if corrected.is_proper else None
