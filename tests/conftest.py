import os
from pathlib import Path

import pytest


def pytest_configure(config):
    # Compiled kernels and parser tables stay out of the user's cache, here and in subprocesses.
    cache = config.rootpath / ".pytest_cache" / "user"
    # One for each worker: two imports of ArviZ 0.23 at once race to rename the same file in it.
    os.environ["XDG_CACHE_HOME"] = str(cache / os.environ.get("PYTEST_XDIST_WORKER", "main"))
    os.environ["BMOD_CACHE_DIR"] = str(cache / "bmod")


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[1] / "examples"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
