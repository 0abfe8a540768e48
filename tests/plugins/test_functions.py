"""Plugins that add to the language. They change the library for good, so each runs in its own process."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()
(KUMARASWAMY,) = (code for code in re.findall(r"```python\n(.*?)```", PAGE, re.S) if "bmod_functions" in code)

PLUGIN = """
from bmod import hookimpl

@hookimpl
def bmod_functions():
    from bmod.language import COUNT, Distribution, Function
    print("asked")
    return [{}]
"""
PLUGINS = {
    "awry": PLUGIN.format("1 / 0"),
    "kumaraswamy": KUMARASWAMY,
    "misnamed": PLUGIN.format("Function('two words', abs)"),
    "mistyped": PLUGIN.format("abs"),
    "thief": PLUGIN.format(
        "Function('exp', lambda x: x), Function('softsign', lambda x: x), Function('twice', lambda x: 2 * x),"
        "Distribution('normal', {'n': COUNT}, lambda n: 0.0)"
    ),
}
PRELUDE = """
import autograd, bmod, numpy as np, pytest
from scipy import stats

def density(body, x, functions=""):
    model = bmod.compile(f"functions {{ {functions} }} parameters {{ vector[2] x; }} model {{ {body} }}")
    native, reference = model.value_and_grad(x), autograd.value_and_grad(model.log_joint)(np.array(x))
    np.testing.assert_allclose(np.hstack(native), np.hstack(reference))
    return native
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    for name, source in PLUGINS.items():
        (site / f"{name}.py").write_text(source)
        (metadata := site / f"{name}-1.dist-info").mkdir()
        (metadata / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(f"[bmod]\n{name} = {name}\n")

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run([sys.executable, *arguments], env=environment, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    return python


def test_added_functions_run_on_both_engines_and_change_no_others(python):
    script = """
value, gradient = density("x ~ kumaraswamy(3, 1);", x := [0.3, 0.8])
assert value == pytest.approx(stats.beta.logpdf(x, 3, 1).sum())
assert gradient == pytest.approx([2 / 0.3, 2 / 0.8])
value, _ = density("x[1] ~ kumaraswamy(1, 4) T[0.2, 0.6];", x)
assert value == pytest.approx(stats.beta.logpdf(0.3, 1, 4) - np.log(0.8**4 - 0.4**4))
assert density("target += softsign(x);", x)[0] == pytest.approx(0.3 / 1.3 + 0.8 / 1.8)
assert density("target += twice(exp(x[1]));", x)[0] == pytest.approx(2 * np.exp(0.3))
assert density("target += spread(x);", x)[1] == pytest.approx([-0.5, 0.5])
assert density("target += twice(x[1]);", x, "real twice(real y) { return -y; }")[0] == -0.3

model = bmod.compile("generated quantities { real y = kumaraswamy_rng(2, 3); }")
draws = model.sample(seed=1)["y"].ravel()
assert stats.kstest(1 - (1 - draws**2) ** 3, "uniform").pvalue > 0.01
with pytest.raises(bmod.BmodError, match="kumaraswamy_lpdf: b must be positive"):
    bmod.compile("parameters { real<lower=0, upper=1> p; } model { p ~ kumaraswamy(1, -1); }").sample()
with pytest.raises(bmod.BmodError, match="no function 'absent'(.|\\n)*awry: failed to load"):
    density("target += absent(x);", x)
"""
    python("-c", PRELUDE + script)


def test_a_model_that_needs_no_plugin_asks_for_none(python):
    script = "bmod.compile('parameters { real x; } model { x ~ normal(0, 1); }').sample(seed=1, draws=5)"

    assert "asked" not in python("-c", f"import bmod; {script}")


def test_backends_lists_the_functions_and_every_problem(python):
    listing = python("-m", "bmod", "backends")

    for line in (
        "function kumaraswamy_lpdf (kumaraswamy)",
        "function twice (thief)",
        "awry: failed to load: ZeroDivisionError",
        "misnamed: failed to load: ValueError: 'two words'",
        "mistyped: failed to load: TypeError",
        "thief: the function name 'exp' is taken by bmod",
        "thief: the function name 'normal' is taken by bmod",
        "thief: the function name 'softsign' is taken by kumaraswamy",
    ):
        assert line in listing
