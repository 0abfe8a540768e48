"""The backends on models with networks, against the functions that their data were made with."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from scipy import stats

import bmod

pytestmark = pytest.mark.filterwarnings("ignore::bmod.BmodWarning")

QUIET = {"seed": 1, "progress": False}
INSIDE = np.r_[np.linspace(-2.8, -1.2, 30), np.linspace(1.2, 2.8, 30)]
FAR = np.array([-12.0, -8, 8, 12])
SMALL = """
data x, t, y
f ~ mlp(x, hidden=[8])
b ~ normal(0, 1e5)
s ~ exponential(1e-4)
y ~ normal(f + b * t, s)
"""


@cache
def wave(rows=400):
    """The effect of t is 7,000, and the noise is 3,000."""
    rng = np.random.default_rng(0)
    x, t = rng.uniform(-2, 2, rows), rng.integers(2, size=rows)
    return {"x": x, "t": t, "y": 1e4 * rng.normal(50 + np.sin(2 * x) + 0.7 * t, 0.3)}


@cache
def small():
    return bmod.compile(SMALL, wave())


@pytest.mark.parametrize("backend", ["ensemble", "dropout"])
def test_noise_is_told_from_ignorance(backend, examples):
    fit = bmod.load(examples / "neural_gap.bmod").sample(backend, epochs=150, **QUIET)
    y = fit.predict({"x": np.r_[INSIDE, FAR]})["y"]
    inside, far = slice(len(INSIDE)), slice(len(INSIDE), None)

    assert fit.trustworthy, fit.warnings
    assert np.sqrt(np.mean((y.mean[inside] - np.sin(2 * INSIDE)) ** 2)) < 0.12
    # The true noise grows sixfold over these rows, so no constant would come within 0.5.
    assert np.abs(np.log(y.aleatoric_sd[inside] / (0.05 + 0.05 * (INSIDE + 3)))).mean() < 0.35
    assert y.epistemic_sd[far].min() > 3 * y.epistemic_sd[inside].mean()
    assert y.review[far].all()
    assert y.review[inside].mean() < 0.2
    assert fit.run.choices["held_out"]["y"]["coverage"] > 0.8
    assert "held-out rows" in repr(fit)
    assert "f_w1" not in repr(fit)
    assert all(400 not in draws.shape for draws in fit.values())


def test_the_classes_of_a_spiral(examples):
    fit = bmod.load(examples / "neural_classification.bmod").sample("ensemble", members=6, epochs=80, **QUIET)
    radius, turn = np.tile(np.linspace(0.4, 0.9, 10), 3), np.repeat(np.arange(3), 10)
    angle = 4 * radius + 2 * np.pi * turn / 3
    arm = fit.predict({"east": np.r_[radius * np.cos(angle), 0], "north": np.r_[radius * np.sin(angle), 0]})[
        "arm"
    ]

    assert arm.classes == ("amber", "blue", "coral")
    assert np.array_equal(arm.probabilities[:-1].argmax(axis=1), turn)
    assert arm.expected_entropy[-1] > 2 * arm.expected_entropy[:-1].mean()  # The arms meet at the origin.
    scores = fit.run.choices["held_out"]["arm"]
    assert scores["accuracy"] > 0.8
    assert scores["confidence"] == pytest.approx(scores["accuracy"], abs=0.1)


def test_the_regression_example_has_honest_intervals(examples):
    fit = bmod.load(examples / "neural_regression.bmod").sample("ensemble", members=4, epochs=150, **QUIET)
    rng = np.random.default_rng(0)
    x = rng.random((1000, 5))
    mean = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    outcome, y = rng.normal(mean, 0.5 + x[:, 0]), fit.predict({"X": x})["y"]

    assert np.sqrt(np.mean((y.mean - mean) ** 2)) < 1.3  # A straight line is off by 2.4.
    assert np.mean((y.lower <= outcome) & (outcome <= y.upper)) > 0.78
    assert np.mean(y.upper - y.lower) < 9


def test_other_parameters_get_their_posterior_spread_in_any_units():
    fit, data = small().sample("ensemble", members=30, epochs=200, **QUIET), wave()
    line = stats.linregress(data["t"], data["y"] - 1e4 * np.sin(2 * data["x"]))

    assert fit["b"].mean() == pytest.approx(line.slope, abs=4 * line.stderr)
    assert 0.4 < fit["b"].std() / line.stderr < 6
    assert fit["s"].mean() == pytest.approx(3000, rel=0.3)


@pytest.mark.parametrize("backend", ["ensemble", "dropout"])
def test_a_seed_gives_the_same_fit_wherever_the_members_run(backend):
    def weights(seed=1, **where):
        return small().sample(backend, members=3, epochs=10, seed=seed, progress=False, **where)["f_w2"]

    alone = weights(threads=1)
    assert np.array_equal(alone, weights(threads=3))
    assert not np.array_equal(alone, weights(seed=2))
    if backend == "ensemble":
        with ThreadPoolExecutor(1) as executor:
            assert np.array_equal(alone, weights(executor=executor))


def test_dropout_drops_whole_units_at_the_given_rate():
    fit = small().sample("dropout", rate=0.25, members=1, epochs=10, draws=1000, **QUIET)

    assert np.mean(fit["f_w2"] == 0) == pytest.approx(0.25, abs=0.04)
    assert fit["f_w1"].all()
    assert fit.run.choices["rate"] == 0.25


@pytest.mark.parametrize(("backend", "settings"), [("nuts", {"chains": 1, "warmup": 100}), ("advi", {})])
def test_the_same_model_is_a_bayesian_network(backend, settings):
    fit = bmod.compile(SMALL.replace("[8]", "[5]"), wave(100)).sample(backend, draws=50, **settings, **QUIET)
    x = np.linspace(-1.5, 1.5, 20)
    y = fit.predict({"x": x, "t": np.zeros(20)})["y"]

    assert np.sqrt(np.mean((y.mean / 1e4 - 50 - np.sin(2 * x)) ** 2)) < 0.35  # The wave's own sd is 0.7.
    assert not any("f_w" in warning for warning in fit.warnings)


def test_a_fit_that_is_too_sure_is_not_trusted():
    model = bmod.compile("data x, y\nf ~ mlp(x, hidden=[4])\ny ~ normal(f, 500)", wave())
    fit = model.sample("ensemble", members=1, epochs=5, **QUIET)

    assert not fit.trustworthy
    for words in ("too sure of 'y'", "One member", "Raise --epochs"):
        assert words in " ".join(fit.warnings)


def test_a_fit_that_is_worse_than_a_constant_is_not_trusted():
    text = "data x, y\nf ~ mlp(x, hidden=[])\ns ~ exponential(1e-5)\ny ~ normal(2 * f, s)"
    fit = bmod.compile(text, wave()).sample("ensemble", members=2, epochs=5, **QUIET)

    assert not fit.trustworthy
    assert "in the outcome's units" in fit.warnings[0]


@pytest.mark.parametrize(
    ("text", "backend", "options", "words"),
    [
        ("data y\nm ~ normal(0, 1)\ny ~ normal(m, 1)", "dropout", {}, "needs a network"),
        ("data x, y\nf ~ mlp(x, hidden=[])\ny ~ normal(0, f)", "ensemble", {}, "outputs are near zero"),
        (
            "data x, y\nf ~ mlp(x, hidden=[])\ny ~ normal(cumulative_sum(f), 1)",
            "ensemble",
            {},
            "backend nuts",
        ),
        (SMALL, "ensemble", {"batch_size": 400}, "only 360 rows"),
        (SMALL, "ensemble", {"members": 10**9}, "too many"),
        (SMALL, "ensemble", {"members": 0}, "at least 1"),
        (SMALL, "ensemble", {"learning_rate": float("nan")}, "above 0"),
        (SMALL, "dropout", {"rate": 1}, "between 0 and 1"),
    ],
)
def test_what_cannot_be_trained_is_refused(text, backend, options, words):
    model = small() if text == SMALL else bmod.compile(text, wave())
    with pytest.raises(bmod.BmodError, match=words):
        model.sample(backend, **options, **QUIET)
