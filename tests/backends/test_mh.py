from functools import cache

import numpy as np
import pytest
from laws import assert_mean, assert_reversible, assert_unbiased, ridge_and_log_gamma
from scipy import stats
from toy_targets import ToyTarget, sample, standard_normal

import bmod
from bmod.backends.mh.tempering import respaced
from bmod.grammar.errors import EvaluationError
from bmod.plugins import OptionError
from bmod.plugins.diagnostics import diagnose

pytestmark = pytest.mark.filterwarnings("ignore::bmod.BmodWarning")


@cache
def model(dim, statements):
    return bmod.compile(f"parameters {{ vector[{dim}] x; }} model {{ {statements} }}")


def run(dim, statements, seed=1, **settings):
    return model(dim, statements).sample("mh", seed=seed, threads=1, progress=False, **settings)


@pytest.mark.parametrize("options", [{}, {"temperatures": 4}, {"proposal_sd": 0.3, "sweeps": 10}])
def test_a_long_run_has_no_bias(options):
    assert_unbiased(sample(ToyTarget(ridge_and_log_gamma, 3, fast=True), "mh", options, draws=25_000))


@pytest.mark.parametrize("options", [{"sweeps": 1}, {"proposal_sd": 0.5}])
def test_the_chain_is_reversible(options):
    assert_reversible(sample(ToyTarget(ridge_and_log_gamma, 3, fast=True), "mh", options, draws=50_000))


def test_leaps_from_a_poor_fit_are_exact():
    # The parabola is cut off: its far end is reached too seldom for the Monte Carlo error to be right.
    statements = "x[1] ~ exponential(1) T[, 4]; x[2] ~ normal(x[1]^2, 1); x[3] ~ uniform(0, 1);"
    fit, first = run(3, statements, draws=20_000), stats.truncexpon(4)

    assert 0.02 < fit.run.choices["leap_acceptance"] < 0.5
    assert_mean(fit["x"], [first.mean(), first.moment(2), 0.5])
    assert_mean(fit["x"][..., 0] > 3, first.sf(3))


def test_the_plain_walk_has_the_acceptance_rate_of_theory():
    draws = sample(ToyTarget(standard_normal, 1, fast=True), "mh", {"proposal_sd": 3}, draws=20_000)

    assert_mean(draws.stats["acceptance_rate"], 2 / np.pi * np.arctan(2 / 3))
    np.testing.assert_allclose(draws.stats["lp"], -(draws.positions[..., 0] ** 2) / 2)


def test_nothing_adapts_after_warm_up():
    target = ToyTarget(ridge_and_log_gamma, 3, fast=True)
    short, long = (sample(target, "mh", {"temperatures": 3}, draws=draws) for draws in (10, 2000))

    assert [short.choices[name] for name in ("sweeps", "ladder")] == [
        long.choices["sweeps"],
        long.choices["ladder"],
    ]
    np.testing.assert_array_equal(short.positions, long.positions[:, :10])


@pytest.mark.parametrize(
    ("dim", "statements", "mean", "sd"),
    [
        (3, "x ~ normal([3e-6, 3, 3e6]', [1e-6, 1, 1e6]');", [3e-6, 3, 3e6], [1e-6, 1, 1e6]),
        (2, "x[1] ~ normal(100, 20); x[2] ~ normal(x[1], 0.002);", 100, 20),
        (20, "x[1] ~ std_normal(); x[2:] ~ normal(0.96 * x[:19], 0.28);", 0, 1),
        (210, "x ~ normal(5, 0.1);", 5, 0.1),
    ],
)
def test_the_defaults_cope_with_scales_and_correlations(dim, statements, mean, sd):
    fit = run(dim, statements)

    assert diagnose(fit["x"]).ess_bulk.min() > 1000
    np.testing.assert_allclose((fit["x"].mean(axis=(0, 1)) - mean) / sd, 0, atol=0.1)
    np.testing.assert_allclose(fit["x"].std(axis=(0, 1)) / sd, 1, atol=0.1)
    assert any("nuts" in warning for warning in fit.warnings) == (dim > 50)


def mixture(left, right):
    return f"target += log_mix(0.25, normal_lpdf(x | {left}, 0.4), normal_lpdf(x | {right}, 0.6));"


def test_modes_that_the_chains_start_in_are_weighed():
    for seed in range(10):
        assert_mean(run(2, mixture(-3, 3), seed)["x"][..., 0] < 0, 0.25)


def test_tempering_weighs_a_mode_that_is_otherwise_never_found():
    assert run(3, mixture(40, 0))["x"].max() < 20
    for seed in range(3):
        fit = run(3, mixture(40, 0), seed, temperatures=16)

        assert_mean(fit["x"][..., 0] > 20, 0.25)
        assert fit.run.choices["round_trips"] > 100


def test_too_few_temperatures_are_reported():
    assert any("--temperatures" in warning for warning in run(3, mixture(40, 0), temperatures=2).warnings)


def test_the_ladder_gathers_where_swaps_are_refused():
    ladder = respaced(np.array([1, 0.1, 0.01, 0.001, 0]), np.array([0.0, 0.9, 0.0, 0.0]))

    assert (ladder[0], ladder[-1]) == (1, 0)
    np.testing.assert_allclose(ladder[1:4], np.geomspace(0.1, 0.01, 5)[1:4], rtol=0.01)


def test_a_chain_in_a_mode_of_negligible_mass_leaves_it():
    trap = "target += log_sum_exp(normal_lpdf(x | -1.5, 0.01) - 40, normal_lpdf(x | 1.5, 0.01));"

    assert all(run(4, trap, seed, draws=20)["x"].min() > 0 for seed in range(1, 6))


def test_a_density_without_a_gradient_is_sampled():
    fit = run(1, "x ~ std_normal(); target += sqrt(x[1] - x[1]) + (x[1] > 0) * log(3);")

    assert fit.gradient_evaluations == 0
    assert_mean(fit["x"] > 0, 0.75)
    assert_mean(abs(fit["x"]), stats.halfnorm.mean())


@pytest.mark.parametrize("options", [{}, {"temperatures": 3}])
def test_an_improper_target_is_not_trusted(options):
    assert not run(2, "x[1] ~ std_normal();", **options).trustworthy


@pytest.mark.parametrize("options", [{}, {"proposal_sd": 1}])
def test_a_fault_is_raised_with_its_position(options):
    def density(x, gradient):
        if x[0] > 3:
            raise EvaluationError("index out of range")
        return standard_normal(x, gradient)

    with pytest.raises(EvaluationError, match="index out of range"):
        sample(target := ToyTarget(density, 1), "mh", options)
    assert target.faulted_at[0] > 3


@pytest.mark.parametrize("warmup", [0, 1, 7, 40, 130])
def test_any_length_of_warm_up_runs(warmup):
    for temperatures in (1, 2):
        assert np.isfinite(
            run(2, mixture(-3, 3), warmup=warmup, chains=1, temperatures=temperatures)["x"]
        ).all()


@pytest.mark.parametrize(
    "options",
    [{"sweeps": 0}, {"temperatures": 0}, {"proposal_sd": np.nan}, {"proposal_sd": 1, "temperatures": 2}],
)
def test_options_out_of_range_are_refused(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        sample(ToyTarget(standard_normal, 1), "mh", options)
