"""Runs the examples in docs/plugins.md."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from toy_targets import ToyTarget, sample, standard_normal

from bmod.testing import check_backend


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    page = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()
    script = tmp_path_factory.mktemp("manual") / "examples.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    return runpy.run_path(script)


def test_the_random_walk_samples_its_target(examples):
    (backend,) = examples["bmod_backends"]()
    draws = sample(ToyTarget(standard_normal, 1), backend, {"width": 2.4}, chains=2, threads=2)

    assert draws.positions.shape == (2, 4000, 1)
    assert (draws.positions.mean(), draws.positions.std()) == pytest.approx((0, 1), abs=0.1)
    np.testing.assert_allclose(draws.stats["lp"], -(draws.positions[..., 0] ** 2) / 2)


def test_the_random_walk_conforms(examples):
    check_backend(examples["bmod_backends"]()[0], threads=1)


def test_the_kernel_climbs_to_the_mode(examples):
    examples["climb"](ToyTarget(standard_normal, 2), x := np.array([3.0, -2.0]))

    np.testing.assert_allclose(x, 0, atol=1e-9)
