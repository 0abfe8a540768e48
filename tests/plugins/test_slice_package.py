"""Installs examples/bmod-slice, with pip and without a network, into a folder of its own."""

import json
import os
import shutil
import subprocess
import sys

import pytest


@pytest.fixture(scope="module")
def python(examples, tmp_path_factory):
    home = tmp_path_factory.mktemp("slice")
    source = shutil.copytree(examples / "bmod-slice", home / "source")  # Building litters the source.
    offline = "--isolated install --no-index --no-deps --no-build-isolation --no-cache-dir --target"
    subprocess.run([sys.executable, "-m", "pip", *offline.split(), home / "site", source], check=True)

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(home / "site")}
        return subprocess.check_output([sys.executable, *arguments], cwd=home, env=environment, text=True)

    return python


def test_the_command_line_runs_it_with_its_own_flags(python, examples):
    flags = ["--backend", "slice", "--width", "0.2", "--draws", "300", "--warmup", "100", "--seed", "1"]
    result = json.loads(python("-m", "bmod", "sample", examples / "line.stan", *flags, "--json"))

    assert result["backend"] == "slice"
    assert result["summary"]["slope"]["mean"] == pytest.approx(2.5, abs=0.1)
    assert "(bmod-slice)" in python("-m", "bmod", "backends")


def test_it_conforms(python):
    python("-c", "import bmod.testing; bmod.testing.check_backend('slice', warmup=100, threads=1)")
