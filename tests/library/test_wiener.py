"""The forms that integrate over the start and the delay, for which the reference engine is too slow here."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from compiling import compiled

REFERENCES = runpy.run_path(Path(__file__).with_name("entries") / "wiener.py")
POINT = np.array([0.8, 1.2, 0.2, 0.4, 0.7, 0.8, 0.2, 0.15])
ARGUMENTS = ", ".join(f"p[{k}]" for k in range(2, 9))


def slopes(function, x):
    steps = np.diag(1e-4 * np.minimum(x, abs(1 - x)))
    return [(function(x + step) - function(x - step)) / (2 * step.sum()) for step in steps]


@pytest.mark.parametrize("name", ["lpdf(p[1] |", "lcdf_unnorm(p[1],", "lccdf_unnorm(p[1],"])
def test_all_seven_parameters(name):
    model = compiled(f"parameters {{ vector[8] p; }} model {{ target += wiener_{name} {ARGUMENTS}); }}")
    native, reference = model.native().value_and_grad, REFERENCES[name[:5].strip("(_").upper()]
    for x in (POINT, POINT * [1, 1, 1, 1, 1, 1, 0, 0], POINT * [0.6, 1.5, 1, 1, -4, 2, 1, 0.3]):
        assert native(x)[0] == pytest.approx(reference(*x), rel=1e-8)
    # In the second the delay may outlast the trial, which begins very near the boundary.
    for x in (POINT, np.array([0.43, 1.24, 0.25, 0.9998, 4.8, 1.03, 5e-5, 0.35])):
        assert native(x)[1] == pytest.approx(slopes(lambda x: native(x)[0], x), rel=1e-4, abs=1e-3)

    for position, value, words in [(2, 0.9, "y must be above tau"), (6, 0.81, "half of var_beta")]:
        assert words in model.explain(np.where(np.arange(8) == position, value, POINT)).message
