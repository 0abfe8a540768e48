import subprocess
import sys
from importlib.metadata import entry_points

import pytest

from bmod.plugins import OptionError, discover
from bmod.plugins.discovery import load_plugins

PLUGIN = """
from dataclasses import dataclass
from bmod.plugins import Backend, hookimpl

@dataclass
class Options:
    width: float = 1.0

@hookimpl
def bmod_backends():
    return [Backend("walk", "A toy", Options, None)]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs packages, given as name=source, and returns the registry that results."""

    def install(**packages):
        for name, source in packages.items():
            (tmp_path / f"{name}.py").write_text(source)
            (metadata := tmp_path / f"{name}-1.dist-info").mkdir()
            (metadata / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
            (metadata / "entry_points.txt").write_text(f"[bmod]\n{name} = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)
        registry = load_plugins(entry_points(group="bmod"))
        for name in packages:
            sys.modules.pop(name, None)
        return registry

    return install


def test_built_in_and_installed_backends_arrive_alike(install):
    registry = install(walker=PLUGIN)

    assert (registry.providers["nuts"], registry.providers["walk"]) == ("bmod", "walker")
    assert registry.problems == []


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import a_missing_module", "a_missing_module"),
        ("raise SystemExit(3)", "SystemExit"),
        (PLUGIN.replace("return [", "return [1 / 0, "), "ZeroDivisionError"),
        (PLUGIN.replace("return [", "return ['walk', "), "list of Backend"),
        (PLUGIN.replace("bmod_backends", "bmod_backend"), "unknown hook"),
        (PLUGIN.replace("@hookimpl", ""), "hookimpl"),
        (PLUGIN.replace(" = 1.0", ""), "'width'"),
        (PLUGIN.replace("walk", "nuts"), "'nuts' is taken by bmod"),
    ],
)
def test_a_broken_plugin_is_recorded_and_harms_no_other(install, source, reason):
    registry = install(awry=source, walker=PLUGIN)

    (problem,) = registry.problems
    assert problem.startswith("awry: ")
    assert reason in problem
    assert (registry.providers["nuts"], registry.providers["walk"]) == ("bmod", "walker")


def test_an_unknown_backend_gets_the_list_and_the_nearest_name():
    with pytest.raises(OptionError, match=r"the backends are .*nuts.*\nhint: did you mean 'nuts'"):
        discover().backend("nust")


def test_an_unknown_backend_mentions_the_plugins_that_failed(install):
    with pytest.raises(OptionError, match="walker: failed to load"):
        install(walker="import a_missing_module").backend("walk")


def test_listing_backends_imports_nothing_heavy():
    script = "import sys, bmod.plugins; bmod.plugins.discover(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert not {"numba", "scipy", "bmod.backends.nuts.sampler"} & set(modules)
