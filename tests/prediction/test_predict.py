"""Predictions for new rows, against closed forms and against NumPy on the same draws."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from made_fits import fit_with
from scipy import special, stats

import bmod

rng = np.random.default_rng(1)
X, Y = rng.normal(3, 2, 40), rng.normal(size=40)
A, B = rng.normal(size=(2, 50))
NEW = np.array([-1.0, 2.5, 7.0])
LINE = "data x, y; a ~ normal(0, 1); b ~ normal(0, 1); y ~ normal(a + b * x, 0.5)"
GROUPS = "data g, y; mu ~ normal(0, 1); tau ~ exponential(1); a[g] ~ normal(mu, tau); y ~ normal(a[g], 1)"


def block(model, extra="", transformed="", functions=""):
    return f"""functions {{ {functions} }} data {{ int N; vector[N] x; vector[N] y; {extra} }}
transformed data {{ {transformed} }} parameters {{ real a; real b; }}
model {{
{model}
}}"""


def on_line(source, **more):
    return fit_with(source, {"x": X, "y": Y, **more}, a=A, b=B)


def test_both_parts_match_a_conjugate_regression():
    y = 1 + 2 * X + 0.5 * Y
    fit = bmod.compile(LINE, {"x": X, "y": y}).sample(draws=4000, seed=1, progress=False)
    design, rows = (np.stack([np.ones_like(each), each], axis=1) for each in (X, NEW))
    covariance = np.linalg.inv(np.eye(2) + design.T @ design / 0.25)
    mean, epistemic = rows @ covariance @ design.T @ y / 0.25, np.sqrt(np.diag(rows @ covariance @ rows.T))
    exact, given = stats.norm(mean, np.hypot(epistemic, 0.5)), mean + 0.4

    found = fit.predict({"x": NEW, "y": given})["y"]

    assert found.aleatoric_sd == pytest.approx(0.5)
    assert found.epistemic_sd == pytest.approx(epistemic, rel=0.06)
    assert found.sd == pytest.approx(exact.std(), rel=0.01)
    assert found.mean == pytest.approx(mean, abs=0.015)
    assert found.lower == pytest.approx(exact.ppf(0.03), abs=0.04)
    assert found.upper == pytest.approx(exact.ppf(0.97), abs=0.04)
    assert found.log_density == pytest.approx(exact.logpdf(given), abs=0.03)
    assert found.draws.shape == (16000, 3)
    assert found.draws.std(axis=0) == pytest.approx(exact.std(), rel=0.04)


STANDARD = (NEW - X.mean()) / X.std(ddof=1)


@pytest.mark.parametrize(
    "source",
    [
        "data x, y; a ~ normal(0, 1); b ~ normal(0, 1); y ~ normal(a + b * (x - mean(x)) / sd(x), 1)",
        "data x, y; a ~ normal(0, 1); b ~ normal(0, 1); z = (x - mean(x)) / sd(x); y ~ normal(a + b * z, 1)",
        block("for (n in 1:N) y[n] ~ normal(a + b * (x[n] - mean(x)) / sd(x), 1);"),
        block(
            "target += normal_lpdf(y | a + b * z(x), 1);",
            functions="vector z(vector v) { return (v - mean(v)) / sd(v); }",
        ),
        block(
            "y ~ normal(a + b * (x - s / N) / sd(x), 1);", transformed="real s = 0; for (n in 1:N) s += x[n];"
        ),
        block(
            "y ~ normal_id_glm(Z, a, [b]', 1);", transformed="matrix[N, 1] Z; Z[, 1] = (x - mean(x)) / sd(x);"
        ),
        block("vector[N] m = b * x / sd(x); y ~ normal(a + m - mean(m), 1);"),
        block(
            """real m;
            for (n in 1:N) {
              if (x[n] > 0) m = x[n]; else m = -abs(x[n]);
              y[n] ~ normal(a + b * (m - mean(x)) / sd(x), 1);
            }"""
        ),
    ],
)
def test_statistics_keep_their_training_values(source):
    means = A[:, None] + B[:, None] * STANDARD
    found = on_line(source).predict({"x": NEW})["y"]
    assert found.mean == pytest.approx(means.mean(axis=0))
    assert found.epistemic_sd == pytest.approx(means.std(axis=0))
    assert found.log_density is None


def test_a_row_does_not_depend_on_its_neighbours_threads_or_batches():
    fit, many = on_line(LINE.replace("b * x", "b * (x - mean(x))")), np.tile(NEW, 6000)
    alone = fit.predict({"x": NEW[1:2]})["y"]
    with ThreadPoolExecutor(2) as pool:
        for settings in ({"threads": 1}, {"threads": 2}, {"executor": pool}):
            found = fit.predict({"x": many}, **settings)["y"]
            for name in ("mean", "sd", "epistemic_sd", "lower", "upper"):
                assert np.allclose(getattr(found, name)[1::3], getattr(alone, name), rtol=1e-12)


def test_a_wide_matrix_goes_through_the_matrix_product():
    old, new, beta = (np.random.default_rng(2).normal(size=(n, 40)) for n in (60, 5, 30))
    source = "data X, y; vector[cols(X)] b ~ normal(0, 1); y ~ normal(X * b - mean(X), 1)"
    found = fit_with(source, {"X": old, "y": old[:, 0]}, b=beta).predict({"X": new})["y"]
    assert found.mean == pytest.approx(new @ beta.mean(axis=0) - old.mean())


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        ("y ~ normal(a + b * cumulative_sum(x), 1);", "rows"),
        ("for (n in 2:N) y[n] ~ normal(a + b * y[n - 1], 1);", "one row at a time"),
        ("for (n in 1:N) y[n] ~ normal(a + b * n, 1);", "position"),
        ("real s = 0; for (n in 1:N) { s += x[n]; y[n] ~ normal(a + b * s, 1); }", "rows before it"),
        ("y ~ normal(a + b * sort_asc(x), 1);", "row"),
        ("y ~ normal(a + b * reverse(x), 1);", "other rows"),
        ("y ~ multi_normal(a + b * x, identity_matrix(N));", "row"),
        ("y ~ normal(a, 1); target += -N * normal_lccdf(0 | a, 1);", "not that of one row"),
        ("target += -dot_self(y - a - b * x);", "not the distribution of an outcome"),
    ],
)
def test_a_model_that_ties_its_rows_together_is_refused_at_its_line(model, reason):
    with pytest.raises(bmod.BmodError, match=reason) as caught:
        on_line(block(model)).predict({"x": NEW, "y": NEW})
    assert caught.value.span.line == 4


def grouped(source=GROUPS, data=None, **draws):
    count = 4000
    draws = {
        "mu": np.full(count, 5.0),
        "tau": np.full(count, 2.0),
        "a": np.tile([1.0, 2.0, 6.0], (count, 1)),
    } | draws
    return fit_with(source, data or {"g": ["a", "b", "c", "c"], "y": Y[:4]}, **draws)


BLOCK_GROUPS = """data { int N; int J; array[N] int<lower=1, upper=J> g; vector[N] y; }
parameters { real mu; real<lower=0> tau; vector[J] a; }
model { for (j in 1:J) a[j] ~ normal(mu, tau); y ~ normal(a[g], 1);
}"""


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [
        (GROUPS, ["a", "b", "c", "c"], ["c", "q", "a", "q", "r"]),
        (GROUPS, [0.5, 1, 1.5, 1.5], ["1.50", "7", "0.5", "7", "8"]),
        (BLOCK_GROUPS, ["a", "b", "c", "c"], ["c", "q", "a", "q", "r"]),
        (BLOCK_GROUPS, [1, 2, 3, 3], [3, 9, 1, 9, 4]),
    ],
)
def test_a_new_label_is_drawn_from_the_prior_of_its_group(source, old, new):
    found = grouped(source, {"g": old, "y": Y[:4]}).predict({"g": new})["y"]
    assert found.mean == pytest.approx([6, 5, 1, 5, 5], abs=0.2)
    assert found.epistemic_sd == pytest.approx([0, 2, 0, 2, 2], abs=0.15)
    assert list(found.review) == [False, True, False, True, True]
    assert found.reason[1] == f"g '{new[1]}' is new"
    assert np.corrcoef(found.draws.T)[1, [3, 4]] == pytest.approx([0.8, 0], abs=0.08)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (["1_12", "2_1", "3_1", "3_1"], "11_2"),
        (["1.1", "2.0", "beta", "beta"], "1.10"),
        (["1000", "2000", "3000", "3000"], "1E3"),
        ([f"123456789012345678{k}" for k in (1, 2, 3, 3)], "1234567890123456784"),
    ],
)
def test_a_new_label_is_not_taken_for_an_old_one_that_python_reads_as_the_same_number(old, new):
    with warnings.catch_warnings(action="ignore", category=bmod.BmodWarning):
        found = grouped(GROUPS, {"g": old, "y": Y[:4]}).predict({"g": [new, old[0]]})["y"]
    assert found.mean == pytest.approx([5, 1], abs=0.2)


def test_two_outcomes_share_the_draws_of_a_new_label_but_not_their_noise():
    source = f"{GROUPS.replace('data g, y', 'data g, x, y, z')}; z ~ normal(x - a[g], 1)"
    fit = grouped(source, {"g": ["a", "b", "c", "c"], "x": X[:4], "y": Y[:4], "z": Y[:4]})
    found = fit.predict({"g": ["a", "q"], "x": [0, 0]})
    assert (found["y"].draws + found["z"].draws).std(axis=0) == pytest.approx([2**0.5] * 2, rel=0.07)
    assert found["z"].draws.mean(axis=0) == pytest.approx([-1, -5], abs=0.2)


def test_a_new_label_brings_its_own_data_but_changes_no_statistic_of_the_labels():
    source = """data g, u, y; mu ~ normal(0, 1); tau ~ exponential(1); z[g] ~ normal(0, 1)
    a[g] = mu * u + tau * z[g]
    y ~ normal(a[g] - mean(a) + sd(z), 1)"""
    z, u = np.array([1.0, -1.0, 3.0]), np.array([1.0, 2.0, 4.0])
    data = {"g": ["a", "b", "c", "c"], "u": u[[0, 1, 2, 2]], "y": Y[:4]}
    fit, a = grouped(source, data, z=np.tile(z, (4000, 1))), 5 * u + 2 * z
    found = fit.predict({"g": ["q", "b"], "u": [10, 2]})["y"]
    assert found.mean[1] == pytest.approx(a[1] - a.mean() + 2)
    assert found.mean[0] == pytest.approx(50 - a.mean() + 2, abs=0.2)
    assert fit.predict({"g": ["b"]})["y"].mean == pytest.approx(found.mean[1])
    with pytest.raises(bmod.BmodError, match="'u' is missing"):
        fit.predict({"g": ["q"]})
    with pytest.raises(bmod.BmodError, match="constant within each g"):
        fit.predict({"g": ["q", "q"], "u": [1, 2]})


def test_a_new_label_may_belong_to_another_that_is_new():
    source = "data g, h, y; b[h] ~ normal(5, 1); a[g] ~ normal(b[h], 0.1); y ~ normal(a[g], 1)"
    data = {"g": ["a", "b", "c"], "h": ["u", "u", "v"], "y": Y[:3]}
    fit = fit_with(source, data, a=np.zeros((4000, 3)), b=np.tile([1, 2], (4000, 1)))
    found = fit.predict({"g": ["a", "q", "r"], "h": ["u", "v", "w"]})["y"]
    assert found.mean == pytest.approx([0, 2, 5], abs=0.1)


def test_a_new_row_need_not_say_whether_it_is_censored():
    source = """data x, late, y; b ~ normal(0, 1)
    if (late) target += normal_lccdf(y | b * x, 1)
    else y ~ normal(b * x, 1)"""
    fit = fit_with(source, {"x": X, "late": Y > 0, "y": Y}, b=np.ones(9))
    assert fit.predict({"x": NEW})["y"].mean == pytest.approx(NEW)
    scored = fit.predict({"x": [0, 0], "y": [0, 0], "late": [1, 0]})["y"]
    assert scored.log_density == pytest.approx([np.log(0.5), stats.norm.logpdf(0)])


def test_more_new_labels_than_a_batch_has_rows():
    found = grouped().predict({"g": [f"n{k}" for k in range(600)] + ["b"]})["y"]
    assert found.mean == pytest.approx([5] * 600 + [2], abs=0.25)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ("", "no prior"),
        ("a ~ normal(mu, tau); for (n in 1:N) y[n] ~ normal(a[g[n]] - a[J] + 6, 1); //", "their order"),
        ("for (j in 2:J) a[j] ~ normal(a[j - 1], tau);", "new labels cannot be predicted"),
    ],
)
def test_a_new_label_without_a_prior_of_its_own_is_refused(prior, message):
    fit = grouped(BLOCK_GROUPS.replace("for (j in 1:J) a[j] ~ normal(mu, tau);", prior))
    assert fit.predict({"g": ["b"]})["y"].mean == pytest.approx(2)
    with pytest.raises(bmod.BmodError, match=message):
        fit.predict({"g": ["q"]})


def test_a_parameter_for_each_row_is_noise():
    source = "data x, y; a ~ normal(0, 1); e[row] ~ normal(0, 2); y ~ normal(a + e[row] + x, 1.5)"
    a = np.random.default_rng(3).normal(size=1000)
    found = fit_with(source, {"x": X, "y": Y}, a=a, e=np.zeros((1000, 40))).predict({"x": NEW})["y"]
    assert found.aleatoric_sd == pytest.approx(2.5, rel=0.03)
    assert found.epistemic_sd == pytest.approx(a.std(), rel=0.06)


def test_classes_have_probabilities_and_both_entropies():
    source = """data x, y in {"u", "v", "w"}; a ~ normal(0, 1); b ~ normal(0, 1)
    for (n in 1:size(y)) y[n] ~ categorical_logit([0, a, b * x[n]])"""
    fit = fit_with(source, {"x": X[:3], "y": ["u", "v", "w"]}, a=A, b=B)
    p = special.softmax(np.stack(np.broadcast_arrays(0, A[:, None], B[:, None] * NEW), axis=-1), axis=-1)
    expected = stats.entropy(p, axis=-1).mean(axis=0)

    found = fit.predict({"x": NEW, "y": ["w", "u", None]}, review_above=0.2)["y"]

    assert found.classes == ("u", "v", "w")
    assert found.probabilities == pytest.approx(p.mean(axis=0))
    assert found.expected_entropy == pytest.approx(expected)
    assert found.mutual_information == pytest.approx(stats.entropy(p.mean(axis=0), axis=-1) - expected)
    assert found.log_density == pytest.approx(
        np.log([p[:, 0, 2].mean(), p[:, 1, 0].mean(), np.nan]), nan_ok=True
    )
    assert list(found.review) == list(found.mutual_information > 0.2) == [False, True, True]


def test_two_text_levels():
    source = 'data x, y in {"no", "yes"}; a ~ normal(0, 1); b ~ normal(0, 1); y ~ bernoulli_logit(a + b * x)'
    p = special.expit(A[:, None] + B[:, None] * NEW)
    found = fit_with(source, {"x": X[:2], "y": ["no", "yes"]}, a=A, b=B).predict({"x": NEW, "y": "yes"})["y"]
    assert found.classes == ("no", "yes")
    assert found.probabilities[:, 1] == pytest.approx(p.mean(axis=0))
    assert found.epistemic_sd == pytest.approx(p.std(axis=0))
    assert found.log_density == pytest.approx(np.log(p.mean(axis=0)))


@pytest.mark.parametrize(
    ("levels", "law", "chances"),
    [
        ([0, 5, 20], "ordered_logistic(a, [0, 1])", np.diff(special.expit([-np.inf, -1, 0, np.inf]))),
        ([2, 1], "bernoulli_logit(a)", special.expit([-1, 1])),
    ],
)
def test_levels_that_are_numbers_keep_their_values(levels, law, chances):
    source = f"data y in {{{str(levels)[1:-1]}}}; a ~ normal(1, 1e-9); y ~ {law}"
    fit, exact = fit_with(source, {"y": levels}, a=np.ones(2000)), stats.rv_discrete(values=(levels, chances))
    found = fit.predict({"y": levels[:1]})["y"]
    assert [found.mean[0], found.sd[0]] == pytest.approx([exact.mean(), exact.std()])
    assert (found.lower[0], found.upper[0]) == (min(levels), max(levels))
    assert list(fit.observed()["y"]) == levels
    for draws in (found.draws, fit.posterior_predictive()["y"], fit.prior(2000, seed=1)["y"]):
        assert draws.mean() == pytest.approx(exact.mean(), abs=0.12 * exact.std())


@pytest.mark.parametrize(
    ("family", "exact"),
    [
        ("lognormal(a, 0.5)", stats.lognorm(0.5, scale=np.exp(2))),
        ("weibull(3, a)", stats.weibull_min(3, scale=2)),
        ("exponential(a)", stats.expon(scale=0.5)),
    ],
)
def test_a_few_draws_give_the_exact_interval(family, exact):
    fit = fit_with(f"data y; a ~ exponential(1); y ~ {family}", {"y": [1, 2]}, a=np.full(5, 2.0))
    found = fit.predict()["y"]
    assert [found.lower[1], found.upper[0]] == pytest.approx(exact.ppf([0.03, 0.97]), rel=0.02)


@pytest.mark.parametrize("cut", ["", "T[-9, ]"])
def test_an_outcome_that_the_data_switches_off_is_not_predicted(cut):
    with pytest.raises(bmod.BmodError, match="no statement gives 'y' a distribution"):
        on_line(block(f"if (on) y ~ normal(a + b, 1) {cut};", "int on;"), on=0).predict({"x": NEW})


def test_a_truncated_outcome():
    fit = fit_with(
        block("y ~ normal(a + b * x, 2) T[-3, 4];"), {"x": X, "y": Y}, a=np.ones(1000), b=np.full(1000, 0.5)
    )
    centre = 1 + 0.5 * NEW
    exact = stats.truncnorm((-3 - centre) / 2, (4 - centre) / 2, centre, 2)
    found = fit.predict({"x": NEW, "y": [0, 0, 0]})["y"]
    assert found.mean == pytest.approx(exact.mean(), abs=0.05)
    assert found.aleatoric_sd == pytest.approx(exact.std(), rel=0.03)
    assert found.upper == pytest.approx(exact.ppf(0.97), abs=0.1)
    assert found.log_density == pytest.approx(exact.logpdf(0))


def test_a_vector_for_each_row():
    source = """data { int N; vector[N] x; array[N] vector[2] y; } parameters { real a; real b; }
    model { for (n in 1:N) y[n] ~ multi_normal([a, b * x[n]], [[1, 1], [1, 4]]); }"""
    fit = fit_with(source, {"x": X, "y": np.c_[X, Y]}, a=A, b=B)
    found = fit.predict({"x": NEW, "y": np.ones((3, 2))})["y"]
    assert found.mean == pytest.approx(np.c_[np.full(3, A.mean()), B.mean() * NEW])
    assert found.aleatoric_sd == pytest.approx(np.tile([1, 2], (3, 1)))
    densities = [
        stats.multivariate_normal([a, b * NEW[0]], [[1, 1], [1, 4]]).pdf([1, 1])
        for a, b in zip(A, B, strict=True)
    ]
    assert found.log_density.shape == (3,)
    assert found.log_density[0] == pytest.approx(np.log(np.mean(densities)))


def test_gaps_in_the_fit_do_not_reach_new_rows():
    source = "data x, y; a ~ normal(0, 1); b ~ normal(0, 1); x ~ normal(0, 5); log(y) ~ normal(a + b * x, 1)"
    data = {"x": [1, None, 3, 4], "y": [1, 2, None, 4]}
    fit = fit_with(source, data, a=A, b=B, x_imputed=np.zeros((50, 1)))
    assert fit.predict({"x": NEW})["log(y)"].mean == pytest.approx(A.mean() + B.mean() * NEW)
    own = fit.predict()["log(y)"]
    assert (list(np.isnan(own.mean)), list(np.isnan(own.log_density))) == ([0, 1, 0, 0], [0, 1, 1, 0])


def test_review_follows_the_threshold_or_else_the_rows_of_the_fit():
    fit, x = on_line(LINE), np.array([X.mean(), X.max(), 100])
    usual, given = fit.predict({"x": x})["y"], fit.predict({"x": x}, review_above=5)["y"]
    assert list(usual.review) == [False, False, True]
    assert "epistemic sd is above" in usual.reason[2]
    assert list(given.review) == list(given.epistemic_sd > 5) == [False, True, True]


def test_a_far_row_is_flagged_even_where_all_draws_agree():
    source = "data x, y; b ~ normal(0, 1); y ~ bernoulli_logit(b * x)"
    found = fit_with(source, {"x": X, "y": Y > 0}, b=np.abs(B) + 1).predict({"x": [100]})["y"]
    assert found.epistemic_sd[0] < 1e-6
    assert found.reason[0] == "x is far outside its range in the fit"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"z": [1]}, "'x' is missing from the new data"),
        ({"x": [1, None]}, r"x\[2\] in the new data is missing"),
        ({"x": ["one"]}, "not a number"),
        ({"x": [1, 2], "y": [1, 2, 3]}, "has the sizes"),
        ({"x": []}, "no rows"),
        ({"x": [1] * 700 + [-4, 1]}, "row 701 of the new data cannot be predicted: .*sigma must be positive"),
    ],
)
def test_bad_rows_are_named(data, message):
    fit = fit_with(block("y ~ normal(a, x);"), {"x": np.abs(X), "y": Y}, a=A, b=B)
    with pytest.raises(bmod.BmodError, match=message):
        fit.predict(data)


def test_a_new_value_that_cannot_count_is_not_passed_over():
    fit = on_line(block("y ~ normal(a + dose * x, 1);", "real dose;"), dose=2)
    with pytest.warns(bmod.BmodWarning, match="'dose' does not go by row"):
        fit.predict({"x": NEW, "dose": 3})
