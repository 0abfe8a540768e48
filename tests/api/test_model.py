import ctypes
import warnings
from concurrent.futures import ThreadPoolExecutor

import autograd
import numpy as np
import pytest
from scipy import stats

import bmod

GAMMA = """
data { real shape; }
parameters { real<lower=0> x; }
transformed parameters { real twice = 2 * x; }
model { x ~ gamma(shape, 2); }
generated quantities { int n = poisson_rng(x); }
"""


@pytest.fixture(scope="module")
def model():
    return bmod.compile(GAMMA, {"shape": 3})


def test_both_engines_give_the_density_with_its_jacobian(model):
    x = np.exp(0.4)
    for value, gradient in (
        model.value_and_grad([0.4]),
        autograd.value_and_grad(model.log_joint)(np.array([0.4])),
    ):
        assert value == pytest.approx(stats.gamma.logpdf(x, 3, scale=1 / 2) + 0.4)
        assert gradient == pytest.approx([3 - 2 * x])


def test_the_native_entry_is_a_c_function(model):
    native, (x, value, gradient) = model.native(), np.zeros((3, 1))
    function = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 4)(native.function)
    assert function(native.context, x.ctypes.data, value.ctypes.data, gradient.ctypes.data) == 0
    assert (value[0], gradient[0]) == pytest.approx((model.log_joint([0]), 1))


def test_threads_can_share_a_model(examples):
    model = bmod.load(examples / "mixture.stan")
    points = np.random.default_rng(1).normal(size=(400, model.dim))
    with ThreadPoolExecutor(4) as pool:
        together = [gradient for _, gradient in pool.map(model.value_and_grad, points)]
    np.testing.assert_array_equal(together, [model.value_and_grad(x)[1] for x in points])


def test_constrain_and_unconstrain_are_inverse(model):
    assert model.constrain([np.log(3)]) == pytest.approx({"x": 3, "twice": 6})
    assert model.unconstrain(model.constrain([0.7])) == pytest.approx([0.7])
    with pytest.raises(bmod.BmodError, match="'x' is missing from the values"):
        model.unconstrain({})


@pytest.mark.parametrize("method", ["log_joint", "value_and_grad", "constrain"])
def test_a_point_of_the_wrong_length_is_refused(model, method):
    with pytest.raises(bmod.BmodError, match=r"vector of 1 .* \(2,\)"):
        getattr(model, method)([1.0, 2.0])


def test_a_fit_holds_every_block(model):
    fit = model.sample(chains=3, draws=800, seed=1, progress=False, target_accept=0.9)
    assert {name: draws.shape for name, draws in fit.items()} == dict.fromkeys(["x", "twice", "n"], (3, 800))
    assert fit["n"].dtype == np.int64
    np.testing.assert_allclose(fit["twice"], 2 * fit["x"])
    assert fit.gradient_evaluations > fit.stats["n_steps"].sum()
    assert fit.run.options["target_accept"] == 0.9
    with pytest.raises(KeyError, match="did you mean 'twice'"):
        fit["twise"]


def test_the_recorded_seed_repeats_a_run_on_any_number_of_threads(model):
    with warnings.catch_warnings(action="ignore"):
        first = model.sample(draws=50, threads=1, progress=False)
        again = model.sample(draws=50, threads=3, progress=False, seed=first.run.seed)
        other = model.sample(draws=50, progress=False, seed=first.run.seed + 1)
    np.testing.assert_equal(dict(first), dict(again))
    assert not np.array_equal(first["x"], other["x"])


def test_the_autograd_engine_samples_the_same_posterior(model):
    with warnings.catch_warnings(action="ignore"):
        fit = model.sample(engine="autograd", chains=1, draws=300, warmup=100, seed=1, progress=False)
    assert fit.run.engine == "autograd"
    assert fit["x"].mean() == pytest.approx(1.5, abs=0.25)


def test_a_model_without_parameters_still_generates():
    fit = bmod.compile("generated quantities { real y = normal_rng(3, 1); }").sample(seed=1, progress=False)
    assert fit.trustworthy
    assert fit["y"].mean() == pytest.approx(3, abs=0.06)


def test_failed_generated_quantities_are_nan_and_reported():
    source = """parameters { real x; } model { x ~ normal(0, 1); }
                generated quantities { int n = poisson_rng(x); }"""
    with pytest.warns(bmod.BmodWarning, match=r"generated quantities failed in \d+ of 4000 .* model:2"):
        fit = bmod.compile(source).sample(seed=1, progress=False)
    np.testing.assert_array_equal(np.isnan(fit["n"]), fit["x"] < 0)
    assert fit.trustworthy


@pytest.mark.parametrize(
    ("keywords", "hint"),
    [({"backend": "nut"}, "nuts"), ({"engine": "nativ"}, "native"), ({"max_dept": 3}, "max_depth")],
)
def test_a_misspelt_setting_gets_the_nearest_name(model, keywords, hint):
    with pytest.raises(bmod.BmodError, match=f"did you mean '{hint}'"):
        model.sample(**keywords)


def test_the_seed_of_a_model_feeds_its_transformed_data():
    source = (
        "transformed data { real m = normal_rng(0, 1); } parameters { real x; } model { x ~ normal(m, 1); }"
    )
    first, again, other = (bmod.compile(source, seed=seed).value_and_grad([0])[0] for seed in (1, 1, 2))
    assert first == again != other


def test_the_file_beside_a_model_is_used_only_without_other_data(folder):
    (folder / "m.stan").write_text(GAMMA)
    (folder / "m.json").write_text('{"shape": 5}')
    assert bmod.load("m.stan").value_and_grad([0])[1] == pytest.approx([3])
    assert bmod.load("m.stan", {"shape": 4}).value_and_grad([0])[1] == pytest.approx([2])


def test_check_needs_no_data_and_passes_on_warnings(folder):
    (folder / "m.stan").write_text("data { int n; } parameters { real idle; }")
    with pytest.warns(bmod.BmodWarning, match="idle"):
        bmod.check("m.stan")
    (folder / "m.stan").write_text("model {\n  y ~ normal(0, 1);\n}")
    with pytest.raises(bmod.BmodError, match=r"m\.stan:2:3"):
        bmod.check("m.stan")
