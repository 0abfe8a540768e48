"""What every exact Markov chain must obey."""

import numpy as np
from scipy import special, stats

from bmod.plugins.diagnostics import diagnose


def assert_mean(values, expected):
    """Within four Monte Carlo standard errors."""
    figures = diagnose(values)
    assert np.all(np.abs(figures.mean - expected) < 4 * figures.mcse_mean), (figures.mean, expected)


def ridge_and_log_gamma(x, gradient):
    """Two standard normals with correlation 0.99, and the logarithm of a gamma(3, 1)."""
    gradient[0] = (0.99 * x[1] - x[0]) / (1 - 0.99**2)
    gradient[1] = (0.99 * x[0] - x[1]) / (1 - 0.99**2)
    gradient[2] = 3 - np.exp(x[2])
    return (x[0] * gradient[0] + x[1] * gradient[1]) / 2 + 3 * x[2] - np.exp(x[2])


def assert_unbiased(draws):
    """For draws from `ridge_and_log_gamma`."""
    a, b, log_gamma = np.moveaxis(draws.positions, 2, 0)

    assert_mean(a, 0)
    assert_mean((a + b) ** 2, 2 * 1.99)
    assert_mean((a - b) ** 2, 2 * 0.01)
    assert_mean(log_gamma, special.digamma(3))
    assert_mean(np.exp(log_gamma) < 1, stats.gamma.cdf(1, 3))


def assert_reversible(draws):
    """A pair of successive draws is as likely in one order as in the other, so no flow circulates."""
    features = np.concatenate([draws.positions, draws.positions**2], axis=2)
    first, second = np.triu_indices(features.shape[2], 1)
    before, after = features[:, :-1], features[:, 1:]

    assert_mean(before[..., first] * after[..., second] - before[..., second] * after[..., first], 0)
