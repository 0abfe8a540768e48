import numpy as np
import pytest
from made_up import made_up_fit, noise
from matplotlib import pyplot
from scipy import stats

import bmod
from bmod.sharing.plots.curves import density


@pytest.fixture(autouse=True)
def without_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def fit():
    """Its noise is half of what the data have."""
    y = 2 * stats.norm.ppf((np.arange(100) + 0.5) / 100)
    return bmod.compile("data y\nm ~ normal(0, 0.2)\ny ~ normal(m, 1)", {"y": y}).sample(
        seed=1, progress=False
    )


@pytest.mark.parametrize("law", [stats.norm(), stats.halfcauchy(), stats.uniform()])
def test_a_density_is_right_up_to_its_bounds_and_under_a_heavy_tail(law):
    x, height = density(law.ppf((np.arange(20_000) + 0.5) / 20_000), -1, 2)
    assert x[0] < max(-1, law.ppf(0.01)) and x[-1] > min(2, law.ppf(0.99))
    assert height == pytest.approx(law.pdf(x), abs=0.03)


def test_the_prior_and_the_posterior_are_on_one_scale(fit):
    [axes] = fit.plot().axes
    for line, sd in zip(axes.lines, (0.2, 125**-0.5), strict=True):
        assert line.get_ydata() == pytest.approx(stats.norm.pdf(line.get_xdata(), 0, sd), abs=0.1 / sd)


def test_the_predictive_check_shows_intervals_that_are_too_narrow(fit):
    stated, covered = fit.plot("predictive").axes[-1].lines[-1].get_data()
    expected = 2 * stats.norm.cdf(stats.norm.ppf((1 + stated) / 2) / 2) - 1
    assert covered == pytest.approx(expected, abs=0.08)


def test_the_two_kinds_of_uncertainty(fit):
    aleatoric, epistemic = (axes.lines[0].get_ydata() for axes in fit.plot("uncertainty").axes)
    assert aleatoric == pytest.approx(1)
    assert epistemic == pytest.approx(125**-0.5, rel=0.3)


def test_a_neural_fit_shows_its_held_out_calibration_first(fit, monkeypatch):
    monkeypatch.setitem(fit.extras, "calibration", np.array([[0.5, 0.3], [0.9, 0.6]]))
    calibration, _, _ = fit.plot().axes
    assert calibration.lines[-1].get_xydata().tolist() == [[0.5, 0.3], [0.9, 0.6]]


def test_the_levels_of_a_text_outcome_are_named_in_their_order():
    source = 'data y in {"low", "high"}\np ~ beta(1, 1)\ny ~ bernoulli(p)'
    fit = bmod.compile(source, {"y": ["low", "high", "high", "high"]}).sample(seed=1, progress=False)
    axes = fit.plot("predictive").axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["low", "high"]
    assert axes.lines[0].get_xydata().tolist() == [[0, 0.25], [1, 0.75]]


def test_the_worst_chains_and_the_site_of_the_divergences_come_first():
    draws = noise(20)
    draws[0, :, 6] += 1
    fit = made_up_fit({"a": draws}, stats={"diverging": draws[..., 11] < -2.5})
    trace, ranks, *_ = fit.plot("chains").axes
    assert trace.get_title("left").startswith("a[7]\n")
    heights, _, floor = ranks.patches[0].get_data()
    assert heights[-1] - floor > 5 * (heights[0] - floor)
    pair = fit.plot("pairs").axes[0]
    assert pair.get_ylabel() == "a[12]"
    assert pair.lines[1].get_ydata().max() < -2.5 <= pair.lines[0].get_ydata().min()


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (["chain"], "did you mean 'chains'"),
        (["elbo"], "nothing to show"),
        (["chains", "n"], "no variable 'n'"),
    ],
)
def test_what_cannot_be_plotted(fit, arguments, fault):
    with pytest.raises(bmod.BmodError, match=fault):
        fit.plot(*arguments)
