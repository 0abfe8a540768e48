"""Hands plugins' functions to the compiler, but only once a model turns out to need them."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from .compiler.checking import names
from .compiler.library import OVERLOADS
from .grammar.errors import CompileError
from .language import Distribution, Function
from .plugins import discover
from .plugins.discovery import failure

_FAMILY_SUFFIXES = (*names.CONDITIONED, "_rng")
_INSTALLING = threading.Lock()


@dataclass
class Extensions:
    providers: dict[str, str] = field(default_factory=dict)  # The package behind each added name.
    problems: list[str] = field(default_factory=list)

    def add(self, entry: object, provider: str) -> None:
        if not isinstance(entry, Function | Distribution):
            raise TypeError(f"bmod_functions must give Functions and Distributions, not {entry!r}")
        if owner := self._owner(entry.names, provider):
            self.problems.append(f"{provider}: the function name '{entry.name}' is taken by {owner}")
        else:
            entry.register()
            self.providers |= dict.fromkeys(entry.names, provider)
            names.FROM_PLUGINS.update(entry.names)

    def _owner(self, wanted: list[str], provider: str) -> str | None:
        """A distribution belongs to one package: another's `normal_lpmf` would change what `~` means."""
        families = {names.family(name) for name in wanted if name.endswith(_FAMILY_SUFFIXES)}
        relatives = [family + suffix for family in families for suffix in _FAMILY_SUFFIXES]
        for name in (*wanted, *relatives):
            owner = self.providers.get(name, "bmod")
            if name in OVERLOADS and (name in wanted or owner != provider):
                return owner
        return None


def extend_language() -> Extensions:
    """Adds what every installed plugin offers, once in a process."""
    with _INSTALLING:
        return _install()


def with_plugins[T](analyse: Callable[[], T]) -> T:
    """The result of `analyse`, which is tried again with the plugins' functions if it fails without."""
    try:
        return analyse()
    except CompileError:
        extensions = extend_language()
    try:
        return analyse()
    except CompileError as error:
        problems = [*discover().problems, *extensions.problems]
        if not problems or not error.message.startswith(("bmod has no function", "bmod has no distribution")):
            raise
        hint = "\n".join(filter(None, [error.hint, *problems]))
        raise CompileError(error.message, error.span, hint) from None


@cache
def _install() -> Extensions:
    extensions = Extensions()
    for provider, offered in discover().functions:
        try:
            for entry in offered():
                extensions.add(entry, provider)
        except (Exception, SystemExit) as error:
            extensions.problems.append(failure(provider, error))
    return extensions
