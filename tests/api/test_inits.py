import json
from dataclasses import dataclass

import numpy as np
import pytest
from click.testing import CliRunner

import bmod
from bmod.cli import cli
from bmod.plugins import Backend, Batch

pytestmark = pytest.mark.filterwarnings("ignore::bmod.BmodWarning")

SOURCE = """
parameters { vector[2] mu; real<lower=0> sigma; real<lower=sigma> top; }
transformed parameters { real variance = sigma^2; }
model { mu ~ normal(0, 1); sigma ~ exponential(1); top ~ exponential(1); if (mu[1] > 50) reject("too far"); }
"""
VALUES = {"mu": [7, -8], "sigma": 0.5, "top": 3}


@dataclass
class Still:
    """A sampler whose draws are its starting points. It serves as its own options."""

    def init(self, start, rng):
        return start

    def advance(self, state, n, rng):
        return Batch(np.tile(state, (n, 1)))


@pytest.fixture(scope="module")
def model():
    return bmod.compile(SOURCE)


def starts(model, init):
    fit = model.sample(Backend("still", "", Still, lambda *_: Still()), init=init, draws=1, seed=1)
    return {name: draws[:, 0] for name, draws in fit.items()}


def test_a_mapping_or_a_json_file_starts_every_chain(model, tmp_path):
    (path := tmp_path / "init.json").write_text(json.dumps(VALUES | {"variance": 99}))

    for init in (VALUES, path, str(path)):
        found = starts(model, init)
        for name, value in VALUES.items():
            np.testing.assert_allclose(found[name], [value] * 4)


def test_parameters_without_a_value_stay_random_and_within_their_bounds(model):
    found = starts(model, {"sigma": 4})

    np.testing.assert_allclose(found["sigma"], 4)
    assert np.all(found["top"] > 4)
    assert len(np.unique(found["mu"])) == 8


def test_a_fit_or_its_file_gives_each_chain_one_of_its_draws(model, tmp_path):
    fit = model.sample(seed=2, progress=False)

    for init in (fit, fit.save(tmp_path / "earlier.fit")):
        found = starts(model, init)
        assert len(np.unique(found["sigma"])) == 4
        for mu, top in zip(found["mu"], found["top"], strict=True):
            assert np.any((fit["mu"] == mu).all(axis=2) & np.isclose(fit["top"], top))


@pytest.mark.parametrize(
    ("init", "message"),
    [
        ({"sigam": 1}, "'sigam' .* not a parameter(.|\n)*did you mean 'sigma'"),
        ({}, "none of the parameters"),
        (VALUES | {"sigma": -1}, "sigma"),
        (VALUES | {"sigma": 0}, "edge of its constraint"),
        (VALUES | {"mu": [1, 2, 3]}, "'mu' has the shape"),
        (VALUES | {"mu": [60, 0]}, "the initial values do not work: reject: too far"),
        ("absent.json", "absent.json"),
        (0, "init must be a path"),
    ],
)
def test_bad_initial_values_are_explained(model, init, message):
    with pytest.raises(bmod.BmodError, match=message):
        starts(model, init)


def test_a_fit_gives_each_label_its_own_value():
    source, data = "data g{}, y; t[g] ~ normal(y, 1e-3)", {"g": list("abc"), "y": [1, 2, 3]}
    fit = bmod.compile(source.format(""), data).sample("laplace", seed=1, mode_only=True)
    model = bmod.compile(source.format(' in {"c", "a"}'), {"g": list("ac"), "y": [0, 0]})
    found = model.sample("mh", init=fit, proposal_sd=1e-12, warmup=0, draws=4, seed=1)
    assert found["t"][0, 0] == pytest.approx([3, 1], abs=0.01)
    with pytest.raises(bmod.BmodError, match="no 't' for the label d"):
        bmod.compile(source.format(""), data | {"g": list("abd")}).sample(init=fit)


def test_the_command_line_takes_init(folder):
    (folder / "model.stan").write_text(SOURCE)
    (folder / "init.json").write_text(json.dumps(VALUES))
    flags = "--backend mh --proposal-sd 1e-9 --warmup 0 --draws 5 --init init.json --seed 1 --json"
    result = CliRunner().invoke(cli, f"sample model.stan {flags}")

    assert json.loads(result.stdout)["summary"]["mu[2]"]["mean"] == pytest.approx(-8)
