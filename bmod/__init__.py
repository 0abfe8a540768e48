"""Bayesian inference for Stan programs, compiled to native code."""

from importlib import import_module
from typing import TYPE_CHECKING

from .grammar.errors import BmodError

if TYPE_CHECKING:
    from .loading import check, compile, expand, load, simulate
    from .model import Model
    from .plugins import hookimpl
    from .results import Fit, open_fit
    from .runs.groups import sample_by
    from .runs.resuming import resume
    from .sharing.calibration import calibrate
    from .sharing.comparison import compare
    from .sharing.notebook import load_ipython_extension as load_ipython_extension

__version__ = "0.1.0"
__all__ = [
    "BmodError",
    "BmodWarning",
    "Fit",
    "Model",
    "calibrate",
    "check",
    "compare",
    "compile",
    "expand",
    "hookimpl",
    "load",
    "open_fit",
    "resume",
    "sample_by",
    "simulate",
]


class BmodWarning(UserWarning):
    """A doubt about a model or a fit."""


# Loaded on first use, so that `bmod --help` and a plugin's `import bmod` cost nothing.
_HOMES = {
    "check": "loading",
    "compile": "loading",
    "expand": "loading",
    "load": "loading",
    "simulate": "loading",
    "Model": "model",
    "hookimpl": "plugins",
    "Fit": "results",
    "open_fit": "results",
    "resume": "runs.resuming",
    "sample_by": "runs.groups",
    "calibrate": "sharing.calibration",
    "compare": "sharing.comparison",
    "load_ipython_extension": "sharing.notebook",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'bmod' has no attribute '{name}'")
        return getattr(import_module(f"bmod.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
