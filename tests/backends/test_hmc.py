import numpy as np
import pytest
from laws import assert_mean, assert_reversible, assert_unbiased, ridge_and_log_gamma
from scipy import stats
from toy_targets import ToyTarget, sample, standard_normal

from bmod.grammar.errors import EvaluationError
from bmod.plugins import OptionError
from bmod.plugins.diagnostics import diagnose


@pytest.mark.parametrize(
    "options", [{}, {"target_accept": 0.55}, {"steps": 7}, {"steps": 9, "step_size": 0.3}]
)
def test_a_long_run_is_reversible_and_has_no_bias(options):
    draws = sample(ToyTarget(ridge_and_log_gamma, 3, fast=True), "hmc", options, draws=25_000)

    assert_unbiased(draws)
    assert_reversible(draws)


def fixed(steps, step_size):
    options = {"steps": steps, "step_size": step_size}
    return sample(ToyTarget(standard_normal, 50, fast=True), "hmc", options)


def test_the_energy_error_obeys_jarzynski_and_is_of_second_order():
    coarse, fine = (draws.stats["energy_error"] for draws in (fixed(4, 0.4), fixed(8, 0.2)))

    assert_mean(np.exp(-coarse), 1)
    assert coarse.std() / fine.std() == pytest.approx(4, rel=0.1)


def test_steps_and_step_size_are_fixed_when_given():
    draws = fixed(8, 0.2)

    assert np.all(draws.stats["n_steps"] == 8)
    assert np.all(draws.stats["step_size"] == 0.2)


def test_the_statistics_describe_the_draws():
    draws = sample(ToyTarget(standard_normal, 50, fast=True), "hmc")

    np.testing.assert_allclose(draws.stats["lp"], -np.square(draws.positions).sum(axis=2) / 2)
    assert_mean(draws.stats["energy"] + draws.stats["lp"], 50 / 2)
    assert draws.stats["acceptance_rate"].mean() == pytest.approx(0.8, abs=0.08)
    assert len(np.unique(draws.stats["n_steps"])) > 3
    assert draws.doubts == ()


def test_every_gradient_is_counted():
    target = ToyTarget(standard_normal, 2)

    assert sample(target, "hmc", chains=2, warmup=100, draws=30).gradient_evaluations == target.calls


def test_the_path_lengthens_to_cross_a_ridge():
    round_one, ridge = (
        sample(ToyTarget(density, dim, fast=True), "hmc", {"metric": "diagonal"})
        for density, dim in ((standard_normal, 50), (ridge_and_log_gamma, 3))
    )

    assert np.median(ridge.choices["path_length"]) > 2 * np.median(round_one.choices["path_length"])
    assert diagnose(ridge.positions).ess_bulk[:2].min() > 2000


def floored(x, gradient):
    gradient[0] = -x[0]
    return -x[0] * x[0] / 2 if x[0] > -0.75 else -np.inf


def test_an_edge_of_the_support_is_no_divergence_and_does_not_shrink_the_step():
    draws = sample(ToyTarget(floored, 1, fast=True), "hmc", draws=20_000)

    assert_mean(draws.positions, stats.truncnorm.mean(-0.75, np.inf))
    assert not draws.stats["diverging"].any()
    assert draws.stats["n_steps"].mean() < 10
    assert draws.doubts[0].message.startswith(f"{draws.stats['rejected'].sum()} of 80000")


def test_a_step_that_is_too_large_diverges():
    assert fixed(20, 3.0).stats["diverging"].mean() > 0.5


def test_a_fault_is_raised_with_its_position():
    def density(x, gradient):
        if x[0] > 3:
            raise EvaluationError("index out of range")
        return standard_normal(x, gradient)

    with pytest.raises(EvaluationError, match="index out of range"):
        sample(target := ToyTarget(density, 1), "hmc")
    assert target.faulted_at[0] > 3


@pytest.mark.parametrize(
    "options", [{"steps": 0}, {"step_size": 0}, {"step_size": np.inf}, {"target_accept": 1}]
)
def test_options_out_of_range_are_refused(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        sample(ToyTarget(standard_normal, 1), "hmc", options)
