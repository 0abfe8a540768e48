from types import SimpleNamespace

import numpy as np
import pytest
from laws import assert_mean, assert_reversible, assert_unbiased, ridge_and_log_gamma
from scipy import special, stats
from toy_targets import ToyTarget, sample, standard_normal

import bmod
from bmod.backends.nuts import NutsOptions
from bmod.backends.nuts.sampler import Nuts
from bmod.plugins import OptionError
from bmod.plugins.diagnostics import diagnose


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"target_accept": 0.55, "shrink_step": False, "integrator": "leapfrog"},
        {"max_depth": 3, "metric": "diagonal"},
        {"metric": "low-rank", "integrator": "split"},
        {"metric": "diagonal", "integrator": "split"},
    ],
)
def test_a_long_run_is_reversible_and_has_no_bias(options):
    draws = sample(ToyTarget(ridge_and_log_gamma, 3, fast=True), options=options, draws=25_000)

    assert_unbiased(draws)
    assert_reversible(draws)


@pytest.mark.parametrize("operations", [1e2, 1e6])
def test_fixed_steps_without_a_tree_have_no_bias(monkeypatch, operations):
    monkeypatch.setattr("toy_targets.ToyNative.operations", operations)
    draws = sample(ToyTarget(log_gamma, 1, fast=True), draws=100_000)

    assert np.all(draws.stats["n_steps"] == (1 if operations > 1e4 else 2))
    assert_mean(draws.positions, special.digamma(100))
    assert_mean(np.exp(draws.positions) < 85, stats.gamma.cdf(85, 100))
    assert_reversible(draws)


def log_gamma(x, gradient):
    gradient[0] = 100 - np.exp(x[0])
    return 100 * x[0] - np.exp(x[0])


def common_factor(x, gradient):
    """A normal with the variance 1,000 along the diagonal, and 1 across it."""
    shared = 0.999 * x.mean()
    gradient[:] = shared - x
    return (x * gradient).sum() / 2


def random_walk(x, gradient):
    steps = np.diff(np.concatenate((np.zeros(1), x)))
    gradient[:] = -steps
    gradient[:-1] += steps[1:]
    return -(steps * steps).sum() / 2


@pytest.mark.parametrize(
    ("density", "dim", "metric", "most_cost"),
    [
        (standard_normal, 50, "diagonal", 6),
        (common_factor, 300, "low-rank", 30),
        (random_walk, 12, "dense", 8),
    ],
)
def test_warm_up_picks_the_metric_that_pays(density, dim, metric, most_cost):
    for seed in range(3):
        draws = sample(ToyTarget(density, dim, fast=True), seed=seed)

        assert draws.choices["metric"] == metric
        assert f"{metric} metric" in draws.findings[0]
        assert draws.gradient_evaluations / diagnose(draws.positions).ess_bulk.min() < most_cost


@pytest.mark.parametrize("metric", ["diagonal", "low-rank", "dense"])
def test_a_metric_that_is_asked_for_is_used(metric):
    draws = sample(ToyTarget(common_factor, 300, fast=True), options={"metric": metric}, chains=2, draws=10)

    assert draws.choices["metric"] == metric
    assert np.isfinite(draws.positions).all()


def banana(x, gradient):
    across = (x[1] - x[0] * x[0]) / 0.5
    gradient[0], gradient[1] = -x[0] + 4 * x[0] * across, -2 * across
    return -(x[0] * x[0] + across * across) / 2


def test_steps_shrink_unasked_where_they_would_diverge():
    careful, plain = (
        [
            sample(
                ToyTarget(banana, 2, fast=True), options={"shrink_step": shrink, "max_halvings": 0}, seed=seed
            )
            for seed in range(10)
        ]
        for shrink in (True, False)
    )

    assert sum(draws.stats["diverging"].sum() for draws in plain) > 100 + 5 * sum(
        draws.stats["diverging"].sum() for draws in careful
    )
    assert any("shortened" in draws.findings[0] for draws in careful)


def log_exponentials(x, gradient):
    """Each has a long tail on one side, and a wall that needs short steps on the other."""
    gradient[0], gradient[1] = 1 - np.exp(x[0]), 1 - np.exp(x[1])
    return x[0] + x[1] - np.exp(x[0]) - np.exp(x[1])


@pytest.mark.parametrize("max_halvings", [1, 5])
@pytest.mark.parametrize("integrator", ["leapfrog", "split"])
def test_halved_steps_are_reversible_and_have_no_bias(integrator, max_halvings):
    options = {
        "target_accept": 0.4,
        "shrink_step": False,
        "integrator": integrator,
        "max_halvings": max_halvings,
    }
    draws = sample(ToyTarget(log_exponentials, 2, fast=True), options=options, draws=50_000)

    assert draws.choices["halved_draws"] == np.count_nonzero(draws.stats["halvings"]) > 5000
    assert draws.stats["halvings"].max() <= max_halvings
    assert_mean(draws.positions, -np.euler_gamma)
    assert_mean(np.exp(draws.positions) > 3, np.exp(-3))
    assert_reversible(draws)


def narrowing_ridge(x, gradient):
    """A logistic x[0]. Along its upper tail, the rest narrow to a twentieth by the 99% quantile."""
    precision, squares = 1 + np.exp(2 * x[0] - 3), x[1] * x[1] + x[2] * x[2]
    gradient[0] = -np.tanh(x[0] / 2) + 2 * (precision - 1) * (1 / precision - squares / 2)
    gradient[1], gradient[2] = -x[1] * precision, -x[2] * precision
    return x[0] - 2 * np.logaddexp(0, x[0]) + np.log(precision) - squares * precision / 2


def test_a_tail_that_needs_shorter_steps_gets_its_share_of_the_draws():
    runs = [sample(ToyTarget(narrowing_ridge, 3, fast=True), seed=seed) for seed in range(40)]
    shares = [np.mean(draws.positions[..., 0] > stats.logistic.ppf(0.99)) for draws in runs]

    assert 0.0015 < np.median(shares) < 0.02
    assert any("halved where needed" in draws.findings[0] for draws in runs)


def test_the_statistics_describe_the_draws():
    draws = sample(
        ToyTarget(standard_normal, 50, fast=True), options={"integrator": "leapfrog", "max_halvings": 0}
    )
    lp, energy, steps, depth = (draws.stats[name] for name in ("lp", "energy", "n_steps", "tree_depth"))

    np.testing.assert_allclose(lp, -np.square(draws.positions).sum(axis=2) / 2)
    assert_mean(energy + lp, 50 / 2)  # The kinetic energy.
    assert np.all((2**depth - 1 <= steps) & (steps < 2 ** (depth + 1)))
    assert not draws.stats["diverging"].any()
    assert draws.doubts == ()


@pytest.mark.parametrize("target_accept", [0.7, 0.95])
def test_warm_up_reaches_the_target_acceptance(target_accept):
    options = {"target_accept": target_accept, "integrator": "leapfrog"}
    draws = sample(ToyTarget(standard_normal, 50, fast=True), options=options)

    assert draws.stats["acceptance_rate"].mean() == pytest.approx(
        target_accept, abs=0.3 * (1 - target_accept) + 0.03
    )


SCALES = np.array([1e-6, 1.0, 1e6])


def scaled(x, gradient):
    value = 0.0
    for i in range(3):
        z = x[i] / SCALES[i] - 3
        gradient[i], value = -z / SCALES[i], value - z * z / 2
    return value


def test_scales_twelve_orders_apart_cost_no_more_than_equal_ones():
    for seed in range(10):
        draws = sample(ToyTarget(scaled, 3, fast=True), seed=seed)

        assert_mean(np.square(draws.positions / SCALES - 3), 1)
        assert draws.gradient_evaluations < 40_000


def floored(x, gradient):
    gradient[0] = -x[0]
    return -x[0] * x[0] / 2 if x[0] > -0.75 else -np.inf


def test_rejections_carve_the_support_and_are_reported_apart_from_divergences():
    draws = sample(ToyTarget(floored, 1, fast=True), draws=20_000)

    assert_mean(draws.positions, stats.truncnorm.mean(-0.75, np.inf))
    assert_mean(draws.positions**2, stats.truncnorm.moment(2, -0.75, np.inf))
    assert not draws.stats["diverging"].any()
    (doubt,) = draws.doubts
    assert doubt.message.startswith(f"{draws.stats['rejected'].sum()} of 80000")
    assert "the toy rejects [-" in doubt.message
    assert not doubt.severe


def nan_gradient(x, gradient):
    gradient[0] = -x[0] if x[0] < 1 else np.nan
    return -x[0] * x[0] / 2


def test_a_gradient_that_is_not_finite_is_a_divergence():
    draws = sample(ToyTarget(nan_gradient, 1), chains=1, draws=200)

    assert draws.stats["diverging"].any()
    assert draws.positions.max() < 1


def test_trajectories_cut_short_are_reported():
    draws = sample(
        ToyTarget(ridge_and_log_gamma, 3, fast=True),
        options={"max_depth": 2, "max_halvings": 0, "metric": "diagonal"},
    )

    assert draws.stats["n_steps"].max() == 3
    assert "tree depth limit of 2" in draws.doubts[0].message


def two_modes(log_weight):
    """A normal at 1, with an sd of 0.05, and one at -1 with this relative weight."""

    def density(x, gradient):
        left, right = (x[0] + 1) / 0.05, (x[0] - 1) / 0.05
        low, high = log_weight - left * left / 2, -right * right / 2
        value = np.logaddexp(low, high)
        gradient[0] = -(np.exp(low - value) * left + np.exp(high - value) * right) / 0.05
        return value

    return ToyTarget(density, 1, fast=True)


def test_a_chain_in_a_mode_of_negligible_mass_is_rescued():
    target = two_modes(log_weight=-30)
    runs = [sample(target, seed=seed, draws=50) for seed in range(30)]

    assert all(draws.positions.min() > 0 for draws in runs)
    assert sum(bool(draws.choices["rescued_chains"]) for draws in runs) > 15
    assert all(len(np.unique(draws.positions[:, -1])) == 4 for draws in runs)


@pytest.mark.parametrize("log_weight", [0, -3])
def test_chains_in_different_real_modes_are_kept(log_weight):
    target = two_modes(log_weight)
    runs = [sample(target, seed=seed, draws=50) for seed in range(100)]

    assert sum(diagnose(draws.positions).r_hat > 1.05 for draws in runs) >= 97


def spike_and_slab(x, gradient):
    """Modes of equal mass on each side of a wall at x[0] = 0. One is 1,000 times narrower in the rest."""
    sd = 1e-3 if x[0] > 0 else 1.0
    z = (x[0] * x[0] - 1) / 0.05
    value, gradient[0] = -z * z / 2, -2 * x[0] * z / 0.05
    for i in range(1, len(x)):
        gradient[i] = -x[i] / sd**2
        value += x[i] * gradient[i] / 2 - np.log(sd)
    return value


def test_a_low_but_wide_mode_is_not_taken_for_a_negligible_one(monkeypatch):
    starts = np.c_[[1, -1], np.full((2, 5), 1e-3)]
    monkeypatch.setattr("bmod.sampling.chains._start", lambda target, plan, gradient, chain: starts[chain])

    for seed in range(10):
        draws = sample(ToyTarget(spike_and_slab, 6, fast=True), chains=2, seed=seed, draws=50)

        assert np.ptp(draws.stats["lp"].mean(axis=1)) > 30
        assert draws.choices["rescued_chains"] == []


def huge_offset(x, gradient):
    """The mean and log sd of 128 observations, which have the mean 1e9 and the sd 1."""
    precision, squares = np.exp(-2 * x[1]), 1 + (x[0] - 1e9) ** 2
    gradient[0], gradient[1] = -128 * (x[0] - 1e9) * precision, 128 * (squares * precision - 1)
    return -128 * (x[1] + squares * precision / 2)


def test_warm_up_goes_on_until_the_chains_arrive():
    for seed in range(20):
        draws = sample(ToyTarget(huge_offset, 2, fast=True), seed=seed, draws=50)

        assert np.abs(draws.positions - [1e9, 0]).max() < 1
        assert draws.choices["warmup"] > 200


SERIES = np.convolve(np.random.default_rng(0).normal(0, 0.2, 200), [1, 0.4], "valid")


def moving_average(x, gradient):
    """The coefficient and log sd of an MA(1) series. Beyond a coefficient of 1, the residuals explode."""
    residual = slope = squares = products = 0.0
    for y in SERIES:
        residual, slope = y - x[0] * residual, -residual - x[0] * slope
        squares, products = squares + residual * residual, products + residual * slope
    precision = np.exp(-2 * x[1])
    gradient[0], gradient[1] = -products * precision, squares * precision - len(SERIES)
    return -squares * precision / 2 - len(SERIES) * x[1]


def test_no_chain_is_left_where_a_recurrence_explodes():
    for seed in range(200):
        draws = sample(ToyTarget(moving_average, 2, fast=True), seed=seed, draws=10)

        assert np.abs(draws.positions - [0.4, np.log(0.2)]).max() < 0.5


@pytest.mark.parametrize("warmup", [0, 1, 2, 5, 30, 70])
def test_any_length_of_warm_up_runs(warmup):
    draws = sample(ToyTarget(standard_normal, 50, fast=True), warmup=warmup, draws=20)

    assert np.isfinite(draws.positions).all()


@pytest.mark.parametrize(
    "options",
    [
        {"target_accept": 1},
        {"target_accept": np.nan},
        {"max_depth": 0},
        {"max_depth": 40},
        {"max_halvings": -1},
    ],
)
def test_options_out_of_range_are_refused(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        sample(ToyTarget(standard_normal, 1), options=options)


def test_a_lost_chain_is_a_reason_to_doubt_the_leaders_mode_too():
    model = bmod.compile("""
        parameters { real x; }
        model { target += log_sum_exp([-square(x), -square(x - 60) - 40, -square(x + 60) - 200]); }""")
    nuts, rng = Nuts(model._target, NutsOptions()), np.random.default_rng(0)
    chains = SimpleNamespace(states=[nuts.init(np.array([start]), rng) for start in (60.0, -60, -60, -60)])
    chains.run = lambda step, n: [step(state, n, rng) for state in chains.states]
    nuts.warm_up(chains, 150)
    assert [abs(chain.position[0]) < 5 for chain in chains.states] == [True] * 4


def skewed_trap(x, gradient):
    """Where x[0] < 0, a mode of negligible mass that is far from normal. The real one is beyond."""
    side = 1.0 if x[0] > 0 else -1.0
    value, gradient[0] = 30 * side - 50 * (x[0] - side) ** 2, -100 * (x[0] - side)
    for i in range(1, len(x)):
        value, gradient[i] = value + 0.3 * x[i] - np.exp(x[i]), 0.3 - np.exp(x[i])
    return value


def test_scouts_free_chains_that_all_began_in_one_minor_mode(monkeypatch):
    monkeypatch.setattr("bmod.sampling.chains._start", lambda *_: np.full(4, -1.0))
    runs = [sample(ToyTarget(skewed_trap, 4, fast=True), seed=seed, draws=10) for seed in range(20)]

    assert sum(draws.positions[..., 0].min() > 0 for draws in runs) >= 16


def test_a_normal_posterior_pays_for_no_scouts():
    target = ToyTarget(standard_normal, 5, fast=True)

    assert np.median([sample(target, seed=seed, draws=1).gradient_evaluations for seed in range(5)]) < 3000
