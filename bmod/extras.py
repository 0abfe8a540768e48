"""The parts of bmod that a plain install leaves out."""

from importlib import import_module
from types import ModuleType

from .grammar.errors import BmodError


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Imports `module`, or says how to install it. `purpose` is what needs it, such as "--cluster"."""
    try:
        return import_module(module)
    except ImportError as error:
        raise BmodError(
            f"{purpose} needs the extra '{extra}': {error}", hint=f"pip install 'bmod[{extra}]'"
        ) from None
