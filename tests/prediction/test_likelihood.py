"""The log likelihood of each row, and draws of the outcomes, from the model's own statements."""

import numpy as np
import pytest
from made_fits import fit_with
from scipy import special, stats

import bmod

rng = np.random.default_rng(1)
X, Y, K = rng.normal(size=6), rng.normal(size=6), np.array([0, 3, 0, 1, 7, 2])
A = rng.normal(size=(5, 1))
SHARE = special.expit(A)
CLASS = K % 3 + 1
LOGITS = special.log_softmax(np.stack([0 * A * X, A * X, 1 + 0 * A * X]), axis=0)
MIXED = np.log(SHARE * stats.norm.pdf(Y, -2, 1) + (1 - SHARE) * stats.norm.pdf(Y, X, 2))
INFLATED = np.log(SHARE * (K == 0) + (1 - SHARE) * stats.poisson.pmf(K, 3))

MIX = (
    "for (n in 1:N) target += log_mix(inv_logit(a), normal_lpdf(y[n] | -2, 1), normal_lpdf(y[n] | x[n], 2));"
)
SUMMED = """vector[2] lp;
for (n in 1:N) {
  for (c in 1:2) lp[c] = bernoulli_logit_lpmf(c == 1 | a) + normal_lpdf(y[n] | c == 1 ? -2 : x[n], c);
  target += log_sum_exp(lp);
}"""
ZEROS = """for (n in 1:N) {
  if (k[n] == 0) target += log_sum_exp(log_inv_logit(a), log1m_inv_logit(a) + poisson_lpmf(0 | 3));
  else { 0 ~ bernoulli_logit(a); k[n] ~ poisson(3); }
}"""
OWN = "real zip_lpmf(int k, real p) { return log(p * (k == 0) + (1 - p) * exp(poisson_lpmf(k | 3))); }"


def fitted(model, functions="", a=A[:, 0]):
    source = f"""functions {{ {functions} }}
    data {{ int N; vector[N] x; vector[N] y; array[N] int k; array[N] int class; }}
    parameters {{ real a; }} model {{ a ~ normal(0, 1); {model} }}"""
    return fit_with(source, {"x": X, "y": Y, "k": K, "class": CLASS}, a=a)


@pytest.mark.parametrize(
    ("model", "name", "expected"),
    [
        ("y ~ normal(a * x, 2);", "y", stats.norm.logpdf(Y, A * X, 2)),
        ("target += normal_lpdf(y | a * x, 2) + cauchy_lpdf(a | 0, 1);", "y", stats.norm.logpdf(Y, A * X, 2)),
        ("real lp = 0; lp += normal_lpdf(y | a, 2); target += lp;", "y", stats.norm.logpdf(Y, A, 2)),
        ("exp(y) ~ gamma(2, exp(a));", "exp(y)", stats.gamma.logpdf(np.exp(Y), 2, scale=np.exp(-A))),
        ("y ~ normal(a, 2) T[-5, ];", "y", stats.truncnorm.logpdf(Y, (-5 - A) / 2, np.inf, A, 2)),
        ("k ~ poisson_log_glm(to_matrix(x), a, [2]');", "k", stats.poisson.logpmf(K, np.exp(A + 2 * X))),
        ("k ~ binomial_logit(9, a);", "k", stats.binom.logpmf(K, 9, SHARE)),
        (
            "class ~ categorical_logit_glm(to_matrix(x), [0, 0, 1]', [[0, a, 0]]);",
            "class",
            np.choose(CLASS - 1, LOGITS),
        ),
        (
            "class ~ ordered_logistic(a * x, [0, 1]');",
            "class",
            np.log(
                np.choose(
                    CLASS - 1, np.diff(special.expit(np.add.outer([-np.inf, 0, 1, np.inf], -A * X)), axis=0)
                )
            ),
        ),
        (
            "for (n in 1:N) if (k[n]) y[n] ~ normal(a, 1); else target += normal_lccdf(y[n] | a, 1);",
            "y",
            np.where(K, stats.norm.logpdf(Y, A), stats.norm.logsf(Y, A)),
        ),
        ("for (n in 1:N) target += k[n] * normal_lpdf(y[n] | a, 1);", "y", K * stats.norm.logpdf(Y, A)),
        (
            "y[2:N] ~ normal(a * y[1:N - 1], 1);",
            "y",
            np.c_[np.full(5, np.nan), stats.norm.logpdf(Y[1:], A * Y[:-1])],
        ),
        (
            "for (n in 1:N) target += normal_lpdf(y[n] | a, 1) - normal_lccdf(x[n] | a, 1);",
            "y",
            stats.norm.logpdf(Y, A) - stats.norm.logsf(X, A),
        ),
        (MIX, "y", MIXED),
        (SUMMED, "y", MIXED),
        (ZEROS, "k", INFLATED),
    ],
)
def test_log_likelihood(model, name, expected):
    found = fitted(model).log_likelihood()
    assert list(found) == [name]
    assert found[name][0] == pytest.approx(expected, nan_ok=True)


def test_a_missing_outcome_keeps_its_place():
    fit = fit_with("data y; a ~ normal(0, 1); y ~ normal(a, 1)", {"y": [1, None, 3]}, a=A[:, 0])
    assert fit.observed()["y"] == pytest.approx([1, np.nan, 3], nan_ok=True)
    assert fit.log_likelihood(slice(1, 3))["y"][0] == pytest.approx(
        stats.norm.logpdf([np.nan, 3], A), nan_ok=True
    )


def test_a_window_of_very_many_rows():
    y = np.random.default_rng(2).normal(size=30_000)
    y[20_001] = np.nan
    fit = fit_with("data y; a ~ normal(0, 1); y ~ normal(a + mean(y), 1)", {"y": y}, a=A[:, 0])
    expected = stats.norm.logpdf(y[20_000:20_004], A + np.nanmean(y))
    assert fit.log_likelihood(slice(20_000, 20_004))["y"][0] == pytest.approx(expected, nan_ok=True)


def test_an_outcome_that_hides_in_a_sum_is_not_left_out():
    hidden = "real s = 0; for (n in 1:N) s += poisson_log_lpmf(k[n] | a); target += log_sum_exp(s, 0);"
    with pytest.raises(bmod.BmodError, match="not that of one row of 'k'"):
        fitted("y ~ normal(a, 1);" + hidden).log_likelihood()


@pytest.mark.parametrize("model", [MIX, SUMMED])
def test_a_mixture_is_drawn_and_has_its_moments(model):
    fit, share = fitted(model, a=np.ones(4000)), special.expit(1)
    mean = -2 * share + (1 - share) * X
    sd = np.sqrt(share * 5 + (1 - share) * (4 + X**2) - mean**2)
    found, draws = fit.predict({"x": X})["y"], fit.posterior_predictive(seed=1)["y"][0, :, 0]
    assert (found.mean, found.aleatoric_sd) == (pytest.approx(mean), pytest.approx(sd))

    def cdf(y):
        return share * stats.norm.cdf(y, -2) + (1 - share) * stats.norm.cdf(y, X[0], 2)

    assert stats.kstest(draws, cdf).pvalue > 1e-5


@pytest.mark.parametrize(
    ("model", "functions"), [(ZEROS, ""), ("for (n in 1:N) k[n] ~ zip(inv_logit(a));", OWN)]
)
def test_a_count_is_enumerated_from_its_mass_function(model, functions):
    fit = fitted(model, functions, a=np.zeros(4000))
    found = fit.predict({"x": X[:2]})["k"]
    assert [found.mean[0], found.sd[0], found.lower[0], found.upper[0]] == pytest.approx(
        [1.5, 3.75**0.5, 0, 6]
    )
    assert (fit.posterior_predictive(seed=1)["k"] == 0).mean() == pytest.approx(
        0.5 + 0.5 * np.exp(-3), abs=0.02
    )


@pytest.mark.parametrize(("model", "name"), [(MIX, "y"), (ZEROS, "k")])
def test_a_row_that_no_term_reaches_is_not_drawn(model, name):
    fit = fitted(model.replace("1:N)", "1:N) if (x[n] > 0)"))
    assert np.array_equal(np.isnan(fit.posterior_predictive(seed=1)[name][0, 0]), X <= 0)
    assert list(np.isnan(fit.predict({"x": [-1, 1]})[name].mean)) == [True, False]


def test_an_outcome_that_the_data_switches_off_is_not_observed():
    fit = fitted("if (N > 9) y ~ normal(a, 1); k ~ poisson_log(a);")
    for found in (fit.observed(), fit.log_likelihood(), fit.posterior_predictive(), fit.prior(3, seed=1)):
        assert np.isnan(found["y"]).all() and np.isfinite(found["k"]).all()


def test_a_normaliser_in_a_loop_of_its_own_is_not_left_out():
    with pytest.raises(bmod.BmodError, match="not that of one row of 'y'"):
        fitted("y ~ normal(a, 1); for (n in 1:N) target += -normal_lccdf(-5 | a, 1);").log_likelihood()


def test_a_density_of_ones_own_needs_its_rng():
    model = "for (n in 1:N) y[n] ~ shifted(a);"
    density = "real shifted_lpdf(real y, real m) { return normal_lpdf(y | m + 5, 1); }"
    with pytest.raises(bmod.BmodError, match="no 'shifted_rng'"):
        fitted(model, density).posterior_predictive()
    both = density + "real shifted_rng(real m) { return normal_rng(m + 5, 1); }"
    assert fitted(model, both, np.zeros(500)).posterior_predictive()["y"].mean() == pytest.approx(5, abs=0.15)


def test_terms_that_are_no_distribution_are_not_drawn_from():
    model = "for (n in 1:N) target += normal_lpdf(y[n] | a, 1) - normal_lccdf(-5 | 10 * a, 1);"
    with pytest.raises(bmod.BmodError, match="nor a mixture, since their weights sum to"):
        fitted(model).posterior_predictive()


def test_a_discrete_unknown_of_each_row_is_summed_out_and_a_shared_one_is_not():
    source = "data x, y; a ~ normal(0, 1); z{} ~ bernoulli_logit(a); y ~ normal(z ? -2 : x, 2 - z)"
    data, z = {"x": X, "y": Y}, np.array([[0], [1], [1], [0], [1]])
    by_row = fit_with(source.format("[row]"), data, a=A[:, 0])
    shared = fit_with(source.format(""), data, a=A[:, 0], z=z[:, 0])
    assert by_row.log_likelihood()["y"][0] == pytest.approx(MIXED)
    assert shared.log_likelihood()["y"][0] == pytest.approx(stats.norm.logpdf(Y, np.where(z, -2, X), 2 - z))
    assert shared.predict({"x": [3]})["y"].mean == pytest.approx(0)
