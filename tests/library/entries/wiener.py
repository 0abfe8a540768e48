"""The references integrate one series for the density, which is summed far past convergence."""

import numpy as np
from library_table import value, vector
from scipy import special

IMAGES = 2 * np.arange(-12, 13)
NODES, WEIGHTS = special.roots_sh_legendre(48)


def density(t, alpha, beta, delta, spread):
    distance = alpha * (1 - beta)
    radii, times = distance[..., None] + alpha * IMAGES, t[..., None]
    driftless = np.sum(radii * np.exp(-(radii**2) / (2 * times)), -1) / np.sqrt(2 * np.pi * t**3)
    exponent = ((spread * distance) ** 2 + 2 * delta * distance - delta**2 * t) / (2 + 2 * spread**2 * t)
    return driftless * np.exp(exponent) / np.sqrt(1 + spread**2 * t)


def over_log_time(function, first, last):
    times = np.exp(np.log(first)[..., None] + np.log(last / first)[..., None] * NODES)
    return np.log(last / first) * ((function(times) * times) @ WEIGHTS)


def reference(kind):
    def one(y, alpha, tau, beta, delta, spread=0, beta_range=0, tau_range=0):
        nodes, weights = special.roots_sh_legendre((8 if kind != "lpdf" else 48) if tau_range else 1)
        starts, t = beta + beta_range * (nodes[:, None] - 0.5), y - tau - min(tau_range, y - tau) * nodes
        share = min(1, (y - tau) / tau_range) if tau_range else 1
        if kind == "lpdf":
            found = density(t, alpha, starts, delta, spread)
        else:
            ends = (t * 0 + 2e-3 * alpha**2, t) if kind == "lcdf" else (t, t + 6 * alpha**2)
            found = over_log_time(
                lambda times: density(times, alpha, starts[..., None], delta, spread), *ends
            )
        return np.log(share * weights @ found @ weights)

    return lambda *arguments: sum(one(*row) for row in np.broadcast(*arguments))


LPDF, LCDF, LCCDF = map(reference, ("lpdf", "lcdf", "lccdf"))
# Early, late, and with a strong drift either way.
ROWS = [
    vector(each)
    for each in (
        [0.3, 1.4, 0.5, 0.9],
        [1.2, 1.1, 2.0, 1.5],
        [0.2] * 4,
        [0.4, 0.5, 0.3, 0.2],
        [0.7, -1, 9, -6],
    )
]

ENTRIES = [
    value("wiener_lpdf", LPDF, *ROWS),
    value("wiener_lpdf", LPDF, 0.8, 1.2, 0.2, 0.4, 0.7, 1.1, "1e-6"),
    value("wiener_lcdf_unnorm", LCDF, *ROWS, tolerance=1e-9),
    value("wiener_lccdf_unnorm", LCCDF, *ROWS, tolerance=1e-9),
]
