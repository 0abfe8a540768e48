"""Initial values, from a JSON file, a mapping or an earlier fit, as a backend's starting points."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.random import Generator

from .compiler import CompiledModel
from .compiler.checking.typed import Declaration
from .data import Sources, bind
from .data.compounds import as_declared, with_leaves
from .elements import Axes
from .grammar.errors import DataError, did_you_mean
from .grammar.leaves import variable_of
from .plugins import Array, OptionError
from .plugins.target import Init
from .results import Fit, open_fit

InitSource = str | PathLike[str] | Mapping[str, Any] | Fit

_ORIGIN = "the initial values"
_HDF5_SIGNATURE = b"\x89HDF"


def read_init(
    source: InitSource, parameters: Sequence[Declaration], model: CompiledModel, axes: Mapping[str, Axes]
) -> Init:
    """A fit gives one of its draws to each start. Parameters without a value stay random."""
    if not isinstance(source, str | PathLike | Mapping):
        raise OptionError(f"init must be a path, a mapping or a fit, but is a {type(source).__name__}")
    if not isinstance(source, Mapping) and _is_fit_file(Path(source)):
        source = open_fit(source)
    symbols = [each.symbol for each in parameters]
    values = source if isinstance(source, Fit) else with_leaves(_known_values(source, model), symbols)
    given = [each for each in parameters if each.symbol.name in values]
    if parameters and not given:
        names = ", ".join(as_declared(symbols))
        raise DataError(f"{_ORIGIN} have none of the parameters", hint=f"the parameters are {names}")

    places = {
        each.symbol.name: _places(each.symbol.name, values, axes) for each in given if isinstance(values, Fit)
    }

    def init(x: Array, rng: Generator) -> Array:
        chosen = _one_draw(values, places, rng) if isinstance(values, Fit) else values
        others = model.constrain(x) if len(given) < len(parameters) else {}
        return model.unconstrain(others | bind(given, chosen, _ORIGIN))

    return init


def _is_fit_file(path: Path) -> bool:
    if not path.is_file():
        return False  # The JSON reader reports what is missing, and a pipe can be read only once.
    try:
        with path.open("rb") as file:
            return file.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE
    except OSError:
        return False


def _known_values(source: InitSource, model: CompiledModel) -> Sources:
    """A misspelt name would quietly leave its parameter random, so it is refused."""
    sources, known = Sources(source, _ORIGIN), [output.name for output in model.outputs]
    known += map(variable_of, list(known))
    for found in sources.sets:
        for name in found.names:
            if name not in known:
                message = f"'{name}' in {found.origin} is not a parameter of the model"
                raise DataError(message, hint=did_you_mean(name, known))
    return sources


def _places(name: str, fit: Fit, axes: Mapping[str, Axes]) -> list[tuple[int, list[int]]]:
    """For each axis that has labels both in the model and in the fit, where the fit has the model's."""
    found = []
    for k, (own, theirs) in enumerate(zip(axes.get(name, ()), fit.axes.get(name, ()), strict=False)):
        if own and theirs:
            places = {label: place for place, label in enumerate(theirs.labels)}
            if lacking := [label for label in own.labels if label not in places]:
                raise DataError(f"{_ORIGIN} have no '{name}' for the label {lacking[0]}")
            found.append((k, [places[label] for label in own.labels]))
    return found


def _one_draw(fit: Fit, places: Mapping[str, list[tuple[int, list[int]]]], rng: Generator) -> dict[str, Any]:
    chain, draw = rng.integers([fit.run.chains, fit.run.draws])
    values = {name: fit[name][chain, draw] for name in places}
    for name, axes in places.items():
        for axis, order in axes:
            values[name] = values[name].take(order, axis)
    return values
