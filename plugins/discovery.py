"""Finds the installed plugins, one at a time, so that a broken one harms no other."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points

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
            backends = _backends_of(entry.load())
        except (Exception, SystemExit) as error:
            registry.problems.append(f"{_provider(entry)}: failed to load: {type(error).__name__}: {error}")
        else:
            for backend in backends:
                registry.add(backend, _provider(entry))
    return registry


def _provider(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.name


def _backends_of(plugin: object) -> list[Backend]:
    # A manager for each plugin: in a shared one, a hook that raises loses the results of all.
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    manager.register(plugin)
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        raise TypeError("it has no function marked with @bmod.hookimpl")
    backends = [backend for offered in manager.hook.bmod_backends() for backend in offered]
    for backend in backends:
        if not isinstance(backend, Backend):
            raise TypeError(f"bmod_backends must return a list of Backend, not of {type(backend).__name__}")
        describe_options(backend)
    return backends
