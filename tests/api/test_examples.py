"""Each example against its exact posterior, or else against the values that its data were simulated with."""

import numpy as np
import pytest
from scipy import special, stats

import bmod

pytestmark = pytest.mark.filterwarnings("ignore::bmod.BmodWarning")  # A stray divergence is no failure.


@pytest.fixture
def sample(examples):
    def sample(name):
        fit = bmod.load(examples / f"{name}.stan").sample(seed=1, progress=False)
        assert fit.trustworthy, fit.warnings
        return fit

    return sample


def assert_moments(draws, mean, sd):
    np.testing.assert_allclose((draws.mean(axis=(0, 1)) - mean) / sd, 0, atol=0.1)
    np.testing.assert_allclose(draws.std(axis=(0, 1)) / sd, 1, atol=0.1)


def assert_quadrature(fit, log_density, **grids):
    weights = special.softmax(log_density)
    for name, grid in grids.items():
        grid = np.broadcast_to(grid, weights.shape)
        mean = np.sum(weights * grid)
        assert_moments(fit[name], mean, np.sqrt(np.sum(weights * (grid - mean) ** 2)))


def assert_recovers(fit, **truths):
    for name, truth in truths.items():
        assert np.all(abs(fit[name].mean(axis=(0, 1)) - truth) < 3 * fit[name].std(axis=(0, 1))), name


def test_every_example_has_data_and_a_test(examples):
    names = {path.stem for path in examples.glob("*.stan")}
    assert {f"test_{name}" for name in names} <= globals().keys()
    assert names - {"two_modes"} <= {path.stem for path in examples.glob("*.json")}


def test_two_modes(examples):
    model = bmod.load(examples / "two_modes.stan")
    for seed in range(10):
        fit = model.sample("mh", seed=seed, progress=False)
        assert fit.trustworthy
        assert_moments(fit["x"], 0, np.sqrt(4.25))
        assert_moments(abs(fit["x"]), 2, 0.5)


def test_eight_schools(sample):
    fit = sample("eight_schools")
    mu, tau = np.ix_(np.linspace(-20, 25, 200), np.linspace(0.05, 29.95, 300))
    marginal = stats.norm.logpdf(fit.data["y"], mu[..., None], np.hypot(fit.data["sigma"], tau[..., None]))
    assert_quadrature(fit, marginal.sum(axis=-1) - (mu**2 + tau**2) / 50, mu=mu, tau=tau)


def test_line(sample):
    fit = sample("line")
    a, b, noise = np.ix_(np.linspace(0.4, 1.6, 40), np.linspace(2.1, 2.9, 40), np.linspace(0.2, 0.9, 40))
    squares = np.square(fit.data["y"] - a[..., None] - b[..., None] * fit.data["x"]).sum(axis=-1)
    log_density = -squares / (2 * noise**2) - fit.data["N"] * np.log(noise) - noise - (a**2 + b**2) / 200
    assert_quadrature(fit, log_density, intercept=a, slope=b, noise=noise)
    assert_recovers(fit, intercept=1, slope=2.5)


def test_mean_and_scale(examples):
    fit = bmod.load(examples / "mean_and_scale.stan").sample("advi", seed=1, progress=False)
    assert not fit.doubts
    mu, sigma = np.ix_(np.linspace(2, 4, 60), np.linspace(1.4, 2.8, 60))
    likelihood = stats.norm.logpdf(fit.data["y"], mu[..., None], sigma[..., None]).sum(axis=-1)
    assert_quadrature(fit, likelihood - mu**2 / 200 - sigma / 5, mu=mu, sigma=sigma)
    assert_recovers(fit, mu=3, sigma=2)


def test_ab_test(sample):
    fit = sample("ab_test")
    rate = stats.beta(1 + fit.data["buyers"], 1 + fit.data["visitors"] - fit.data["buyers"])
    assert_moments(fit["rate"], rate.mean(), rate.std())
    better = stats.beta(*np.array(rate.args)[:, 1]).expect(lambda p: rate.cdf(p)[0], lb=0, ub=0.2)
    assert fit["second_is_better"].mean() == pytest.approx(better, abs=0.015)


def test_logistic(sample):
    fit = sample("logistic")
    alpha, first, second = np.ix_(*(centre + np.linspace(-1.6, 1.6, 25) for centre in (-0.5, 1.5, -1)))
    X, sign = fit.data["X"], 2 * fit.data["y"] - 1
    logit = alpha[..., None] + first[..., None] * X[:, 0] + second[..., None] * X[:, 1]
    log_density = special.log_expit(sign * logit).sum(axis=-1) - (alpha**2 + first**2 + second**2) / 12.5
    draws = {"alpha": fit["alpha"], "first": fit["beta"][..., 0], "second": fit["beta"][..., 1]}
    assert_quadrature(draws, log_density, alpha=alpha, first=first, second=second)


def test_hierarchical(sample):
    fit = sample("hierarchical")
    assert_recovers(fit, typical_rate=0.5, spread=0.7)
    standardised = np.log(fit["new_machine_rate"] / fit["typical_rate"]) / fit["spread"]
    assert_moments(standardised, 0, 1)


def test_mixture(sample):
    assert_recovers(sample("mixture"), centre=[-2, 2], width=[0.7, 1], share=0.3)


def test_forecast(sample):
    fit = sample("forecast")
    assert_recovers(fit, level=10, persistence=0.7, noise=1)
    decay = fit["persistence"][..., None] ** np.arange(1, 6)
    mean = fit["level"][..., None] + decay * (fit.data["y"][-1] - fit["level"][..., None])
    sd = fit["noise"][..., None] * np.sqrt((1 - decay**2) / (1 - decay[..., :1] ** 2))
    assert_moments((fit["forecast"] - mean) / sd, 0, 1)
