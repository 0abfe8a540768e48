"""Draws from the prior, with the outcomes that each would give."""

import secrets
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bmod.compiler.checking import typed
from bmod.compiler.observations import Outcome
from bmod.elements import Axes, fitting
from bmod.grammar.errors import CompileError, DataError
from bmod.sampling import whole_number

from .kept_model import Arrays, KeptModel
from .levels import Levels
from .room import refuse_too_large

_MOST_COPIED = 2**20  # Values.


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Mapping[str, NDArray[Any]]):
    """Parameters, transformed parameters and outcomes by name, each of the shape (draw, *shape)."""

    arrays: Arrays
    blocks: Mapping[str, str]
    axes: Mapping[str, Axes]
    outcomes: tuple[str, ...]
    model: KeptModel
    draws: int
    seed: int
    seconds: float

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)

    def __repr__(self) -> str:
        return f"<bmod simulation of {', '.join(self)}>"


def simulate(model: KeptModel, draws: int, seed: int | None, with_outcomes: bool = True) -> Simulation:
    began, draws = time.perf_counter(), whole_number("draws", draws, least=1)
    seed = secrets.randbits(31) if seed is None else whole_number("seed", seed, least=0)
    _refuse_recoded(drawable := model.drawable)
    evaluation = drawable.prior(with_outcomes)
    likelihood = drawable.observations.likelihood
    refuse_too_large(draws, evaluation.width)
    arrays: dict[str, NDArray[Any]] = evaluation.run(draws, {}, np.random.default_rng(seed), retry=True)
    nodes = likelihood.program.parameters + likelihood.program.transformed_parameters
    symbols = {node.symbol.name: node.symbol for node in nodes if isinstance(node, typed.Declaration)}
    blocks = {name: str(symbol.origin) for name, symbol in symbols.items()}
    whole = [name for name, symbol in symbols.items() if symbol.type.is_int]
    outcomes = {name: each for name, each in likelihood.outcomes.items() if name in arrays}
    for name, outcome in outcomes.items():
        symbols[name], blocks[name] = outcome.subject, "generated quantities"
        if levels := Levels.of(drawable, outcome):
            arrays[name] = levels.decoded(arrays[name])
        else:
            whole += [name] * all(site.outcome.type.is_int for site in outcome.all_sites)
    arrays |= {name: _as_integers(arrays[name]) for name in whole if np.isfinite(arrays[name].sum())}
    axes = {name: drawable.axes.get(symbol.name, ()) for name, symbol in symbols.items()}
    axes = {name: fitting(each, arrays[name].shape[1:]) for name, each in axes.items()}
    return Simulation(arrays, blocks, axes, tuple(outcomes), model, draws, seed, time.perf_counter() - began)


def _as_integers(draws: NDArray[np.float64]) -> NDArray[np.int64]:
    """In the same memory, of which there may be no room for a copy."""
    whole = draws.view(np.int64)
    for part in np.array_split(np.arange(len(draws)), draws.size // _MOST_COPIED + 1):
        whole[part] = draws[part]
    return whole


def _refuse_recoded(model: KeptModel) -> None:
    """A column's numbers and the codes of its labels are two variables, and a draw replaces only one."""
    recipes, likelihood = model.analysed.recipes or {}, model.observations.likelihood
    drawn = [recipes[site.subject.name] for site in likelihood.sites() if site.subject.name in recipes]
    twins = {(each.column, "codes" if each.kind == "numbers" else "numbers") for each in drawn}
    for symbol in (node.symbol for node in likelihood.program.data if node.symbol.name in recipes):
        column, kind = recipes[symbol.name].column, recipes[symbol.name].kind
        for site in likelihood.sites() if (column, kind) in twins else ():
            if likelihood.follows(site, symbol):
                message = f"'{site.name}' cannot be drawn: the outcome '{column}' is both labels and numbers"
                raise CompileError(message, site.call.span, f"use '{column}' in only one of those ways")


def replace_outcomes(model: KeptModel, values: Mapping[str, ArrayLike]) -> KeptModel:
    """The model on other values of its outcomes, as `simulate` gives them. NaN leaves a value as it is."""
    arrays, labels = dict(model.arrays), dict(model.labels)
    for name, given in values.items():
        variable = (outcome := model.drawable.outcome(name)).subject.name
        new, old = _as_data(model.drawable, outcome, np.asarray(given, float)), model.arrays[variable]
        if new.shape != old.shape:
            raise DataError(f"'{name}' has the shape {old.shape}, but its new value has {new.shape}")
        arrays[variable] = np.where(np.isnan(new), old, new).astype(old.dtype)
        if recipe := (model.analysed.recipes or {}).get(variable):  # Its column is what the short form reads.
            column = name if recipe.kind == "codes" else variable
            codes = new + (recipe.kind == "numbers")
            for key in {f"{column}.text", f"{column}.codes"} & arrays.keys() if recipe.labels else ():
                arrays[key], labels[key] = np.nan_to_num(codes).astype(np.int64), recipe.labels
            if (key := f"{column}.numbers") in arrays:
                arrays[key] = np.where(np.isnan(new), arrays[key], new if recipe.kind == "numbers" else given)
    return replace(model, arrays=arrays, labels=labels)


def _as_data(model: KeptModel, outcome: Outcome, values: NDArray[np.float64]) -> NDArray[np.float64]:
    if levels := Levels.of(model, outcome):
        return levels.codes(values)
    if outcome.subject.origin == "data" and (outcome.is_plain or outcome.is_log):
        return values if outcome.is_plain else np.exp(values)
    message = f"'{outcome.name}' is computed from the data, so simulated values cannot take its place"
    raise CompileError(message, outcome.all_sites[0].outcome.span, "give it as a column of the data")
