"""From text to a log joint that runs: check, lower, optimise, differentiate, emit."""

from typing import TYPE_CHECKING, Any

from bmod.grammar.parser import parse
from bmod.grammar.source import Source

from .checking import check, typed

if TYPE_CHECKING:
    from .model import CompiledModel

__all__ = ["CompiledModel", "analyse"]


def analyse(source: Source) -> typed.Program:
    return check(parse(source))


def __getattr__(name: str) -> Any:
    if name != "CompiledModel":
        raise AttributeError(name)
    from .model import CompiledModel  # Deferred: checking a program needs neither NumPy nor LLVM.

    return CompiledModel
