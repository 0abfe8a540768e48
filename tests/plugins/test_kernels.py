import math
import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats
from toy_targets import ToyTarget, standard_normal

from bmod.plugins.kernels import Kernel, Model, evaluate, fill_normal, uniform

CALLEE = """
from bmod.plugins.kernels import compiled

@compiled
def scaled(x):
    return 2 * x
"""
SCRIPT = """
import sys
from bmod.plugins.kernels import Kernel
from callee import scaled

@Kernel
def kernel(x):
    return scaled(x)

print(kernel(21), "numba" in sys.modules)
"""


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BMOD_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


class Pair(NamedTuple):
    cube: np.ndarray
    record: np.ndarray


def test_a_kernel_does_what_its_python_does():
    def function(model, rng, pair, offset):
        pair.cube[1, 2, 0] = offset + uniform(rng)
        pair.record[1]["code"] = 7 + evaluate(model, pair.cube[1, 2], pair.cube[0, 0], pair.cube[0, 1])
        return offset - 1

    native = ToyTarget(standard_normal, 4).native()
    pairs = [Pair(np.ones((2, 3, 4)), np.zeros(2, [("flag", bool), ("code", int)])) for _ in range(2)]
    for call, pair in zip((function, Kernel(function)), pairs, strict=True):
        assert call(Model(native.function, native.context), np.random.default_rng(1), pair, -5) == -6

    np.testing.assert_array_equal(pairs[0].cube, pairs[1].cube)
    assert pairs[1].record.tolist() == [(False, 0), (False, 7)]


def test_normal_draws_are_normal_and_independent():
    @Kernel
    def fill(rng, out):
        for row in out:
            fill_normal(rng, row)
        return 0

    fill(np.random.default_rng(1), draws := np.empty((50_000, 3)))

    assert stats.kstest(draws.ravel(), "norm").pvalue > 0.01
    np.testing.assert_allclose(np.cov(draws.T), np.eye(3), atol=0.02)


def test_a_kernel_that_needs_numba_runs_in_process_and_is_not_kept(cache_folder):
    @Kernel
    def factorial(n):
        return round(math.gamma(n + 1.0))

    assert factorial(5) == 120
    assert not cache_folder.exists()


def test_a_kernel_that_could_raise_is_kept_and_says_when_it_does(cache_folder):
    @Kernel
    def count(step):
        return len(range(0, 6, step))

    assert count(2) == 3
    assert list(cache_folder.rglob("*.o"))
    with pytest.raises(RuntimeError, match="count raised"):
        count(0)


@pytest.mark.parametrize("argument", [np.ones(4)[::2], [1.0], 1.5])
def test_an_argument_that_cannot_cross_is_refused(argument):
    with pytest.raises(TypeError, match="a kernel"):
        Kernel(lambda argument: 0)(argument)


def test_later_processes_need_no_numba_until_the_cache_is_stale_or_damaged(tmp_path, cache_folder):
    def output():
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, tmp_path / "script.py"]
        done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
        assert ("Compiling" in done.stderr) == ("True" in done.stdout)
        return done.stdout.strip()

    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "callee.py").write_text(CALLEE)
    assert [output(), output()] == ["42 True", "42 False"]

    (kept,) = cache_folder.rglob("*.o")
    kept.write_bytes(kept.read_bytes()[:-100])
    assert output() == "42 True"

    (tmp_path / "callee.py").write_text(CALLEE.replace("2", "3"))
    assert output() == "63 True"


def test_a_cache_that_cannot_be_written_is_harmless(cache_folder):
    cache_folder.write_text("a file where the folder should be")

    assert Kernel(lambda x: x + 1)(1) == 2
