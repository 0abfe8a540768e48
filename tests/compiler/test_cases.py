"""Small models whose answers come from closed forms, quadrature or high-precision arithmetic.

A case in `tests/cases` has a `model`, perhaps `data`, and one table that says what must come of it.
"""

import re
import tomllib
import warnings
from pathlib import Path

import autograd
import numpy as np
import pytest

import bmod

CASES = {
    path.stem: tomllib.loads(path.read_text())
    for path in sorted(Path(__file__).parents[1].glob("cases/*.toml"))
}


def cases(table):
    return pytest.mark.parametrize(
        "case", [pytest.param(c, id=name) for name, c in CASES.items() if table in c]
    )


def load(case, folder):
    (folder / "model.bmod").write_text(case["model"])
    (folder / "data.json").write_text(case.get("data", "{}"))
    return bmod.load("model.bmod", data="data.json")


def sample(case, folder):
    with warnings.catch_warnings(action="ignore", category=bmod.BmodWarning):
        return load(case, folder).sample(seed=1, progress=False)


@cases("density")
def test_density(case, folder):
    model, expected = load(case, folder), case["density"]
    for engine in (model.value_and_grad, autograd.value_and_grad(model.log_joint)):
        value, gradient = engine(np.array(expected["x"], float))
        assert value == pytest.approx(expected["log_joint"], rel=1e-8)
        np.testing.assert_allclose(gradient, expected.get("gradient", 0), rtol=1e-8, atol=1e-10)


@cases("posterior")
def test_posterior(case, folder):
    fit, expected = sample(case, folder), case["posterior"]
    for label, sd in expected["sd"].items():
        name, *index = re.findall(r"\w+", label)
        draws = fit[name][:, :, *(int(i) - 1 for i in index)]
        tolerance = expected.get("tolerance", 0.15) * sd + 1e-12
        assert (draws.mean(), draws.std()) == pytest.approx((expected["mean"][label], sd), abs=tolerance)


@cases("error")
def test_error(case, folder):
    with pytest.raises(bmod.BmodError) as caught:
        sample(case, folder)
    error, expected = caught.value, case["error"]
    for word in expected["mentions"]:
        assert word in f"{error.message} {error.hint}"
    assert "line" not in expected or error.span.line == expected["line"]


@cases("warning")
def test_warning(case, folder):
    text = " ".join(sample(case, folder).warnings)
    assert any(word in text for word in case["warning"]["mentions"])
