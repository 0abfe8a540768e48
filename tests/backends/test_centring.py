"""Warm-up's choice of centring, on posteriors that are known exactly."""

from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import bmod
from bmod.plugins import discover

FUNNEL = "parameters { real v; vector[9] x; } model { v ~ normal(0, 3); x ~ normal(0, exp(v / 2)); }"
GROUPS = """
    data { int J; vector[J] y; vector[J] sigma; }
    parameters { real log_tau; vector[J] theta; }
    model { log_tau ~ normal(0, 1); theta ~ normal(0, exp(log_tau)); y ~ normal(theta, sigma); }
"""

pytestmark = pytest.mark.filterwarnings("ignore::bmod.BmodWarning")


def sample(model, backend="nuts", **options):
    return model.sample(backend, **{"seed": 1, "draws": 1000, "threads": 1, "progress": False, **options})


def groups(sigma):
    y = np.random.default_rng(0).normal(0, np.hypot(1, sigma))
    return bmod.compile(GROUPS, data={"J": len(y), "y": y, "sigma": sigma}), y


@pytest.mark.parametrize("backend", ["nuts", "hmc"])
def test_the_funnel_is_sampled_to_its_neck_in_the_users_variables(backend):
    model = bmod.compile(FUNNEL)
    fit = sample(model, backend)
    v, x = fit["v"], fit["x"]
    assert stats.kstest(v.ravel() / 3, "norm").statistic < 0.04
    assert np.std(x / np.exp(v / 2)[..., np.newaxis]) == pytest.approx(1, abs=0.03)
    assert not fit.stats["diverging"].any()
    assert fit.stats["lp"][2, 7] == pytest.approx(model.log_joint(np.r_[v[2, 7], x[2, 7]]))
    assert fit.run.choices["centring"] == {"x": [0.0] * 9}
    assert "Recentred for sampling (0 is non-centred, 1 is as written): x 0.00." in fit.run.findings


def test_each_element_gets_its_own_centring():
    sigma = np.array([0.01, 50, 50, 50, 50, 50, 50, 50])
    model, y = groups(sigma)
    fit, grid = sample(model), np.linspace(-8, 8, 2001)
    spread = np.hypot(np.exp(grid)[:, np.newaxis], sigma)
    mass = stats.norm.pdf(grid) * stats.norm.pdf(y, 0, spread).prod(1)
    mean = np.average(grid, weights=mass)
    assert fit["log_tau"].mean() == pytest.approx(mean, abs=0.08)
    assert fit["log_tau"].var() == pytest.approx(np.average((grid - mean) ** 2, weights=mass), rel=0.15)
    first, *others = fit.run.choices["centring"]["theta"]
    assert first > 0.95 and max(others) < 0.05


def test_every_level_of_a_nested_hierarchy_is_reached():
    model = bmod.compile("""
        parameters { vector[2] v; vector[3] a; vector[6] b; }
        model {
          v ~ normal(0, 1.5);
          a ~ normal(0, exp(v[1]));
          for (i in 1:6) b[i] ~ normal(a[(i + 1) %/% 2], exp(v[2]));
        }""")
    fit = sample(model)
    assert fit["v"].std((0, 1)) == pytest.approx([1.5, 1.5], rel=0.07)
    assert not fit.stats["diverging"].any()


def test_groups_with_much_data_stay_as_written():
    model, _ = groups(np.full(20, 0.05))
    fit = sample(model)
    assert fit.run.choices["centring"] == {}
    assert np.array_equal(fit["theta"], sample(model, centring="centred")["theta"])
    forced = sample(model, centring="noncentred", draws=10)
    assert forced.run.choices["centring"] == {"theta": [0.0] * 20}


def test_the_draws_do_not_depend_on_the_threads():
    model = bmod.compile(FUNNEL)
    assert np.array_equal(sample(model, draws=50)["x"], sample(model, draws=50, threads=3)["x"])


def test_the_autograd_engine_takes_the_same_steps():
    model, options = bmod.compile(FUNNEL), {"centring": "noncentred", "chains": 1, "warmup": 0, "draws": 3}
    assert sample(model, engine="autograd", **options)["x"] == pytest.approx(sample(model, **options)["x"])


def test_a_ridge_between_crossed_effects_is_left_straight():
    y = np.random.default_rng(0).normal(0, 0.3, (5, 8))
    model = bmod.compile(
        """data { matrix[5, 8] y; }
           parameters { vector[5] a; row_vector[8] b; vector[2] m; vector<lower=0>[2] s; }
           model {
             m ~ normal(0, 10);
             s ~ lognormal(-1, 0.5);
             a ~ normal(m[1], s[1]);
             b ~ normal(m[2], s[2]);
             for (i in 1:5) y[i] ~ normal(a[i] + b, 0.5);
           }""",
        data={"y": y},
    )
    assert sample(model, draws=10).run.choices["centring"] == {}


@pytest.mark.parametrize("name", ["nuts", "hmc"])
def test_a_fresh_sampler_goes_on_from_a_copy_of_the_recentred_chains(name):
    backend, target = discover().backend(name), bmod.compile(FUNNEL)._target
    first, fresh = (backend.load(target, backend.options()) for _ in range(2))
    rng = np.random.default_rng(0)
    chains = SimpleNamespace(states=[first.init(rng.uniform(-2, 2, 10), rng) for _ in range(4)])
    chains.run = lambda step, n: [step(state, n, rng) for state in chains.states]
    first.warm_up(chains, 150)
    copies = deepcopy(chains.states)

    expected = first.advance(chains.states[0], 20, np.random.default_rng(1))
    assert np.array_equal(
        fresh.advance(copies[0], 20, np.random.default_rng(1)).positions, expected.positions
    )
    assert fresh.report(copies) == first.report(chains.states)
    assert fresh.report(copies).choices["centring"]
