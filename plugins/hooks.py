"""The hooks that a plugin may implement."""

from collections.abc import Iterable

import pluggy

from .backend import Backend

PROJECT = "bmod"  # Also the entry-point group.

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def bmod_backends() -> Iterable[Backend]:  # type: ignore[empty-body]
    """The backends that this plugin adds. Every command calls it, so it must import nothing heavy."""


@hookspec
def bmod_functions() -> Iterable[object]:  # type: ignore[empty-body]
    """The `Function`s and `Distribution`s of `bmod.language` that this plugin adds to the language.

    It is called only for a model that does not compile without them, and by `bmod backends`.
    """
