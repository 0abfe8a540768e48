"""The ways from a model's text, in either form, to a `Model`."""

from __future__ import annotations  # `inspect.signature` would evaluate names that only mypy imports.

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from .analysis import analyse, outline_of
from .data import Data, NoDataError, bind_program
from .grammar.parser import is_short_form, read_source
from .grammar.source import Source
from .model import Model

if TYPE_CHECKING:
    from .prediction import Simulation


class Expansion(NamedTuple):
    """A model as Stan itself takes it."""

    program: str
    data: dict[str, NDArray[Any]] | None  # None for a program in block form that was not given its data.


def load(path: str | PathLike[str], data: Data = None, *, seed: int = 0) -> Model:
    """Compile a model file. Without `data`, a model that needs some takes the file named like it.

    `seed` feeds the random functions of the transformed data block.
    """
    source = read_source(Path(path))
    analysed = analyse(source, data, Path(path))
    return Model(source, analysed.program, analysed.data, seed)


def compile(source: str, data: Data = None, *, seed: int = 0) -> Model:
    """Compile a model from its text."""
    text = Source("model", source)
    analysed = analyse(text, data, None)
    return Model(text, analysed.program, analysed.data, seed)


def check(path: str | PathLike[str]) -> None:
    """Parse and type-check a model file, and raise the first fault as a `BmodError`.

    The types of the short form follow from its data, so of that only the syntax and the names are checked.
    """
    source = read_source(Path(path))
    if is_short_form(source):
        outline_of(source)
    else:
        analyse(source, None, None)


def expand(path: str | PathLike[str], data: Data = None) -> Expansion:
    """The Stan program that a model file stands for, and the data for that."""
    from .compiler.elaboration import stan_text

    blocks, program, given, _ = analyse(read_source(Path(path)), data, Path(path))
    try:
        bound = bind_program(program, given).arrays
        arrays = {node.symbol.name: bound[node.symbol.name] for node in program.data}
    except NoDataError:
        arrays = None
    return Expansion(stan_text(blocks, program), arrays)


def simulate(
    path: str | PathLike[str], data: Data = None, *, draws: int = 1000, seed: int | None = None
) -> Simulation:
    """What `Model.simulate` gives. Here the data may lack the outcomes."""
    from . import prediction
    from .prediction.unobserved import with_stand_ins

    return prediction.simulate(with_stand_ins(read_source(Path(path)), data, Path(path)), draws, seed)
