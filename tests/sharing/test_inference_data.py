import arviz
import numpy as np
import pytest
from scipy import stats

import bmod

SOURCE = "data site, y\nm[site] ~ normal(0, 3)\ny ~ normal(m[site], 1)"
DATA = {"site": ["north", "south"] * 5, "y": np.array([1, 3, np.nan, 4, 2, 3, 1, 5, 0, 4])}


@pytest.fixture(scope="module")
def fit():
    with pytest.warns(bmod.BmodWarning, match="missing"):
        return bmod.compile(SOURCE, DATA).sample(seed=1, progress=False)


def test_arviz_gets_the_observed_rows_and_agrees_on_loo(fit):
    tree, rows = fit.to_arviz(), np.flatnonzero(np.isfinite(DATA["y"]))
    expected = stats.norm.logpdf(DATA["y"][rows], fit["m"][..., rows % 2])
    assert tree.log_likelihood["y"].values == pytest.approx(expected)
    assert tree.observed_data["y"].y_dim_0.values.tolist() == (rows + 1).tolist()
    errors = tree.posterior_predictive["y"].values - fit["m"][..., rows % 2]
    assert (errors.mean(), errors.std()) == pytest.approx((0, 1), abs=0.04)
    theirs, ours = arviz.loo(tree, pointwise=True), bmod.compare({"a": fit, "b": fit})["a"]
    assert ours.elpd == pytest.approx(theirs.elpd if hasattr(theirs, "elpd") else theirs.elpd_loo, abs=0.02)
    assert ours.se == pytest.approx(theirs.se, rel=0.08)  # Before ArviZ 1, it is 6% smaller for 9 rows.


def test_the_prior_has_the_posteriors_labels(fit):
    tree = fit.to_arviz("prior")
    assert float(tree.prior["m"].sel(site="south").std()) == pytest.approx(3, rel=0.08)
    assert float(tree.prior_predictive["y"].std()) == pytest.approx(10**0.5, rel=0.08)


def test_a_group_that_cannot_be_had_is_a_warning_unless_it_was_asked_for():
    source = "data { real y; } parameters { real m; } model { target += -square(y - m); }"
    fit = bmod.compile(source, {"y": 1}).sample(seed=1, progress=False)
    with pytest.warns(bmod.BmodWarning, match="there is no group"):
        assert "m" in fit.to_arviz().posterior
    with pytest.raises(bmod.BmodError, match="model"):
        fit.to_arviz(["log_likelihood"])


def test_the_summary_as_a_frame(fit):
    pandas, polars = fit.summary().to_pandas(), fit.summary().to_polars()
    assert list(pandas.index) == polars["name"].to_list() == ["m[north]", "m[south]", "y_imputed[3]"]
    assert pandas.loc["m[south]", "mean"] == polars["mean"][1] == pytest.approx(fit["m"][..., 1].mean())
