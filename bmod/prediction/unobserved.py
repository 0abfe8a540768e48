"""A model whose outcomes have not been observed yet, for simulating them."""

from pathlib import Path
from typing import Any

import numpy as np

from bmod.analysis import analyse, outline_of
from bmod.compiler.checking import typed
from bmod.compiler.elaboration.outline import levels
from bmod.compiler.elaboration.trees import names
from bmod.compiler.observations.outcomes import Likelihood
from bmod.data import Data, Sources, bind_program, file_beside
from bmod.grammar.errors import BmodError
from bmod.grammar.parser import is_short_form
from bmod.grammar.source import Source

from .kept_model import KeptModel


def with_stand_ins(source: Source, data: Data, path: Path) -> KeptModel:
    """Any outcome that the data lacks gets values that only give it its size."""
    sources = Sources(file_beside(path) if data is None else data)
    shapes = (each.column(name, None).shape for each in sources.sets for name in each.names)
    rows = max((shape[0] for shape in shapes if shape), default=0)
    stand_ins = (_of_short_form if is_short_form(source) else _of_block_form)(source, sources, rows)
    stand_ins = {name: values for name, values in stand_ins.items() if np.size(values)}
    analysed = analyse(source, [sources, stand_ins] if stand_ins else data, path)
    bound = bind_program(analysed.program, analysed.data)
    model = KeptModel(source, bound.arrays, bound.axes, bound.labels, seed=0)
    _refuse_other_uses(model.drawable, stand_ins)
    return model


def _of_short_form(source: Source, sources: Sources, rows: int) -> dict[str, Any]:
    outline = outline_of(source)
    outcomes = names(*(tilde.outcome for tilde in outline.tildes)) & outline.data.keys() - outline.indices
    cells = {outline.header(name): next(iter(levels(outline.data[name]) or ()), 1) for name in outcomes}
    return {header: [cell] * rows for header, cell in cells.items() if header not in sources}


def _of_block_form(source: Source, sources: Sources, rows: int) -> dict[str, Any]:
    def length(size: typed.Expression) -> int:
        if isinstance(size, typed.Variable) and size.symbol.name in sources:
            given = sources.column(size.symbol.name).numbers()
            return rows if given.ndim else int(given)
        return int(size.value) if isinstance(size, typed.Number) else rows

    program = analyse(source, None, None).program
    outcomes = {outcome.subject for outcome in Likelihood(program).outcomes.values()}
    absent = (node for node in program.data if node.symbol in outcomes and node.symbol.name not in sources)
    return {node.symbol.name: np.ones([*map(length, node.sizes)]) for node in absent}


def _refuse_other_uses(model: KeptModel, headers: dict[str, Any]) -> None:
    """A statistic of an outcome, say, would be one of the stand-ins."""
    likelihood, recipes = model.observations.likelihood, model.analysed.recipes or {}
    program, drawn = likelihood.program, [site.outcome for site in likelihood.sites()]
    nodes = [*program.transformed_data, *program.parameters, *likelihood.body]
    for symbol in likelihood.dependence.mentions(nodes, but=drawn):
        header = recipes[symbol.name].column if symbol.name in recipes else symbol.name
        if symbol.origin == "data" and header in headers:
            message = f"'{header}' is missing from the data, but the model also computes with its values"
            raise BmodError(message, symbol.span, "give it, or take that use out of the model")
