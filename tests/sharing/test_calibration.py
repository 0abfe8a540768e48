import json
from dataclasses import make_dataclass

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import bmod
from bmod.cli import cli
from bmod.plugins import Approximated, Backend

PLAIN = """data { real y; }
parameters { real<lower=0> rate; }
model { rate ~ lognormal(0, 1.5); y ~ normal(log(rate), 3); }
"""
FORGETFUL = PLAIN.replace("rate ~ lognormal(0, 1.5);", "log(rate) ~ normal(0, 1.5);")
CAREFUL = FORGETFUL.replace("y ~", "target += -log(rate); y ~")

pytestmark = pytest.mark.filterwarnings("ignore::bmod.BmodWarning")


@pytest.mark.parametrize("backend", ["nuts", "hmc", "mh"])
def test_our_samplers_are_calibrated_on_a_right_jacobian(backend):
    # With this seed the exact ranks are far inside the band, so the chains' own noise cannot fail it.
    careful, plain = (bmod.compile(source, {"y": 0}) for source in (CAREFUL, PLAIN))
    result = bmod.calibrate(careful, backend, simulate_from=plain, simulations=30, chains=1, seed=5)
    assert result.calibrated, result
    truth = plain.simulate(30, seed=5)
    z = (np.log(truth["rate"]) - truth["y"] / 5) / 1.8**0.5
    for name, exact in {"rate": stats.norm.cdf(z), "log density": 2 * stats.norm.sf(abs(z))}.items():
        assert np.mean(abs(result.ranks[name] - exact)) < 0.08


def test_the_command_catches_a_missing_jacobian(folder):
    for name, text in {"m.stan": FORGETFUL, "plain.stan": PLAIN, "m.json": '{"y": 0}'}.items():
        (folder / name).write_text(text)
    line = "calibrate m.stan --simulate-from plain.stan --simulations 30 --chains 1 --seed 5 --json"
    done = CliRunner().invoke(cli, line)
    result = json.loads(done.stdout)
    assert (done.exit_code, result["faults"]["rate"]) == (3, "too high")
    assert (folder / result["output"]).read_bytes().startswith(b"\x89PNG")
    for wrong in ("--output ranks.txt", "--simulations 3"):
        assert CliRunner().invoke(cli, f"calibrate plain.stan --data m.json {wrong}").exit_code == 2


class Prior:
    """Ignores the data, and fails on a few of them."""

    def __init__(self, target, _):
        if target.value(np.ones(1)) > target.value(np.zeros(1)):
            raise bmod.BmodError("too far")

    def fit(self, draws, rng):
        return Approximated(rng.normal(size=(draws, 1)))


def test_the_log_density_catches_a_backend_that_returns_the_prior_on_any_threads():
    model = bmod.compile("data y\nm ~ normal(0, 1)\ny ~ normal(m, 0.1)", {"y": np.zeros(2)})
    backend = Backend("prior", "", make_dataclass("Options", []), Prior, gradient=False)
    one, two = (bmod.calibrate(model, backend, simulations=20, seed=1, threads=n) for n in (1, 2))
    assert one.faults["log density"] == "too low"
    assert 0 < one.fits < 20
    assert f"{20 - one.fits} of 20 fits failed, and are left out. The first: too far" in one.verdict()
    assert one.ranks["m"].tolist() == two.ranks["m"].tolist()
