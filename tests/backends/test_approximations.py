"""advi, pathfinder and laplace, against posteriors that are known exactly."""

import json
import re
from concurrent.futures import CancelledError

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import special, stats
from toy_targets import ToyTarget, standard_normal
from toy_targets import sample as sample_toy

import bmod
from bmod.backends.advi import response
from bmod.cli.commands import cli
from bmod.plugins import OptionError

pytestmark = pytest.mark.filterwarnings("ignore::bmod.BmodWarning", "error::RuntimeWarning")
each_backend = pytest.mark.parametrize("backend", ["advi", "pathfinder", "laplace"])

CHAIN = """
data { int D; vector[D] centre; vector[D] scale; real rho; }
parameters { vector[D] x; }
model {
  vector[D] z = (x - centre) ./ scale;
  z[1] ~ std_normal();
  z[2:] ~ normal(rho * z[:D - 1], sqrt(1 - rho^2));
}
"""
REGRESSION = """
data { int N; int K; matrix[N, K] X; vector[N] y; }
parameters { vector[K] x; }
model { x ~ normal(0, 0.05); y ~ normal(X * x, 2); }
"""


def sample(model, backend, **options):
    model = bmod.compile(model) if isinstance(model, str) else model
    return model.sample(backend, **{"seed": 1, "progress": False} | options)


def scalar(statement, bounds=""):
    return f"parameters {{ real{bounds} x; }} model {{ {statement} }}"


def chain(dim, rho, decades):
    """A normal posterior whose neighbours have the correlation `rho`, with its means and sds."""
    scale = np.logspace(-decades / 2, decades / 2, dim)
    centre = 30 * scale * np.cos(np.arange(dim))
    return bmod.compile(CHAIN, {"D": dim, "centre": centre, "scale": scale, "rho": rho}), centre, scale


def assert_moments(fit, mean, sd, tolerance=0.1):
    np.testing.assert_allclose((fit["x"].mean(axis=(0, 1)) - mean) / sd, 0, atol=tolerance)
    np.testing.assert_allclose(fit["x"].std(axis=(0, 1)) / sd, 1, atol=tolerance)


@each_backend
def test_a_normal_posterior_is_recovered_however_scaled_and_correlated(backend):
    model, centre, scale = chain(12, 0.99, 8)
    fit = sample(model, backend)
    assert_moments(fit, centre, scale)
    assert np.corrcoef(fit["x"][0, :, :2].T)[0, 1] == pytest.approx(0.99, abs=0.002)
    assert not fit.doubts


def test_pathfinder_fits_a_diagonal_in_many_dimensions():
    model, centre, scale = chain(600, 0, 4)
    fit = sample(model, "pathfinder", paths=1)
    assert_moments(fit, centre, scale, 0.13)
    assert fit.trustworthy


@pytest.mark.parametrize("family", ["meanfield", "fullrank"])
def test_advi_reaches_the_known_maximum_of_the_elbo(family):
    # For u = log x with x ~ gamma(a, b), it is at the variance 1 / a and the mean log(a / b) - 1 / (2 a).
    a, b = 3, 2
    fit = sample(scalar(f"x ~ gamma({a}, {b});", "<lower=0>"), "advi", family=family, correct=False)
    mean, sd = np.log(a / b) - 1 / (2 * a), a**-0.5
    elbo = a * np.log(b) - special.gammaln(a) + a * mean - a + stats.norm(mean, sd).entropy()
    assert (*fit.extras["mean"], *fit.extras["sd"]) == pytest.approx((mean, sd), abs=0.02)
    assert fit.extras["elbo"][-1] == pytest.approx(elbo, abs=0.02)
    assert_moments(fit, a / b, np.sqrt(a) / b)


def test_mean_field_is_too_narrow_and_says_so_until_it_is_corrected():
    model, centre, scale = chain(2, 0.98, 2)
    plain = sample(model, "advi", family="meanfield", correct=False, resample=False)
    assert_moments(plain, centre, scale * np.sqrt(1 - 0.98**2))
    assert plain.run.choices["converged"] and not plain.trustworthy
    assert "k-hat" in plain.warnings[0]

    corrected = sample(model, "advi", family="meanfield", resample=False)
    np.testing.assert_allclose(corrected.extras["sd"], scale, rtol=1e-4)
    assert not corrected.doubts


def test_a_large_mean_field_is_corrected_along_its_leading_directions(monkeypatch):
    monkeypatch.setattr("bmod.backends.gaussian.paths.LARGEST_DENSE", 10)
    monkeypatch.setattr(response, "_LARGEST_EXACT", 10)
    monkeypatch.setattr(response, "_RANK", 60)
    model = "parameters { real m; vector[120] x; } model { m ~ normal(0, 3); x ~ normal(m, 1); }"
    fit = sample(model, "advi")
    assert fit.run.choices["family"] == "meanfield"
    np.testing.assert_allclose(fit.extras["sd"], [3, *[np.sqrt(10)] * 120], rtol=0.05)


@pytest.mark.parametrize("family", ["meanfield", "fullrank"])
def test_minibatches_find_the_exact_posterior_of_a_regression(family):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 3)) + rng.normal(size=(30_000, 1))
    y = rng.normal(X @ [1, -1, 0.5], 2)
    covariance = np.linalg.inv(X.T @ X / 4 + np.eye(3) / 0.05**2)  # The prior moves the means by several sd.
    mean, sd = covariance @ X.T @ y / 4, np.sqrt(covariance.diagonal())
    model = bmod.compile(REGRESSION, {"N": len(y), "K": 3, "X": X, "y": y})
    fit = sample(model, "advi", family=family, batch_size=100)
    assert_moments(fit, mean, sd)
    assert fit.run.choices["converged"]
    assert ["conflict with a prior" in warning for warning in fit.warnings] == [True]
    if family == "fullrank":
        evidence = model.value_and_grad(mean)[0] - stats.multivariate_normal.logpdf(mean, mean, covariance)
        assert fit.extras["elbo"][-100:].mean() == pytest.approx(evidence, abs=0.2)


def test_minibatches_are_refused_with_the_line():
    model = bmod.compile(
        "data { vector[30] y; } parameters { real x; }\n"
        "model { real m = 0;\nfor (v in y) { v ~ normal(m, 1); m = x * m + v; } }",
        {"y": np.arange(30)},
    )
    with pytest.raises(bmod.BmodError, match=r":3:1: .* each row depends on the rows before it"):
        sample(model, "advi", batch_size=5)


@pytest.mark.parametrize("engine", ["native", "autograd"])
@pytest.mark.parametrize(("jacobian", "shape"), [(True, 20), (False, 19)])
def test_laplace_finds_the_mode_with_and_without_the_jacobian(jacobian, shape, engine):
    model = bmod.compile(scalar("x ~ gamma(20, 4);", "<lower=0>"))
    fit = sample(model, "laplace", jacobian=jacobian, mode_only=True, engine=engine)
    assert fit["x"].ravel() == pytest.approx([shape / 4], rel=1e-6)
    assert "uncertainty" in fit.warnings[0] and "x" in repr(fit)
    if engine == "native":
        draws = np.log(sample(model, "laplace", jacobian=jacobian, draws=50_000)["x"])
        assert (draws.mean(), draws.std()) == pytest.approx((np.log(shape / 4), shape**-0.5), abs=0.003)


def test_laplace_measures_its_bias_and_resampling_removes_it():
    model = bmod.compile(scalar("x ~ gamma(3, 2);", "<lower=0>"))
    assert sample(model, "laplace").doubts
    fit = sample(model, "laplace", resample=True)
    assert_moments(fit, 1.5, np.sqrt(3) / 2)
    assert not fit.doubts


FUNNEL = "parameters { real v; vector[9] x; } model { v ~ normal(0, 3); x ~ normal(0, exp(v / 2)); }"
HIERARCHY = """
parameters { real<lower=0> tau; vector[5] x; }
model { tau ~ normal(0, 1); x ~ normal(0, tau); 0.1 ~ normal(x, 1); }
"""


@pytest.mark.parametrize("model", [HIERARCHY, scalar("x ~ double_exponential(0, 1);")])
def test_laplace_says_when_there_is_no_smooth_mode(model):
    fit = sample(model, "laplace")
    assert "No smooth mode" in fit.warnings[0] and not fit.trustworthy


@each_backend
def test_a_funnel_is_not_trusted(backend):
    fit = sample(FUNNEL, backend)
    assert not fit.trustworthy
    assert any("not close: Pareto k-hat" in warning for warning in fit.warnings)


@each_backend
@pytest.mark.parametrize("statement", ["", "target += x;"])
def test_an_improper_posterior_is_not_trusted(statement, backend):
    fit = sample(scalar(statement), backend)
    assert not fit.trustworthy and not fit.run.choices.get("converged")


@each_backend
def test_a_second_mode_is_weighed_or_reported(backend):
    fit = sample(
        scalar("target += log_mix(0.3, normal_lpdf(x | -3, 0.3), normal_lpdf(x | 3, 0.3));"), backend
    )
    if backend == "pathfinder":
        assert np.mean(fit["x"] < 0) == pytest.approx(0.3, abs=0.02) and fit.trustworthy
    else:
        assert "roughly 30% of the mass" in fit.warnings[0] and not fit.trustworthy


@each_backend
def test_rejected_draws_are_left_out_and_explained(backend):
    fit = sample(scalar('if (x > 2) reject("too high"); x ~ std_normal();'), backend)
    assert fit["x"].max() <= 2
    assert any("too high" in warning for warning in fit.warnings)


@each_backend
@pytest.mark.parametrize("calls", [30, 1500])
def test_a_cancelled_target_stops_the_fit_at_once(backend, calls):
    def cancels(x, gradient):
        if target.calls == calls:
            for native in target.natives:
                native.cancel()
        return standard_normal(x, gradient)

    target = ToyTarget(cancels, 2)
    with pytest.raises(CancelledError):
        sample_toy(target, backend)
    assert target.calls == calls + 1


@pytest.mark.parametrize(("backend", "option"), [("advi", "batch_size"), ("pathfinder", "paths")])
def test_a_count_of_zero_is_wrong_usage(backend, option):
    with pytest.raises(OptionError, match=f"{option} must be at least 1"):
        sample(scalar("x ~ std_normal();"), backend, **{option: 0})


def test_the_command_shows_two_verdicts_and_nothing_about_chains(examples, folder):
    arguments = ["sample", str(examples / "mean_and_scale.stan"), "--backend", "advi", "--seed", "1"]
    for command in ([*arguments, "--output", "fit.nc"], ["summary", "fit.nc"]):
        result = CliRunner().invoke(cli, command)
        assert result.exit_code == 0
        assert "Optimiser: converged" in result.stdout and "Approximation: close" in result.stdout
        assert not any(word in result.stdout for word in ("R-hat", "ESS", "chain"))
    assert (
        json.loads(CliRunner().invoke(cli, [*arguments, "--json"]).stdout)["summary"]["mu"]["r_hat"] is None
    )
    assert len(bmod.open_fit("fit.nc").extras["elbo"]) > 1


def test_a_spike_does_not_pass_for_the_slab_around_it():
    fit = sample(
        scalar("target += log_mix(0.7, normal_lpdf(x | 0, 0.01), normal_lpdf(x | 0, 10));"), "laplace"
    )
    assert fit["x"].std() < 0.02
    found = re.search(r"Roughly (\d+)% of the mass lies far outside", " ".join(fit.verdict().split()))
    assert 20 < int(found[1]) < 40


@pytest.mark.parametrize("backend", ["advi", "laplace", "pathfinder"])
@pytest.mark.parametrize("other", ["3.5, 0.3", "0, 300"])
def test_mass_that_no_start_leads_to_is_reported_with_its_share(backend, other):
    text = f"target += log_mix(0.7, normal_lpdf(x | 0, 0.3), normal_lpdf(x | {other}));"
    fit = sample(scalar(text), backend, init={"x": 0.1})
    found = re.search(r"Roughly (\d+)% of the mass lies far outside", " ".join(fit.verdict().split()))
    assert not fit.trustworthy and 20 < int(found[1]) < 40
