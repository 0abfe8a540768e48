"""Outcomes that their own distributions read."""

import numpy as np
import pytest
from made_fits import fit_with

import bmod

DATA = {"y": [0, 1.5, 0, 2, 3, 0.2], "x": [1, 0, 2, 1, 3, 0], "k": [0, 3, 0, 1, 7, 2]}


def source(names, text):
    return f"data {names}\na ~ normal(0, 1e-6)\n{text}"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("if (y == 0) y ~ normal(a, 1) else y ~ normal(a + 10, 1)", "chooses"),
        ("low = y < 1; if (low) y ~ normal(a, 1); if (!low) y ~ cauchy(a, 1)", "chooses"),
        ("y ~ normal(a, 1 + y)", "own value"),
        ("w = 1 + y; log1p(y) ~ normal(a, w)", "own value"),
        ("y ~ normal(a, 1) T[y - 1, ]", "own value"),
        ("k ~ poisson(exp(a)) T[0, k + 1]", "own value"),
        ("m[row] = a; if (y > 1) m = 10; y ~ normal(m, 1)", "own value"),
        ("for (n in 1:size(y)) { m = a * y[n]; y[n] ~ normal(m, 1) }", "own value"),
    ],
)
def test_a_family_that_its_outcome_shapes_is_not_drawn_from(text, words):
    fit = fit_with(source("k" if "k ~" in text else "y", text), DATA, a=[0.0])
    for draw in (fit.predict, fit.posterior_predictive):
        with pytest.raises(bmod.BmodError, match=words):
            draw()


@pytest.mark.parametrize(
    ("names", "text", "mean"),
    [
        ("y", "if (y > 0) y ~ normal(a + 5, 1)", [np.nan, 5, np.nan, 5, 5, 5]),
        ("y", "if (y <= 0) target += normal_lcdf(y | a, sd(y)) else y ~ normal(a, sd(y))", [0] * 6),
        ("k, x", "k ~ binomial_logit(k + x, a)", np.add(DATA["k"], DATA["x"]) / 2),
        ("y, x", "x - y ~ normal(a + x, 1)", DATA["x"]),
    ],
)
def test_an_outcome_may_select_rows_and_be_part_of_a_total(names, text, mean):
    (found,) = fit_with(source(names, text), DATA, a=[0.0]).predict().values()
    assert found.mean == pytest.approx(mean, nan_ok=True)


def test_a_series_that_switches_on_its_past_switches_on_the_draws():
    text = """for (t in 2:size(y))
    if (y[t - 1] > 1) y[t] ~ normal(-y[t - 1], 1e-6) else y[t] ~ normal(a + 9, 1e-6)"""
    found = bmod.compile(source("y", text), DATA).simulate(2, seed=1)["y"]
    assert found[0, 1:] == pytest.approx([9, -9, 9, -9, 9], abs=1e-3)


def test_a_branch_does_not_go_by_the_column_behind_a_drawn_outcome():
    text = "s = log1p(y); s ~ normal(a, 1); if (y > 1) x ~ normal(9, 1) else x ~ normal(a, 1)"
    with pytest.raises(bmod.BmodError, match="it needs 'y', but 's' is drawn"):
        bmod.compile(source("y, x", text), DATA).simulate(2, seed=1)


def test_the_parts_of_a_hurdle_are_not_simulated_apart():
    model = bmod.compile(source("y", "(y > 0) ~ bernoulli_logit(a); if (y > 0) y ~ lognormal(a, 1)"), DATA)
    with pytest.raises(bmod.BmodError, match="but 'y > 0' is drawn"):
        model.simulate(2, seed=1)


def test_a_statistic_in_a_bound_or_a_condition_keeps_its_value():
    text = "if (sum(y) > 0) y ~ normal(a, 1) T[min(y), ]"
    found = bmod.compile(source("y", text), DATA).simulate(2000, seed=1)["y"]
    assert found.mean(axis=0) == pytest.approx(np.sqrt(2 / np.pi), abs=0.08)


@pytest.mark.parametrize(
    "interval",
    [
        "lognormal_lcdf(y + 2 | a + x, 0.5), lognormal_lcdf(y + 1 | a + x, 0.5)",
        "lognormal_lccdf(y | a + x, 0.5), lognormal_lccdf(k + 9 | a + x, 0.5)",
    ],
)
def test_an_outcome_that_is_censored_to_intervals_is_predicted_uncensored(interval):
    text = f"""if (k > 2) target += log_diff_exp({interval})
    else if (k > 0) target += lognormal_lccdf(y | a + x, 0.5)
    else y ~ lognormal(a + x, 0.5)"""
    found = fit_with(source("y, x, k", text), DATA, a=[0.0]).predict()["y"]
    assert found.mean == pytest.approx(np.exp(np.add(DATA["x"], 0.125)))


def test_an_outcome_with_only_intervals_is_not_drawn():
    text = "target += log_diff_exp(normal_lcdf(y + 0.5 | a, 1), normal_lcdf(y - 0.5 | a, 1))"
    with pytest.raises(bmod.BmodError, match="all that is known of it are intervals"):
        fit_with(source("y", text), DATA, a=[0.0]).predict()


@pytest.mark.parametrize(
    "text",
    [
        "if (x) target += log_diff_exp(normal_lcdf(x + 9 | a, 1), normal_lcdf(y | a, 1))\n"
        "else y ~ normal(a, 1)",
        "target += (x > 0) * normal_lccdf(y | a, 1) + (x == 0) * normal_lpdf(y | a, 1)",
    ],
)
def test_no_kind_of_censoring_is_simulated_as_if_it_were_absent(text):
    with pytest.raises(bmod.BmodError, match="it is censored"):
        bmod.compile(source("y, x", text), DATA).simulate(2, seed=1)
