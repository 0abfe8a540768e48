"""A fit with draws that a test chooses, so that nothing has to be sampled."""

import warnings

import numpy as np

import bmod
from bmod.analysis import analyse
from bmod.data import bind_program
from bmod.grammar.source import Source
from bmod.results import Run, Variable


def fit_with(source, data, **draws):
    """Each keyword is a parameter, with its draws along the first axis."""
    with warnings.catch_warnings(action="ignore", category=bmod.BmodWarning):
        analysed = analyse(Source("model", source), data, None)
        bound = bind_program(analysed.program, analysed.data)
    count = len(next(iter(draws.values())))
    run = Run("model", source, "given", "native", {}, {}, 1, count, 0, 1, 0, 0, 0.0, markov=False)
    variables = {name: Variable("parameters", np.asarray(each)[np.newaxis]) for name, each in draws.items()}
    return bmod.Fit(run, variables, {}, bound.arrays, {}, data_axes=bound.axes, labels=bound.labels)
