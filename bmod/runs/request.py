"""The settings that decide a run's draws, checked."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from bmod.compiler.outputs import Output
from bmod.grammar.leaves import variable_of
from bmod.inits import InitSource
from bmod.plugins import Backend, OptionError, build_options, discover
from bmod.plugins.options import unknown
from bmod.results.summary import GOOD_ESS
from bmod.sampling import Plan, whole_number
from bmod.target import Engine

from .subject import Points


@dataclass(frozen=True)
class Request:
    backend: Backend
    options: Any
    plan: Plan
    ess: int | None  # What chains go on for. None if the number of draws is fixed.
    engine: Engine
    init: InitSource | Points | None
    keep: tuple[str, ...] | None
    optional: frozenset[str] = frozenset()  # Those of `keep` that only some groups of rows have.

    @staticmethod
    def of(
        backend: str | Backend,
        options: Mapping[str, Any],
        ess: int | None,
        engine: Engine,
        init: InitSource | None,
        keep: str | Iterable[str] | None,
        **counts: Any,
    ) -> Request:
        """`counts` are those of `Plan.of`."""
        if engine not in get_args(Engine):
            raise unknown(f"there is no engine {engine!r}", str(engine), "engines", get_args(Engine))
        if not isinstance(backend, str | Backend):
            raise OptionError(
                f"the backend must be a name, but is {backend!r}", hint="for a count, write draws="
            )
        chosen = backend if isinstance(backend, Backend) else discover().backend(backend)
        settings = build_options(chosen, options)
        if ess is not None and counts["draws"] is not None:
            raise OptionError("give draws or ess, not both: each says when to stop")
        goal = whole_number("ess", GOOD_ESS if ess is None else ess, least=1)
        plan = Plan.of(chosen, **counts)
        return Request(chosen, settings, plan, None if counts["draws"] else goal, engine, init, _names(keep))

    def dropped(self, outputs: Sequence[Output]) -> list[str]:
        """A tuple or a complex variable is kept by its own name, or part by part."""
        names = [each.name for each in outputs]
        variables = dict.fromkeys(map(variable_of, names))
        for name in self.keep or ():
            if name not in variables and name not in names and name not in self.optional:
                raise unknown(f"there is no variable '{name}' to keep", name, "variables", variables)
        return [name for name in names if self.keep and {name, variable_of(name)}.isdisjoint(self.keep)]


def _names(keep: str | Iterable[str] | None) -> tuple[str, ...] | None:
    if keep is None:
        return None
    lists = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    if not (names := tuple(name for each in lists for name in re.findall(r"(?:\[,*\]|[^,\s])+", str(each)))):
        raise OptionError("keep must name at least one variable")
    return names
