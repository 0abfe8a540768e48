"""The ways from a model's text to a `Model`."""

import logging
import re
import warnings
from os import PathLike
from pathlib import Path

from . import BmodWarning
from .compiler import analyse
from .compiler.checking.typed import Program
from .data import Data, file_beside
from .extensions import with_plugins
from .grammar.errors import CompileError
from .grammar.parser import read_source
from .grammar.source import Source
from .model import Model

_log = logging.getLogger("bmod")
_BLOCK = re.compile(r"\b(data|parameters|model|quantities)\s*\{|#include")


def load(path: str | PathLike[str], data: Data = None, *, seed: int = 0) -> Model:
    """Compile a model file. Without `data`, a model that needs some takes the file named like it.

    `seed` feeds the random functions of the transformed data block.
    """
    source = read_source(Path(path))
    program = _analyse(source)
    if data is None and program.data and (data := file_beside(Path(path))):
        _log.info("Using the data in %s", data)
    return Model(source, program, data, seed)


def compile(source: str, data: Data = None, *, seed: int = 0) -> Model:
    """Compile a model from its text."""
    text = Source("model", source)
    return Model(text, _analyse(text), data, seed)


def check(path: str | PathLike[str]) -> None:
    """Parse and type-check a model file, and raise the first fault as a `BmodError`."""
    _analyse(read_source(Path(path)))


def _analyse(source: Source) -> Program:
    try:
        program = with_plugins(lambda: analyse(source))
    except CompileError as error:
        if "~" in source.text and not _BLOCK.search(source.text):
            raise CompileError(
                "the short form, without blocks, is not supported yet",
                error.span,
                hint="write the model in Stan's blocks: data { ... } parameters { ... } model { ... }",
            ) from None
        raise
    for warning in program.warnings:
        warnings.warn(str(warning), BmodWarning, stacklevel=3)
    return program
