"""The ways from a model's text, in either form, to a `Model`."""

import logging
import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from . import BmodWarning
from .compiler import checking
from .compiler.checking.typed import Program
from .data import Bound, Data, NoDataError, Sources, bind_program, file_beside, joined
from .elements import Axis
from .extensions import with_plugins
from .grammar import ast
from .grammar.parser import is_short_form, parse, parse_short, read_source
from .grammar.source import Source
from .model import Model

if TYPE_CHECKING:
    from .compiler.elaboration import Outline

_log = logging.getLogger("bmod")


class Expansion(NamedTuple):
    """A model as Stan itself takes it."""

    program: str
    data: dict[str, NDArray[Any]] | None  # None for a program in block form that was not given its data.


class _Analysed(NamedTuple):
    blocks: ast.Program
    program: Program
    data: "Data | Bound"


def load(path: str | PathLike[str], data: Data = None, *, seed: int = 0) -> Model:
    """Compile a model file. Without `data`, a model that needs some takes the file named like it.

    `seed` feeds the random functions of the transformed data block.
    """
    source = read_source(Path(path))
    _, program, given = _analyse(source, data, Path(path))
    return Model(source, program, given, seed)


def compile(source: str, data: Data = None, *, seed: int = 0) -> Model:
    """Compile a model from its text."""
    text = Source("model", source)
    _, program, given = _analyse(text, data, None)
    return Model(text, program, given, seed)


def check(path: str | PathLike[str]) -> None:
    """Parse and type-check a model file, and raise the first fault as a `BmodError`.

    The types of the short form follow from its data, so of that only the syntax and the names are checked.
    """
    source = read_source(Path(path))
    if is_short_form(source):
        _outline(source)
    else:
        _analyse(source, None, None)


def expand(path: str | PathLike[str], data: Data = None) -> Expansion:
    """The Stan program that a model file stands for, and the data for that."""
    from .compiler.elaboration import stan_text

    blocks, program, given = _analyse(read_source(Path(path)), data, Path(path))
    try:
        arrays = bind_program(program, given).arrays
    except NoDataError:
        arrays = None
    return Expansion(stan_text(blocks, program), arrays)


def _analyse(source: Source, data: Data, path: Path | None) -> _Analysed:
    if is_short_form(source):
        outline = _outline(source)
        sources = Sources(_or_beside(data, path if outline.data else None))
        keys = [outline.header(name) for name in outline.data if name in outline.indices]
        sources = joined(sources, keys, [*map(outline.header, outline.data)])
        analysed = with_plugins(lambda: _elaborate(outline, sources))
    else:
        blocks = parse(source)
        program = with_plugins(lambda: checking.check(blocks))
        analysed = _Analysed(blocks, program, _or_beside(data, path if program.data else None))
    for warning in analysed.program.warnings:
        warnings.warn(str(warning), BmodWarning, stacklevel=3)
    return analysed


def _or_beside(data: Data, model: Path | None) -> Data:
    if data is None and model and (data := file_beside(model)):
        _log.info("Using the data in %s", data)
    return data


def _outline(source: Source) -> "Outline":
    from .compiler.elaboration import Outline  # Deferred: the block form starts without it.

    program = parse_short(source)
    return with_plugins(lambda: Outline(program))


def _elaborate(outline: "Outline", sources: Sources) -> _Analysed:
    from .compiler.elaboration import elaborate

    result = elaborate(outline, sources)
    program = checking.check(result.program)
    axes = {name: tuple(axis and Axis(*axis) for axis in each) for name, each in result.axes.items()}
    notes = tuple(map(str, result.gaps))
    bound = Bound(result.data, axes, result.codes, result.columns, notes, result.elements)
    every = (*result.gaps, *result.warnings, *program.warnings)
    return _Analysed(result.program, replace(program, warnings=every), bound)
