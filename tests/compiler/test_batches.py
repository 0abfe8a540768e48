"""A batch of weighted rows has the prior plus each row's log likelihood, as SciPy gives them."""

import numpy as np
import pytest
from scipy import special, stats

import bmod
from bmod.plugins import Minibatch

N, GROUPS = 40, 3
DECLARATIONS = """
data { int N; int K; matrix[N, K] X; array[N] int hit; array[N] int group; vector[N] y; vector[N] x; }
parameters { real alpha; vector[K] beta; vector[3] effect; real<lower=0> sigma; MORE }
"""
PRIOR = "alpha ~ normal(0, 2); beta ~ normal(0, 2); effect ~ normal(0, 2); sigma ~ lognormal(0, 2);"


def logistic(d, p):
    return stats.bernoulli.logpmf(d["hit"], special.expit(p["alpha"] + d["X"] @ p["beta"]))


def linear(d, p):
    return stats.norm.logpdf(d["y"], p["alpha"] + d["X"] @ p["beta"], p["sigma"])


def grouped(d, p):
    return stats.norm.logpdf(d["y"], p["effect"][d["group"] - 1] + d["X"] @ p["beta"], p["sigma"])


def centred(d, p):
    return stats.norm.logpdf(d["y"], p["alpha"] * (d["x"] - d["x"].mean()), p["sigma"])


def lagged(d, p):
    return stats.norm.logpdf(d["y"][1:], p["alpha"] * d["y"][:-1], p["sigma"])


def layered(d, p):
    hidden = np.tanh(d["X"] @ np.outer(p["beta"], p["effect"]))
    return stats.norm.logpdf(d["y"], hidden @ p["effect"], p["sigma"])


def mixed(d, p):
    densities = (stats.norm.logpdf(d["y"], mean, p["sigma"]) for mean in (p["alpha"], 0))
    return np.logaddexp(*densities) + np.log(0.5)


def counted(d, p):
    return logistic(d, p) + stats.poisson.logpmf(d["group"], p["sigma"])


FORMS = [
    ("", "hit ~ bernoulli_logit(alpha + X * beta);", logistic),
    ("", "hit ~ bernoulli_logit_glm(X, alpha, beta);", logistic),
    ("", "for (n in 1:N) hit[n] ~ bernoulli_logit(alpha + X[n] * beta);", logistic),
    (
        "",
        "real s = 0; for (n in 1:N) s += bernoulli_logit_lpmf(hit[n] | alpha + X[n] * beta); target += s;",
        logistic,
    ),
    ("", "hit ~ bernoulli_logit(alpha + X * beta); group ~ poisson(sigma);", counted),
    ("", "target += normal_id_glm_lpdf(y | X, alpha, beta, sigma);", linear),
    ("", "vector[N] mu = alpha + X * beta; y ~ normal(mu, sigma);", linear),
    (
        "",
        "vector[N] mu = rep_vector(alpha, N); for (k in 1:K) mu += X[:, k] * beta[k]; y ~ normal(mu, sigma);",
        linear,
    ),
    ("", "y ~ normal(alpha + (beta' * X')', sigma);", linear),
    ("vector[N] mu = X * beta; for (n in 1:N) mu[n] += effect[group[n]];", "y ~ normal(mu, sigma);", grouped),
    ("", "y ~ normal(alpha * (x - mean(x)), sigma);", centred),
    ("", "for (n in 2:N) y[n] ~ normal(alpha * y[n - 1], sigma);", lagged),
    ("", "y ~ normal(tanh(X * (beta * effect')) * effect, sigma);", layered),
    (
        "",
        "for (v in y) target += log_mix(0.5, normal_lpdf(v | alpha, sigma), normal_lpdf(v | 0, sigma));",
        mixed,
    ),
]


def build(transformed, likelihood, predictors=2, more=""):
    rng = np.random.default_rng(0)
    data = {"N": N, "K": predictors, "X": rng.normal(size=(N, predictors)), "hit": rng.integers(2, size=N)}
    data |= {"group": rng.integers(1, GROUPS + 1, N), "y": rng.normal(size=N), "x": rng.normal(3, 1, N)}
    blocks = f"transformed parameters {{ {transformed} }}\nmodel {{ {PRIOR}\n{likelihood}\n}}"
    return bmod.compile(DECLARATIONS.replace("MORE", more) + blocks, data), data


def minibatch(model, size, engine="native"):
    return Minibatch(*model._compiled.minibatch(size, engine))


@pytest.mark.parametrize("predictors", [2, 20])
@pytest.mark.parametrize(("transformed", "likelihood", "of_rows"), FORMS)
def test_a_batch_is_the_prior_plus_its_weighted_rows(transformed, likelihood, of_rows, predictors):
    model, data = build(transformed, likelihood, predictors)
    rng = np.random.default_rng(1)
    x, direction = rng.normal(0, 0.3, (2, model.dim))
    rows, weights = np.array([7, 0, 7, 38, 21, 3, 30, 12, 5, 9, 1]), rng.uniform(0, 5, 11)

    def expected(x):
        return stats.norm.logpdf(x, 0, 2).sum() + weights @ of_rows(data, model.constrain(x))[rows]

    slope = (expected(x + 1e-6 * direction) - expected(x - 1e-6 * direction)) / 2e-6
    for engine in ("native", "autograd"):
        batch = minibatch(model, len(rows), engine)
        batch.rows[:], batch.weights[:] = rows, weights
        value, gradient = batch.native.value_and_grad(x)
        assert batch.total == len(of_rows(data, model.constrain(x)))
        assert value == pytest.approx(expected(x), rel=1e-11)
        assert gradient @ direction == pytest.approx(slope, rel=1e-6)


def test_batches_do_not_share_their_rows():
    model, _ = build(*FORMS[0][:2])
    empty, full, x = minibatch(model, 3), minibatch(model, N), np.full(model.dim, 0.2)
    full.rows[:], full.weights[:] = np.arange(N), 1
    assert empty.native.value_and_grad(x)[0] == pytest.approx(stats.norm.logpdf(x, 0, 2).sum())
    assert full.native.value_and_grad(x)[1] == pytest.approx(model.value_and_grad(x)[1])


@pytest.mark.parametrize("engine", ["native", "autograd"])
@pytest.mark.parametrize("row", [-1, N, 2**60])
def test_a_row_outside_the_data_is_an_error(row, engine):
    model, _ = build(*FORMS[0][:2], predictors=20)
    batch = minibatch(model, 9, engine)
    batch.rows[8] = row
    with pytest.raises(bmod.BmodError, match="a row that is not in the data"):
        batch.native.value_and_grad(np.zeros(model.dim))


REFUSALS = [
    (
        "vector[N] m; m[1] = 0;\nfor (n in 2:N) m[n] = alpha * m[n - 1] + x[n];\ny ~ normal(m, 1);",
        7,
        "the rows before",
    ),
    ("real m = 0;\nfor (n in 1:N) { y[n] ~ normal(m, 1); m = alpha * m + x[n]; }", 7, "the rows before"),
    ("target += sigma * normal_lpdf(y | alpha, 1);", 6, "other than a sum of terms"),
    ("target += -sqrt(sum(square(y - alpha)));", 6, "other than a sum of terms"),
    ("vector[N] m = exp(alpha * x);\ny ~ normal(m / sum(m), 1);", 7, "other than a sum of terms"),
    ("vector[N] m = exp(alpha * x);\ny ~ normal(m[group], 1);", 7, "'m' in another row"),
    ("vector[N] m = exp(alpha * x);\ny ~ normal(m, m[2]);", 6, "single rows of 'm'"),
    ("y ~ normal(alpha + latent, sigma);", 6, "a parameter for each row"),
    ("y ~ multi_normal(alpha * x, add_diag(x * x', sigma));", 6, ""),
]


@pytest.mark.parametrize(("likelihood", "line", "reason"), REFUSALS)
def test_a_refusal_has_the_line_and_the_reason(likelihood, line, reason):
    model, _ = build("", likelihood, more="vector[N] latent;" * ("latent" in likelihood))
    with pytest.raises(bmod.BmodError, match=f"cannot be split into minibatches: .*{reason}") as refusal:
        minibatch(model, 5)
    assert refusal.value.span.line == line


def test_a_model_without_rows_is_refused():
    with pytest.raises(bmod.BmodError, match="no loop over rows"):
        minibatch(bmod.compile("parameters { vector[30] x; } model { x ~ normal(0, 1); }"), 5)
