"""Slips with flags, files and priors."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import bmod
from bmod.cli import cli


@pytest.fixture
def run(folder):
    Path("m.bmod").write_text("data y\na ~ normal(0, 1)\nmu = a + 0 * y\ny ~ normal(mu, 9)")
    Path("m.json").write_text(json.dumps({"y": [0] * 60}))
    return lambda line: CliRunner().invoke(cli, line, catch_exceptions=False)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--iter 10", "called --draws"),
        ("--adapt_delta 0.9", "called --target-accept"),
        ("--members 3", "needs --backend ensemble or dropout"),
        ("--chanis 3", "--chains"),
        ("m.json", "after --data"),
        ("--output draws.csv", "bmod export"),
    ],
)
def test_wrong_usage_says_what_to_type(run, flags, words):
    done = run(f"sample m.bmod {flags}")
    assert (done.exit_code, words in done.stderr) == (2, True), done.output


def test_a_network_without_a_backend_says_which_is_quick(run):
    Path("m.bmod").write_text("data x, y\nf ~ mlp(x, hidden=[1])\ny ~ normal(f, 1)")
    Path("m.json").write_text('{"x": [1, 2, 4], "y": [0, 1, 1]}')
    assert "--backend ensemble" in run("sample m.bmod --seed 1 --chains 1 --draws 10").stderr


def test_the_same_slips_in_python(run):
    model = bmod.load("m.bmod")
    fit = model.sample("laplace", seed=1)
    for call, words in {
        lambda: model.sample(tune=10): "called 'warmup'",
        lambda: model.sample(1000): "draws=",
        lambda: fit.save("m.json"): "end the name in .nc",
        lambda: fit.report("m.pdf"): "end the name in .html",
        lambda: fit["mu"]: r"mu\[row\] = ",
    }.items():
        with pytest.raises(bmod.BmodError, match=words):
            call()
    assert json.loads(Path("m.json").read_text())["y"]


@pytest.mark.parametrize(
    ("prior", "y", "words"),
    [
        ("a ~ normal(1, 2)", 8, None),
        ("a ~ normal(1, 2)", -12, "a ~ normal(1, 2) is near -12"),
        ("a ~ exponential(2)", 4, None),
        ("a ~ exponential(2)", 8, "a ~ exponential(2) is near 8"),
        ("a ~ half_normal(1)", 8, "a ~ half_normal(1) is near 8"),
        ("a ~ lognormal(0, 1)", 0.002, "a ~ lognormal(0, 1) is near 0.002"),
        ("real<lower=7> a ~ normal(0, 1)", 8, None),
        ("a ~ cauchy(0, 1)", 800, None),
    ],
)
def test_an_estimate_that_its_prior_rules_out_is_a_doubt(prior, y, words, recwarn):
    model = bmod.compile(f"data y\n{prior}\ny ~ normal(a, 1e-6)", {"y": y})
    fit = model.sample(seed=1, chains=2, draws=50, init={"a": y}, progress=False)
    conflicts = [each for each in fit.doubts if "conflict" in each.message]
    assert [(words in each.message, each.severe) for each in conflicts] == [(True, False)] * bool(words)


def test_fits_are_compared_by_a_log_likelihood_of_their_own(folder, recwarn):
    y = np.random.default_rng(0).normal(size=30)
    for sd in (1, 3):
        source = f"""
        functions {{ void observe_lp(vector y, real a) {{ y ~ normal(a, {sd}); }} }}
        data {{ vector[30] y; }} parameters {{ real a; }} model {{ observe_lp(y, a); }}
        generated quantities {{
          vector[30] log_lik; for (n in 1:30) log_lik[n] = normal_lpdf(y[n] | a, {sd});
        }}"""
        bmod.compile(source, {"y": y}).sample(seed=1, progress=False, output=f"{sd}.nc")
    assert "--log-lik log_lik" in CliRunner().invoke(cli, "compare 1.nc 3.nc").stderr
    assert "one number" in CliRunner().invoke(cli, "compare 1.nc 3.nc --log-lik a").stderr
    scores = json.loads(CliRunner().invoke(cli, "compare 1.nc 3.nc --log-lik log_lik --json").stdout)["fits"]
    for sd in (1, 3):
        exact = stats.norm.logpdf(y, (y.sum() - y) / 29, sd * (30 / 29) ** 0.5).sum()
        assert scores[f"{sd}.nc"]["elpd"] == pytest.approx(exact, abs=0.4)


def test_series_with_different_lags_are_scored_on_the_rows_that_both_observe(recwarn):
    y = np.random.default_rng(0).normal(size=80)

    def fit(lag, last="size(y)"):
        source = (
            f"data y\na ~ normal(0, 0.001)\nfor (t in {lag + 1}:{last}) y[t] ~ normal(a * y[t - {lag}], 1)"
        )
        return bmod.compile(source, {"y": y}).sample("laplace", seed=1)

    late = fit(70)
    comparison = bmod.compare({"one": fit(1), "seventy": late})
    for rows in comparison.rows.values():
        assert list(map(rows.name, range(len(rows.elpd)))) == [f"y[{t}]" for t in range(71, 81)]
        assert rows.elpd == pytest.approx(stats.norm.logpdf(y[70:]), abs=0.01)
    assert "Only the 10 rows" in comparison.verdict()
    with pytest.raises(bmod.BmodError, match="no row in common"):
        bmod.compare({"early": fit(1, 70), "late": late})
