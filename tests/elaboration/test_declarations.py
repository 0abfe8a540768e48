"""What the short form infers: constraints, shapes, blocks and labels."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import bmod

pytestmark = pytest.mark.filterwarnings("ignore::bmod.BmodWarning")


@pytest.fixture
def expanded(tmp_path, table):
    def expanded(text, data=table):
        (tmp_path / "m.bmod").write_text(text)
        return bmod.expand(tmp_path / "m.bmod", data).program

    return expanded


@pytest.mark.parametrize(
    ("text", "declaration"),
    [
        ("a ~ gamma(1, 1)", "real<lower=0> a;"),
        ("a ~ normal(0, 1) T[-1, ]", "real<lower=-1> a;"),
        ("a ~ beta(1, 1) T[-1, 0.5]", "real<lower=0, upper=0.5> a;"),
        ("a ~ pareto(2, 1)", "real<lower=2> a;"),
        ("a ~ uniform(b, top)\ntop = b + 1\nb ~ normal(0, 1)", "real b;\n  real<lower=b, upper=b + 1> a;"),
        ("b ~ normal(0, 1)\na ~ exponential(1) T[b, ]", "real<lower=fmax(0, b)> a;"),
        ("real<lower=0.2> a ~ beta(1, 1)", "real<lower=0.2, upper=1> a;"),
        ("data g, u\na[g] ~ uniform(0, u)", "vector<lower=0, upper=u_by_g>[N_g] a;"),
        (
            "data g\nreal<offset=1, multiplier=2> a[g] ~ normal(1, 2)",
            "vector<offset=1, multiplier=2>[N_g] a;",
        ),
        ("data K\nif (K > 2) a ~ gamma(1, 1) else a ~ lognormal(0, 1)", "real<lower=0> a;"),
        ("ordered[2] a ~ exponential(1)", "positive_ordered[2] a;"),
        ("data K\nvector[K] a ~ dirichlet(1)", "simplex[K] a;"),
        ("data g\na[g] ~ dirichlet([1, 2])", "array[N_g] simplex[2] a;"),
        ("matrix[2, 2] a ~ lkj_corr(1)", "corr_matrix[2] a;"),
        ("a ~ wishart(4, identity_matrix(3))", "cov_matrix[3] a;"),
        ("data X\na ~ normal(X, 1)", "matrix[N, K_X] a;"),
        ("real half_normal_lpdf(real y, real s) { return -y ^ 2 }\na ~ half_normal(1)", "  real a;"),
        ("data int K, int hit\na ~ normal(K + hit, 1)", "array[N] int hit;"),
        ("data hit\na ~ normal(hit, 1)", "vector[N] hit;"),
    ],
)
def test_a_declaration_follows_from_use(text, declaration, expanded):
    assert declaration in expanded(text)


def test_a_long_quantity_is_saved_only_if_it_is_asked_for():
    text = """data x, y
    a ~ normal(0, 1)
    m = a * x
    kept[row] = m + 1
    y ~ normal(m + kept, 1)
    residual = y - m
    scale = sum(m)
    centre = mean(x)"""
    x = np.linspace(0, 1, 60)
    fit = bmod.compile(text, {"x": x, "y": x}).sample(draws=5, warmup=5, seed=1, progress=False)
    assert set(fit) == {"a", "kept", "residual", "scale", "centre"}
    np.testing.assert_allclose(fit["residual"], x - fit["a"][..., None] * x)


def test_the_constraint_of_a_derived_quantity_rejects():
    text = "data x\na ~ normal(0, 1)\nm = a * x\nreal<lower=0> total = sum(m)"
    model = bmod.compile(text, {"x": np.ones(60)})
    assert model.value_and_grad([-1.0])[0] == -np.inf < model.value_and_grad([1.0])[0]


def test_labels_reach_the_summary(table):
    text = "data g, h, dose, y\nt[g, h] ~ normal(0, 1)\nvector[3] d ~ normal(0, 1)\ny ~ normal(d[dose], 1)"
    fit = bmod.compile(text, table).sample(draws=5, warmup=5, seed=1, progress=False)
    assert list(fit.summary()) == [*(f"t[{g},{h}]" for g in "abc" for h in "uv"), "d[0]", "d[2]", "d[10]"]


def test_missing_outcomes_are_counted_and_drawn():
    text = "data x, y\na ~ normal(0, 1)\ny ~ normal(a + x, 1) T[, 30]"
    with pytest.warns(bmod.BmodWarning, match="'y' is missing in 2 of 3 rows"):
        model = bmod.compile(text, {"x": [-9, 0, 28], "y": [None, 2, None]})
    fit = model.sample(seed=1, progress=False)
    row = fit.summary()["y_imputed[1]"]
    assert (row["mean"], row["sd"]) == pytest.approx((-8, 1.5**0.5), abs=0.1)
    assert fit["y_imputed"][..., 1].max() < 30


def test_discrete_draws_follow_their_posterior():
    y = np.array([0.1, -0.4, 0.9, 1.2, 0.4])
    text = """data y, w = "y"
    s ~ discrete_range(2, 5)
    y ~ normal(row >= s, 1)
    z[row] ~ bernoulli(0.3)
    w ~ normal(z, 0.5)"""
    fit = bmod.compile(text, {"y": y}).sample(seed=1, progress=False)
    change = softmax([stats.norm.logpdf(y, np.arange(1, 6) >= s).sum() for s in range(2, 6)])
    np.testing.assert_allclose([(fit["s"] == s).mean() for s in range(2, 6)], change, atol=0.03)
    weights = [0.7, 0.3] * stats.norm.pdf(y[:, None], [0, 1], 0.5)
    np.testing.assert_allclose(fit["z"].mean(axis=(0, 1)), weights[:, 1] / weights.sum(axis=1), atol=0.03)


def test_a_change_point_takes_linear_time():
    y = np.repeat([0.0, 1.0], 150_000)  # In quadratic time, this would take minutes.
    text = "data y\na ~ normal(0, 1)\ns ~ discrete_range(1, size(y))\ny ~ normal(row < s ? 0 : a, 1)"
    assert bmod.compile(text, {"y": y}).value_and_grad([0.9])[1] == pytest.approx([15_000], rel=0.01)
