"""What only a real process shows: its imports, and its answer to Ctrl-C."""

import signal
import subprocess
import sys

import pytest
from running import started


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "bmod", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_help_imports_nothing_heavy():
    assert imported_by("--help") & {"click", "numpy", "lark"} == {"click"}


def test_a_run_keeps_slow_imports_off_its_path(examples, folder):
    arguments = "sample", examples / "eight_schools.stan", "--seed", "1"
    imported_by(*arguments)  # The first run on a machine compiles the sampler, with Numba.
    slow = {"scipy", "numba", "autograd", "pandas", "xarray", "arviz"}
    assert imported_by(*arguments) & {"llvmlite", *slow} == {"llvmlite"}


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_ends_an_endless_model_with_status_130(folder):
    (folder / "m.stan").write_text(
        """parameters { real x; }
           model { real y = x; print("looping"); while (y < 1e300) y = sin(y); y ~ normal(0, 1); }"""
    )
    with started("sample m.stan --seed 1") as process:
        assert any("looping" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.wait(600) == 130
        assert process.stderr.read().endswith("Interrupted.\n")
