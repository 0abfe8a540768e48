"""Outcomes that are made of several columns or terms, or weighted, against SciPy."""

import numpy as np
import pandas as pd
import pytest
from made_fits import fit_with
from scipy import special, stats

import bmod

rng = np.random.default_rng(2)
X, Y, Z = rng.normal(size=(3, 6))
K, M = np.array([0, 3, 0, 1, 7, 2]), np.array([2, 1, 4, 1, 0, 5])
GAPPY = np.array([1.5, np.nan, 0.2, 3.0, np.nan, 0.9])
DATA = {"x": X, "y": Y, "z": Z, "k": K, "m": M, "gappy": GAPPY}
A, NEW = rng.normal(size=(4, 1)), np.array([-1.0, 2.0])
COVARIANCE = [[1, 0.5], [0.5, 2]]


def fitted(names, text):
    return fit_with(f"data {names}\na ~ normal(0, 1)\n{text}", DATA, a=A[:, 0])


@pytest.mark.parametrize(
    ("names", "text", "name"),
    [
        ("x, Y = [y, z]", "Y ~ multi_normal({})", "Y"),
        ("x, y, z", "[y, z] ~ multi_normal({})", "y_z"),
        ("x, y, z", "target += multi_normal_lpdf([y, z] | {})", "y_z"),
    ],
)
def test_columns_that_are_observed_together_are_one_outcome(names, text, name):
    fit = fitted(names, text.format(f"[a * x, 1], {COVARIANCE}"))
    residuals = np.stack(np.broadcast_arrays(Y - A * X, Z - 1), axis=-1)
    expected = stats.multivariate_normal(cov=COVARIANCE).logpdf(residuals)
    assert fit.log_likelihood()[name][0] == pytest.approx(expected)
    assert fit.predict({"x": NEW})[name].mean == pytest.approx(np.c_[A.mean() * NEW, [1, 1]])


def test_columns_of_counts_are_one_multinomial_outcome():
    fit = fitted("x, k, m", "[k, m] ~ multinomial_logit([a * x, 0])")
    assert fit.log_likelihood()["k_m"][0] == pytest.approx(stats.binom.logpmf(K, K + M, special.expit(A * X)))


def test_a_known_weight_of_a_branch_is_part_of_the_likelihood():
    fit = fitted(
        "k",
        """if (k == 0) target += log_mix(0.3, 0, poisson_log_lpmf(0 | a))
        else target += log(0.7) + poisson_log_lpmf(k | a)""",
    )
    expected = np.log(0.3 * (K == 0) + 0.7 * stats.poisson.pmf(K, np.exp(A)))
    assert fit.log_likelihood()["k"][0] == pytest.approx(expected)
    assert fit.predict()["k"].mean == pytest.approx(0.7 * np.exp(A).mean())


def test_a_weight_scales_the_log_likelihood_and_leaves_the_prediction():
    fit = fitted("x, y, m", "target += m * normal_lpdf(y | a * x, 2)")
    assert fit.log_likelihood()["y"][0] == pytest.approx(M * stats.norm.logpdf(Y, A * X, 2))
    found = fit.predict({"x": NEW, "m": 3})["y"]
    assert found.mean == pytest.approx(A.mean() * NEW)
    assert found.aleatoric_sd == pytest.approx(2)


def test_a_statistic_of_a_function_of_an_outcome_skips_its_gaps():
    fit = fitted("x, gappy", "s = log(gappy) - mean(log(gappy))\ns ~ normal(a * x, sd(gappy * x))")
    centred, sd = np.log(GAPPY) - np.nanmean(np.log(GAPPY)), np.nanstd(GAPPY * X, ddof=1)
    assert fit.log_likelihood()["s"][0] == pytest.approx(stats.norm.logpdf(centred, A * X, sd), nan_ok=True)
    assert fit.predict({"x": NEW})["s"].aleatoric_sd == pytest.approx(sd)


def test_an_outcome_follows_the_draws_of_another_or_is_not_simulated():
    text = "data x, Y = [y, z]; a ~ normal(0, 1); Y ~ normal(a, 1); x ~ normal({}, 1e-6)"
    found = bmod.compile(text.format("Y[:, 2]"), DATA).simulate(5, seed=1)
    assert found["x"] == pytest.approx(found["Y"][..., 1], abs=1e-4)
    with pytest.raises(bmod.BmodError, match="it needs 'z', but 'Y' is drawn"):
        bmod.compile(text.format("z"), DATA).simulate(5, seed=1)


def grouped(before, model):
    source = f"""data {{ int N; int J; array[N] int<lower=1, upper=J> g; vector[N] y; }}
    transformed data {{ vector[J] m = rep_vector(0, J); {before} }}
    parameters {{ vector[J] e; }} model {{ e ~ normal(0, 3); {model} y ~ normal(e[g] + m[g], 1); }}"""
    return fit_with(source, {"g": list("ababab"), "y": Y}, e=np.tile([1.0, 2.0], (400, 1)))


@pytest.mark.parametrize(
    ("before", "model", "shift", "words"),
    [
        ("for (n in 1:N) m[g[n]] += y[n] / 3;", "", Y[1::2].mean(), "gathers the rows"),
        ("", "target += -10 * dot_self(e);", 0, "changes their distribution"),
        ("", "e - 5 ~ normal(0, 1);", 0, "changes their distribution"),
    ],
)
def test_a_new_label_is_refused_where_its_prior_is_not_all(before, model, shift, words):
    fit = grouped(before, model)
    assert fit.predict({"g": ["b"]})["y"].mean == pytest.approx(2 + shift)
    with pytest.raises(bmod.BmodError, match=words):
        fit.predict({"g": ["c"]})


def test_a_soft_constraint_on_the_sum_leaves_a_new_label_its_prior():
    found = grouped("", "sum(e) ~ normal(0, 0.01);").predict({"g": ["c"]})["y"]
    assert found.epistemic_sd == pytest.approx(3, rel=0.2)


@pytest.mark.filterwarnings("error")
def test_the_predictors_of_another_outcome_bring_no_warning():
    source = "data x, y, u, v; a ~ normal(0, 1); y ~ normal(a * x, 1); v ~ normal(a * u, 1)"
    fit = fit_with(source, {"x": X, "y": Y, "u": Z[:3], "v": Z[3:]}, a=A[:, 0])
    assert fit.predict({"x": NEW, "u": [3.0]})["v"].mean == pytest.approx(3 * A.mean())


@pytest.mark.parametrize(
    "source",
    [
        "data X, y; vector[cols(X)] b ~ normal(0, 1); y ~ normal(X * b, 1)",
        """data { int N; int K; matrix[N, K] X; vector[N] y; } parameters { vector[K] b; }
        model { y ~ normal(X * b, 1); }""",
    ],
)
def test_a_frame_that_is_a_matrix_is_matched_by_its_names(source, tmp_path):
    fit_with(source, {"X": pd.DataFrame({"x": X, "z": Z}), "y": Y}, b=[[1.0, 10.0]]).save(tmp_path / "fit.nc")
    fit = bmod.open_fit(tmp_path / "fit.nc")
    assert fit.predict({"X": pd.DataFrame({"z": [1], "x": [2]})})["y"].mean == pytest.approx(12)
    assert fit.predict({"X": [[2, 1]]})["y"].mean == pytest.approx(12)
    with pytest.raises(bmod.BmodError, match="in the fit it had x, z"):
        fit.predict({"X": pd.DataFrame({"x": [2], "w": [1]})})


@pytest.mark.parametrize(("old", "new"), [(K > 0, [1, 0]), (1 * (K > 0), [True, False])])
def test_true_is_the_label_1(old, new):
    fit = fit_with("data f, y; e[f] ~ normal(0, 1); y ~ normal(e[f], 1)", {"f": old, "y": Y}, e=[[3.0, 5.0]])
    assert fit.predict({"f": new})["y"].mean == pytest.approx([5, 3])


def test_a_number_that_stands_for_neither_of_two_levels_is_refused():
    source = 'data f in {"no", "yes"}, y; a ~ normal(0, 1); y ~ normal(a * f, 1)'
    fit = fit_with(source, {"f": np.where(K, "yes", "no"), "y": Y}, a=[3.0])
    assert fit.predict({"f": [1, 0]})["y"].mean == pytest.approx([3, 0])
    with pytest.raises(bmod.BmodError, match="is not a level"):
        fit.predict({"f": [1, 2]})


@pytest.mark.parametrize("count", [1, 3, 5])
def test_a_fit_with_as_many_columns_as_rows_predicts_any_number(count):
    rng, b = np.random.default_rng(0), np.array([1.0, 2.0, 4.0])
    text = "data X, y; vector[cols(X)] b ~ normal(0, 1); y ~ normal(X * b, 1)"
    fit = fit_with(text, {"X": rng.normal(size=(3, 3)), "y": np.zeros(3)}, b=[b])
    new = rng.normal(size=(count, 3))
    assert fit.predict({"X": new})["y"].mean == pytest.approx(new @ b)
