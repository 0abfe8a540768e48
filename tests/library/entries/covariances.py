import numpy as np
from library_table import value, vector
from scipy import special
from scipy.spatial.distance import cdist

RNG = np.random.default_rng(0)
LINE, OTHER_LINE = RNG.normal(size=3), RNG.normal(size=2)
PLANE, OTHER_PLANE = vector(RNG.normal(size=(3, 2))), vector(RNG.normal(size=(2, 2)))


def distances(a, b, scale=1):
    return cdist(a.reshape(len(a), -1) / scale, b.reshape(len(b), -1) / scale)


def stationary(correlation):
    def covariance(*arguments):
        *sets, sigma, scale = arguments
        return sigma**2 * correlation(distances(sets[0], sets[-1], scale))

    return covariance


def matern(nu):
    def correlation(r):
        z = np.sqrt(2 * nu) * np.maximum(r, 1e-30)
        return 2 ** (1 - nu) / special.gamma(nu) * z**nu * special.kv(nu, z)

    return stationary(correlation)


def periodic(x, sigma, scale, period):
    return sigma**2 * np.exp(-2 * (np.sin(np.pi * distances(x, x) / period) / scale) ** 2)


EXP_QUAD = stationary(lambda r: np.exp(-(r**2) / 2))

ENTRIES = [
    value("gp_exp_quad_cov", EXP_QUAD, LINE, 1.3, 0.8),
    value("gp_exp_quad_cov", EXP_QUAD, LINE, OTHER_LINE, 1.3, 0.8),
    value("gp_exp_quad_cov", EXP_QUAD, PLANE, OTHER_PLANE, 1.3, [0.8, 2.0]),
    value("gp_exponential_cov", matern(0.5), LINE, 1.3, 0.8),
    value("gp_matern32_cov", matern(1.5), PLANE, 1.3, [0.8, 2.0]),
    value("gp_matern52_cov", matern(2.5), PLANE, OTHER_PLANE, 1.3, 0.8),
    value("gp_periodic_cov", periodic, PLANE, 1.3, 0.8, 1.7),
    value("gp_dot_prod_cov", lambda x, sigma: sigma**2 + x @ x.T, PLANE, 1.3),
    value("gp_dot_prod_cov", lambda a, b, sigma: sigma**2 + np.outer(a, b), LINE, OTHER_LINE, 1.3),
]
