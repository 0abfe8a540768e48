import arviz
import numpy as np
import pytest

from bmod.plugins.diagnostics import diagnose


def autoregressive(correlation, chains=4, draws=500, seed=0):
    noise = np.random.default_rng(seed).normal(size=(chains, draws))
    for t in range(1, draws):
        noise[:, t] += correlation * noise[:, t - 1]
    return noise


CHAINS = {
    "independent": autoregressive(0),
    "antithetic": autoregressive(-0.7),
    "correlated": autoregressive(0.6),
    "slow": autoregressive(0.995),
    "slower than the direct sums": autoregressive(0.999, draws=3000) + 20 * np.arange(4)[:, None],
    "odd length": autoregressive(0.3, draws=333),
    "short": autoregressive(0.3, draws=11),
    "shortest": autoregressive(0, draws=4),
    "apart": autoregressive(0.2) + np.arange(4)[:, None],
    "unequal scales": autoregressive(0.2) * np.arange(1, 5)[:, None],
    "heavy tails": autoregressive(0.5) / autoregressive(0.5, seed=1),
    "tied": np.round(autoregressive(0.8)),
    "binary": autoregressive(0.8) > 1,
}


@pytest.mark.parametrize("name", CHAINS)
def test_every_figure_matches_arviz(name):
    ours, draws = diagnose(CHAINS[name]), CHAINS[name].astype(float)

    assert ours.mean == pytest.approx(draws.mean())
    assert ours.sd == pytest.approx(draws.std(ddof=1))
    assert [ours.hdi_low, ours.hdi_high] == pytest.approx(arviz.hdi(draws.ravel(), 0.94))
    assert ours.r_hat == pytest.approx(arviz.rhat(draws))
    assert ours.ess_bulk == pytest.approx(arviz.ess(draws, method="bulk"))
    assert ours.ess_tail == pytest.approx(arviz.ess(draws, method="tail", prob=(0.05, 0.95)))
    assert ours.mcse_mean == pytest.approx(arviz.mcse(draws, method="mean").item())


def test_many_parameters_at_once_equal_each_alone():
    columns = [autoregressive(correlation, seed=1) for correlation in np.linspace(-0.9, 0.999, 90)]
    columns[7], columns[80] = np.ones((4, 500)), np.round(columns[80])

    together = diagnose(np.stack(columns, axis=2).reshape(4, 500, 9, 10))

    assert together.r_hat.shape == (9, 10)
    np.testing.assert_allclose(np.reshape(together, (8, 90)).T, [diagnose(column) for column in columns])


def test_a_huge_offset_loses_no_accuracy():
    draws = autoregressive(0.5)

    np.testing.assert_allclose(diagnose(1e9 + draws)[4:], diagnose(draws)[4:], rtol=1e-4)


def test_one_drifting_chain_has_a_high_r_hat():
    assert diagnose(autoregressive(0, chains=1) + np.linspace(0, 3, 500)).r_hat > 1.1


def test_chains_stuck_at_different_values_are_flagged():
    stuck = diagnose(np.repeat(np.arange(4.0)[:, None], 100, axis=1))

    assert stuck.r_hat > 10
    assert stuck.ess_bulk < 10


def test_a_constant_is_exact_and_has_no_diagnostics():
    constant = diagnose(np.full((4, 100), 0.1))

    assert constant[:4] == (0.1, 0, 0.1, 0.1)
    assert np.isnan(constant[4:]).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "draws",
    [[[1, 2, 3, np.nan]], [[1, 2, 3, np.inf]], [[1.0]], [[1, 2, 3]], np.empty((4, 0)), np.empty((4, 9, 0))],
)
def test_figures_that_do_not_exist_are_nan_without_a_warning(draws):
    assert np.isnan(diagnose(draws)[4:]).all()
