"""What holds whichever backend is chosen."""

import json

import numpy as np
import pytest

import bmod
from bmod.backends import bmod_backends
from bmod.testing import check_backend

pytestmark = [
    pytest.mark.filterwarnings("ignore::bmod.BmodWarning"),
    # Dropout is only for networks, and tests/neural has its tests.
    pytest.mark.parametrize("backend", [each.name for each in bmod_backends() if each.name != "dropout"]),
]


def test_it_conforms(backend):
    check_backend(backend)


def test_it_fits_the_straight_line(backend, examples):
    data = json.loads((examples / "line.json").read_text())
    (slope, intercept), covariance = np.polyfit(data["x"], data["y"], 1, cov=True)
    fit = bmod.load(examples / "line.stan").sample(backend, seed=1, progress=False)

    assert fit.trustworthy, fit.warnings
    for name, estimate, variance in zip(
        ("slope", "intercept"), (slope, intercept), np.diag(covariance), strict=True
    ):
        assert fit[name].mean() == pytest.approx(estimate, abs=0.15 * variance**0.5)
        assert fit[name].std() == pytest.approx(variance**0.5, rel=0.15)


def test_the_autograd_engine_gives_the_right_answer_too(backend):
    model = bmod.compile("parameters { real x; } model { x ~ normal(3, 2); }")
    x = model.sample(backend, engine="autograd", chains=1, warmup=400, draws=600, seed=1, progress=False)["x"]

    assert (x.mean(), x.std()) == pytest.approx((3, 2), abs=0.4)


def test_init_leads_to_a_support_that_no_random_start_finds(backend):
    model = bmod.compile(
        "parameters { real x; } model { if (abs(x - 1e5) > 50) reject(x); x ~ normal(1e5, 1); }"
    )
    with pytest.raises(bmod.BmodError, match="no starting point works"):
        model.sample(backend, seed=1, progress=False)

    fit = model.sample(backend, init={"x": 100_002}, seed=1, progress=False)
    assert fit["x"].mean() == pytest.approx(1e5, abs=0.15)
