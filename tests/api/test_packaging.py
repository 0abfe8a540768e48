import inspect
import tomllib
from pathlib import Path

import bmod
from bmod.prediction import Predictions
from bmod.results import Summary
from bmod.sharing.comparison import Comparison
from bmod.sharing.ranks import Calibration

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def test_the_wheel_lists_every_package():
    settings = PROJECT["tool"]["setuptools"]
    found = {
        ".".join([package, *module.parent.relative_to(ROOT / home).parts])
        for package, home in settings["package-dir"].items()
        for module in (ROOT / home).rglob("*.py")
    }
    assert set(settings["packages"]) == found


def test_the_version_is_the_same_everywhere():
    assert bmod.__version__ == PROJECT["project"]["version"]
    assert f"## {bmod.__version__}" in (ROOT / "CHANGELOG.md").read_text()


def test_every_public_name_exists():
    assert [name for name in bmod.__all__ if not hasattr(bmod, name)] == []


def test_every_public_function_has_a_signature_for_editors_and_notebooks():
    public = [getattr(bmod, name) for name in bmod.__all__]
    classes = [bmod.Fit, bmod.Model, Summary, Predictions, Comparison, Calibration]
    methods = [each for kind in classes for name, each in vars(kind).items() if not name.startswith("_")]
    for function in filter(inspect.isfunction, [*public, *methods]):
        assert inspect.signature(function).return_annotation is not inspect.Signature.empty
