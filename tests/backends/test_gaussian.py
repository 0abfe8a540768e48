"""The parts that the approximations share."""

import numpy as np
import pytest
from scipy import optimize, stats

from bmod.backends.gaussian.curvature import leading_curvatures
from bmod.backends.gaussian.importance import smoothed_weights, systematic
from bmod.backends.gaussian.lbfgs import ascend
from bmod.backends.gaussian.normal import Normal, balanced_draws


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("count", [100, 3600])  # Versions of ArviZ round other tail lengths differently.
@pytest.mark.parametrize("width", [0.4, 0.8, 1.5])
def test_smoothed_weights_and_k_hat_match_arviz(width, count, rng):
    import arviz

    x = rng.normal(0, width, count)
    log_ratios = stats.t.logpdf(x, 20) - stats.norm.logpdf(x, 0, width) + 1000
    if hasattr(arviz, "psislw"):
        expected, expected_k = arviz.psislw(log_ratios.copy())
    else:
        from arviz_stats.base import array_stats

        expected, expected_k = array_stats.psislw(-log_ratios)
    weights, k_hat = smoothed_weights(log_ratios)
    assert k_hat == pytest.approx(float(expected_k), abs=1e-8)
    np.testing.assert_allclose(np.log(weights), expected, atol=1e-8)


def test_k_hat_is_infinite_when_one_draw_has_all_the_weight():
    weights, k_hat = smoothed_weights(-1000.0 * np.arange(100))
    assert (weights[0], k_hat) == (1, np.inf)


def test_systematic_resampling_gives_each_draw_its_due(rng):
    weights = np.array([0, 0.55, 0, 0.2, 0.25, 0])
    assert np.bincount(systematic(weights, 100, rng), minlength=6).tolist() == [0, 55, 0, 20, 25, 0]


def climb(objective, start):
    with np.errstate(all="ignore"):
        return list(ascend(objective, np.array(start, float), 1e-14, 1000))


def test_lbfgs_climbs_rosenbrocks_ridge():
    path = climb(lambda x: (-optimize.rosen(x), -optimize.rosen_der(x)), [1.3, 0.7, -0.8, 1.9, 1.2])
    assert np.all(np.diff([each.value for each in path]) > 0)
    assert len(path) < 100
    np.testing.assert_allclose(path[-1].x, 1, atol=1e-6)


def test_lbfgs_learns_scales_and_its_estimate_meets_the_secant_condition():
    scales = np.logspace(-4, 4, 30)
    *_, middle, _, _, top = climb(
        lambda x: (-np.sum((x / scales - 3) ** 2) / 2, (3 - x / scales) / scales), [0] * 30
    )
    np.testing.assert_allclose(top.x / scales, 3, atol=1e-4)
    step, fall, _ = middle.pairs[-1]
    np.testing.assert_allclose(middle.solve(fall), step, rtol=1e-6, atol=1e-12)


def test_lbfgs_backs_away_from_rejected_points():
    top = climb(lambda x: (np.log(x[0]) - 1e3 * x[0] if x[0] > 0 else -np.inf, 1 / x - 1e3), [5])[-1]
    assert top.x[0] == pytest.approx(1e-3)


@pytest.mark.parametrize("rank", [0, 2, 5])
def test_a_normal_agrees_with_scipy(rank, rng):
    axes = np.linalg.qr(rng.normal(size=(5, 5)))[0][:, :rank]
    normal = Normal(rng.normal(size=5), rng.lognormal(size=5), axes, rng.lognormal(size=rank))
    z = balanced_draws(rng, 20, 5)
    x = normal.colour(z)
    covariance = np.cov(x.T, bias=True)
    exact = stats.multivariate_normal(x.mean(axis=0), covariance)
    np.testing.assert_allclose(normal.log_density(x), exact.logpdf(x))
    np.testing.assert_allclose(normal.sd**2, covariance.diagonal())
    np.testing.assert_allclose(normal.conditional_sd**-2, np.linalg.inv(covariance).diagonal())
    np.testing.assert_allclose(normal.pull((x - normal.mean) @ np.linalg.inv(covariance)), z, atol=1e-10)
    assert normal.elbo(z, exact.logpdf(x) + 7) == pytest.approx(7)


def test_leading_curvatures_find_the_few_that_differ(rng):
    axes = np.linalg.qr(rng.normal(size=(200, 3)))[0]
    hessian = np.eye(200) + axes * np.array([-0.99, -0.5, 30]) @ axes.T
    values, vectors = leading_curvatures(lambda z: -z @ hessian, 200, 0.1, 10, rng)
    inverse = np.eye(200) + vectors * (1 / values - 1) @ vectors.T
    np.testing.assert_allclose(inverse, np.linalg.inv(hessian), atol=1e-5)
