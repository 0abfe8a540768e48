"""Copies of a sampler's state as plain trees, and the way back, for a backend that knows nothing of it.

A tree names the classes of its containers, but they are never imported: they must occur in a live state.
"""

import dataclasses
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

Frozen = Any  # An array, a JSON scalar, or [the container's class, its keys, its frozen members].

_SCALAR = "scalar"


class StateError(Exception):
    """The state has more in it than arrays, or does not match its copy."""


def freeze(state: object) -> Frozen:
    if isinstance(state, np.ndarray | np.generic):
        if state.dtype.hasobject:
            raise StateError("an array of objects")
        return np.array(state) if isinstance(state, np.ndarray) else [_SCALAR, [], [np.array(state)]]
    if _is_plain(state):
        return state
    members = _members(state)
    try:
        return [type(state).__qualname__, list(members), [freeze(each) for each in members.values()]]
    except RecursionError:
        raise StateError("a container that holds itself") from None


def size_of(state: object) -> int:
    """The bytes of the arrays that `freeze` would copy."""
    try:
        return sum(node.nbytes for node in _nodes(state) if isinstance(node, np.ndarray))
    except StateError, RecursionError:
        return 0


def thaw(frozen: Frozen, like: object) -> Any:
    """A new state, made of the same kinds of container and record as `like`."""
    classes: dict[str, Any] = {kind.__name__: kind for kind in (dict, list, tuple, SimpleNamespace)}
    records = {}  # A stored type has lost its flag for alignment, on which compiled code depends.
    for node in _nodes(like):
        if isinstance(node, np.ndarray | np.generic):
            records[node.dtype.names] = node.dtype
        elif not _is_plain(node):
            classes[type(node).__qualname__] = type(node)

    def built(node: Frozen) -> Any:
        if isinstance(node, np.ndarray):
            known = records.get(node.dtype.names, node.dtype)
            return np.array(node, known if known == node.dtype else node.dtype)
        if not isinstance(node, list):
            return node
        name, keys, members = node
        if name == _SCALAR:
            return built(members[0])[()]
        if name not in classes:
            raise StateError(f"a {name}, which a new state does not have")
        return _container(classes[name], dict(zip(keys, map(built, members), strict=True)))

    return built(frozen)


def overwrite(state: Any, later: Any) -> Any:
    """Changes `state` into `later` in place, as `advance` did, since warm-up may hold on to its parts."""
    if type(state) is not type(later) or _is_plain(state) or isinstance(state, np.generic):
        return later
    if isinstance(state, np.ndarray):
        if (state.shape, state.dtype) != (later.shape, later.dtype):
            return later
        if state.flags.writeable:
            state[...] = later
        return state
    old, new = _members(state), _members(later)
    if isinstance(state, tuple):
        kept = old.keys() == new.keys() and all(overwrite(old[key], new[key]) is old[key] for key in old)
        return state if kept else later
    for key in old.keys() & new.keys():
        # Here an array may have been replaced, and the old one may be shared with another chain.
        if not isinstance(new[key], np.ndarray):
            new[key] = overwrite(old[key], new[key])
    return _filled(state, new)


def _is_plain(node: object) -> bool:
    return node is None or type(node) in (bool, int, float, str)


def _members(node: Any) -> dict[Any, Any]:
    if isinstance(node, tuple) and hasattr(node, "_fields"):
        return dict(zip(node._fields, node, strict=True))
    if type(node) in (list, tuple):
        return dict(enumerate(node))
    if type(node) is dict and all(map(_is_plain, node)):
        return dict(node)
    kind: Any = type(node)
    if hasattr(node, "__dict__") and (kind is SimpleNamespace or kind.__new__ is object.__new__):
        return dict(vars(node))
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        return {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
    raise StateError(f"a {type(node).__name__}")


def _nodes(node: object) -> Iterator[object]:
    yield node
    if not (_is_plain(node) or isinstance(node, np.ndarray | np.generic)):
        for member in _members(node).values():
            yield from _nodes(member)


def _container(kind: Any, members: dict[Any, Any]) -> Any:
    if not issubclass(kind, tuple):
        return _filled(kind.__new__(kind), members)
    if tuple(members) != getattr(kind, "_fields", tuple(members)):
        raise StateError(f"a {kind.__name__} with other fields")
    return tuple.__new__(kind, members.values())


def _filled(container: Any, members: dict[Any, Any]) -> Any:
    if isinstance(container, list):
        container[:] = members.values()
    elif isinstance(container, dict):
        container.clear()
        container.update(members)
    else:
        for name, member in members.items():
            object.__setattr__(container, name, member)
    return container
