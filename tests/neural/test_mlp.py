"""`f ~ mlp(...)`: its density against NumPy and SciPy, its program against Stan, and its mistakes."""

import autograd
import numpy as np
import pytest
import stanli
from scipy import special, stats

import bmod

pytestmark = pytest.mark.filterwarnings("ignore::bmod.BmodWarning")

N = 60
ACTIVATIONS = {"silu": lambda z: z * special.expit(z), "relu": lambda z: np.maximum(z, 0), "tanh": np.tanh}


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    y = rng.normal(500, 20, N)
    return {
        "X": np.column_stack([rng.normal(1e4, 300, N), rng.random(N), np.full(N, 0.1)]),
        "x": rng.normal(size=N),
        "y": y,
        "gappy": np.where(np.arange(N) % 7, y, np.nan),
        "kind": list("abc") * (N // 3),
        "count": rng.poisson(2, N),
    }


def forward(values, inputs, activation="silu", prior=2):
    """The outputs of the network f, and the log prior of its weights."""
    spread = np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0, ddof=1), 1)
    units, log_prior = (inputs - inputs.mean(axis=0)) / spread, 0
    for k in range(1, sum(name.startswith("f_w") for name in values) + 1):
        w, b = values[f"f_w{k}"], values[f"f_b{k}"]
        units = (ACTIVATIONS[activation](units) if k > 1 else units) @ w + b
        log_prior += (
            stats.norm.logpdf(w, 0, prior / len(w) ** 0.5).sum() + stats.norm.logpdf(b, 0, prior).sum()
        )
    return units, log_prior


def at_random(text, data):
    model = bmod.compile(text, data)
    x = np.random.default_rng(1).normal(0, 0.3, model.dim)
    return model, x, model.constrain(x)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_location_and_a_scale_take_the_units_of_the_outcome(data, activation):
    model, x, values = at_random(
        f'data X, y\nf ~ mlp(X, hidden=[20, 4], outputs=2, activation="{activation}", prior=0.5)\n'
        "mu = f[:, 1]\ny ~ normal(mu, exp(f[:, 2]))",
        data,
    )
    (f, log_prior), y = forward(values, data["X"], activation, 0.5), data["y"]
    likelihood = stats.norm(y.mean() + y.std(ddof=1) * f[:, 0], y.std(ddof=1) * np.exp(f[:, 1]))

    value, gradient = model.value_and_grad(x)
    assert value == pytest.approx(log_prior + likelihood.logpdf(y).sum())
    assert gradient == pytest.approx(autograd.grad(model.log_joint)(x))
    assert values.keys() == {f"f_{part}{k}" for part in "wb" for k in (1, 2, 3)}  # No row of outputs.


def test_units_written_by_hand_are_kept(data):
    model, x, values = at_random("data X, y\nf ~ mlp(X, hidden=3)\ny ~ normal(mean(y) + f, 20)", data)
    (f, log_prior), y = forward(values, data["X"]), data["y"]

    assert model.value_and_grad(x)[0] == pytest.approx(
        log_prior + stats.norm.logpdf(y, y.mean() + f[:, 0], 20).sum()
    )


def test_beside_an_offset_an_output_is_only_stretched(data):
    model, x, values = at_random("data X, x, y\nf ~ mlp(X, hidden=3)\ny ~ normal(500 + f + x, 20)", data)
    (f, log_prior), y = forward(values, data["X"]), data["y"]
    likelihood = stats.norm.logpdf(y, 500 + y.std(ddof=1) * f[:, 0] + data["x"], 20)

    assert model.value_and_grad(x)[0] == pytest.approx(log_prior + likelihood.sum())


def test_it_combines_with_other_terms_and_likelihoods(data):
    model, x, values = at_random(
        "data x, count, kind\na[kind] ~ normal(0, 1)\nf ~ mlp(x, x^2, hidden=[5])\n"
        "count ~ poisson_log(f + a[kind])",
        data,
    )
    f, log_prior = forward(values, np.column_stack([data["x"], data["x"] ** 2]))
    likelihood = stats.poisson.logpmf(data["count"], np.exp(f[:, 0] + np.tile(values["a"], N // 3)))

    expected = log_prior + stats.norm.logpdf(values["a"]).sum() + likelihood.sum()
    assert model.value_and_grad(x)[0] == pytest.approx(expected)


def test_a_backend_finds_the_layers(data):
    model, x, values = at_random(
        "data X, x, y\ns ~ exponential(1)\nf ~ mlp(X, hidden=[4])\ng ~ mlp(x, hidden=[2, 3])\n"
        "y ~ normal(f, s * exp(g))",
        data,
    )
    networks = model._target.networks()

    assert {name: len(layers) for name, layers in networks.items()} == {"f": 2, "g": 3}
    for name, layers in networks.items():
        for k, layer in enumerate(layers, 1):
            assert np.array_equal(x[layer.weights], values[f"{name}_w{k}"])
            assert np.array_equal(x[layer.biases], values[f"{name}_b{k}"])


def test_minibatches_add_up_though_outcomes_are_missing(data):
    model, x, _ = at_random("data X, gappy\nf ~ mlp(X, hidden=[20])\ngappy ~ normal(f, 20)", data)
    batch, parts = model._target.minibatch(N // 2), []
    batch.weights[:] = 2
    for half in np.arange(N).reshape(2, -1):
        batch.rows[:] = half
        parts.append(np.hstack(batch.native.value_and_grad(x)))

    assert batch.total == N
    assert np.mean(parts, axis=0) == pytest.approx(np.hstack(model.value_and_grad(x)))


@pytest.mark.parametrize(
    "text",
    [
        "data X, y\nf ~ mlp(X, outputs=2, activation=relu)\ny ~ student_t(4, f[:, 1], softplus(f[:, 2]))",
        "data X, kind\nf ~ mlp(X, hidden=[], outputs=levels(kind))\nkind ~ categorical_logit(f)",
        "data x, kind, y\ne[kind] ~ normal(0, 1)\nf ~ mlp(x, e[kind], scale_inputs=0)\ny ~ lognormal(f, 1)",
    ],
)
def test_stan_accepts_the_expansion(text, data, tmp_path):
    (path := tmp_path / "model.bmod").write_text(text)

    assert stanli.stan_to_mir(bmod.expand(path, data).program)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("f ~ mlp(X, hiden=[5])", "did you mean 'hidden'"),
        ("f ~ mlp(X, [5], 1)", "settings have names"),
        ("f ~ mlp(X, hidden=[5], hidden=[6])", "twice"),
        ("f ~ mlp(X, hidden=[0])", "from 1 to 1024"),
        ("f ~ mlp(X, hidden=[1000000000])", "from 1 to 1024"),
        ("f ~ mlp(X, outputs=1.5)", "whole number"),
        ("f ~ mlp(X, activation=swish)", "silu, relu, tanh"),
        ("f ~ mlp(X, prior=-1)", "positive"),
        ("f ~ mlp(X, scale_inputs=2)", "0 or 1"),
        ("f[row] ~ mlp(X)", "plain name"),
        ("f = mlp(X)", "f ~ mlp"),
        ("f ~ mlp(X); f ~ mlp(X)", "only once"),
        ("if (1) f ~ mlp(X)", "a branch"),
        ("b ~ normal(0, 1); f ~ mlp(b * X)", "scale_inputs=0"),
        ("f ~ normal(mu=mean(X), sigma=1)", "no names"),
    ],
)
def test_a_mistake_is_named(line, words, data):
    with pytest.raises(bmod.BmodError, match=words) as caught:
        bmod.compile(f"data X, y\n{line}\ny ~ normal(f, 1)", data)

    assert caught.value.span.line == 2


def test_a_minibatch_gives_the_log_likelihood_of_each_row(data):
    model, x, values = at_random(
        "data X, gappy\nf ~ mlp(X, hidden=[4])\ngappy ~ normal(500 + 9 * f, 20)", data
    )
    batch = model._target.minibatch(5)
    batch.rows[:] = rows = [59, 3, 7, 3, 20]
    each = stats.norm.logpdf(data["gappy"], 500 + 9 * forward(values, data["X"])[0][:, 0], 20)

    assert batch.log_likelihoods(x) == pytest.approx(np.nan_to_num(each[rows]))
    assert (batch.log_likelihoods(x * np.nan) == -np.inf).all()
