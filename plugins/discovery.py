"""Finds the installed plugins, one at a time, so that a broken one harms no other."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

from . import hooks
from .backend import Backend
from .options import describe_options, unknown


@dataclass
class Registry:
    """The backends that plugins offer, and what went wrong with the rest."""

    backends: dict[str, Backend] = field(default_factory=dict)
    providers: dict[str, str] = field(default_factory=dict)  # The package behind each backend's name.
    problems: list[str] = field(default_factory=list)
    # Each package that adds to the language, with the call that fetches what it adds.
    functions: list[tuple[str, Callable[[], list[object]]]] = field(default_factory=list)

    def backend(self, name: str) -> Backend:
        """The backend of this name, or an `OptionError` that lists those there are."""
        if name not in self.backends:
            raise unknown(f"there is no backend '{name}'", name, "backends", self.backends, self.problems)
        return self.backends[name]

    def add(self, backend: Backend, provider: str) -> None:
        if owner := self.providers.get(backend.name):
            self.problems.append(f"{provider}: the backend name '{backend.name}' is taken by {owner}")
        else:
            self.backends[backend.name], self.providers[backend.name] = backend, provider


@cache
def discover() -> Registry:
    """The backends of every installed package, bmod's own among them."""
    return load_plugins(entry_points(group=hooks.PROJECT))


def load_plugins(entries: Iterable[EntryPoint]) -> Registry:
    registry = Registry()
    # Ours first, so that no package can take the name of a built-in backend.
    for entry in sorted(entries, key=lambda entry: (_provider(entry) != hooks.PROJECT, _provider(entry))):
        try:
            relay = _hooks_of(entry.load())
            backends = _backends_of(relay)
        except (Exception, SystemExit) as error:
            registry.problems.append(failure(_provider(entry), error))
        else:
            for backend in backends:
                registry.add(backend, _provider(entry))
            if relay.bmod_functions.get_hookimpls():
                registry.functions.append((_provider(entry), partial(_results, relay.bmod_functions)))
    return registry


def failure(provider: str, error: BaseException) -> str:
    return f"{provider}: failed to load: {type(error).__name__}: {error}"


def _provider(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.name


def _hooks_of(plugin: object) -> pluggy.HookRelay:
    # A manager for each plugin: in a shared one, a hook that raises loses the results of all.
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    manager.register(plugin)
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        raise TypeError("it has no function marked with @bmod.hookimpl")
    return manager.hook


def _results(hook: pluggy.HookCaller) -> list[Any]:
    return [each for offered in hook() for each in offered]


def _backends_of(relay: pluggy.HookRelay) -> list[Backend]:
    backends = _results(relay.bmod_backends)
    for backend in backends:
        if not isinstance(backend, Backend):
            raise TypeError(f"bmod_backends must return a list of Backend, not of {type(backend).__name__}")
        describe_options(backend)
    return backends
