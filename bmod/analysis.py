"""From a model's text, in either form, and its data to a checked program."""

import logging
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from . import BmodWarning
from .compiler import checking
from .compiler.checking.typed import Program
from .data import Bound, Data, Sources, file_beside, joined
from .data.stored import Arrays, Labels, Stored, store
from .elements import Axes, Axis
from .extensions import with_plugins
from .grammar import ast
from .grammar.nesting import room_to_recurse
from .grammar.parser import is_short_form, parse, parse_short
from .grammar.source import Source

if TYPE_CHECKING:
    from .compiler.elaboration import Outline
    from .compiler.elaboration.recipes import Recipe

_log = logging.getLogger("bmod")


class Analysed(NamedTuple):
    blocks: ast.Program
    program: Program
    data: Data | Bound
    recipes: Mapping[str, Recipe] | None = None  # Of the short form.


def analyse(source: Source, data: Data, path: Path | None) -> Analysed:
    """Without `data`, a model that needs some takes the file beside its `path`."""
    if is_short_form(source):
        outline = outline_of(source)
        sources = Sources(_or_beside(data, path if outline.data else None))
        keys = [outline.header(name) for name in outline.data if name in outline.indices]
        analysed = elaborated(outline, joined(sources, keys, [*map(outline.header, outline.data)]))
    else:
        analysed = _checked(source)
        analysed = analysed._replace(data=_or_beside(data, path if analysed.program.data else None))
    for warning in analysed.program.warnings:
        warnings.warn(str(warning), BmodWarning, stacklevel=3)
    return analysed


def restore(
    source: Source, arrays: Arrays, axes: Mapping[str, Axes], labels: Labels, summing: bool = True
) -> Analysed:
    """The same again, from what its `Bound` held and a fit keeps. The result's data is a `Bound`.

    Without `summing`, the discrete unknowns of the short form are parameters.
    """
    if not is_short_form(source):
        return _checked(source)._replace(data=Bound(dict(arrays), dict(axes), dict(labels)))
    outline = outline_of(source)
    return elaborated(outline, stored_columns(outline, arrays, labels), summing)


def stored_columns(outline: Outline, arrays: Arrays, labels: Labels) -> Sources:
    return Sources(Stored(arrays, labels, {outline.header(name): name for name in outline.data}))


@room_to_recurse()
def outline_of(source: Source) -> Outline:
    from .compiler.elaboration import Outline  # Deferred: the block form starts without it.

    program = parse_short(source)
    return with_plugins(lambda: Outline(program))


def _checked(source: Source) -> Analysed:
    blocks = parse(source)
    return Analysed(blocks, with_plugins(lambda: checking.check(blocks)), None)


def _or_beside(data: Data, model: Path | None) -> Data:
    if data is None and model and (data := file_beside(model)):
        _log.info("Using the data in %s", data)
    return data


def elaborated(outline: Outline, sources: Sources, summing: bool = True) -> Analysed:
    from .compiler.elaboration import Elaborated, check_unsummed, elaborate

    def attempt() -> tuple[Elaborated, Program]:
        result = elaborate(outline, sources, summing)
        return result, (checking.check if summing else check_unsummed)(result.program)

    result, program = with_plugins(attempt)
    axes = {name: tuple(axis and Axis(*axis) for axis in each) for name, each in result.axes.items()}
    cells, labels = store(result.columns, result.labelled, result.data)
    arrays, notes = {**result.data, **cells}, tuple(map(str, result.gaps))
    bound = Bound(
        arrays, axes, {**result.codes, **labels}, result.columns, notes, result.elements, result.networks
    )
    every = (*result.gaps, *result.warnings, *program.warnings)
    return Analysed(result.program, replace(program, warnings=every), bound, result.recipes)
