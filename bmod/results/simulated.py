"""Draws from the prior in the form of a fit, which can be summarised, saved and exported."""

from typing import TYPE_CHECKING

import numpy as np

from bmod.plugins import Doubt

from .fit import Fit
from .records import Run, Variable

if TYPE_CHECKING:
    from bmod.prediction import Simulation


def as_fit(simulation: Simulation) -> Fit:
    model = simulation.model
    run = Run(
        model=model.source.name,
        source=model.source.text,
        includes=dict(model.source.includes),
        backend="prior",
        engine="native",
        options={},
        choices={},
        chains=1,
        draws=simulation.draws,
        warmup=0,
        seed=simulation.seed,
        data_seed=model.seed,
        gradient_evaluations=0,
        seconds=simulation.seconds,
        markov=False,
    )
    variables = {
        name: Variable(simulation.blocks[name], draws[np.newaxis], simulation.axes[name])
        for name, draws in simulation.items()
    }
    doubt = Doubt("These are draws from the prior: the outcomes in the data had no part in them.")
    return Fit(run, variables, {}, model.arrays, {}, (doubt,), data_axes=model.axes, labels=model.labels)
