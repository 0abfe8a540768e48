import tomllib
from pathlib import Path

import bmod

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
