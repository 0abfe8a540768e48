"""Fits made of given draws, for testing what comes after sampling."""

import numpy as np

from bmod.results import Fit, Run, Variable


def noise(*shape, seed=0):
    """Four chains of 1,000 independent draws."""
    return np.random.default_rng(seed).normal(size=(4, 1000, *shape))


def made_up_fit(parameters, generated=None, stats=None, data=None, extras=None, axes=None):
    chains, draws, *_ = next(iter(parameters.values())).shape
    run = Run(
        "m.stan", "// é\0", "nuts", "native", {"target_accept": 0.8}, {}, chains, draws, 0, 1, 0, 9, 0.1
    )
    variables = {
        name: Variable("parameters", values, (axes or {}).get(name, ()))
        for name, values in parameters.items()
    }
    variables |= {
        name: Variable("generated quantities", values) for name, values in (generated or {}).items()
    }
    return Fit(run, variables, stats or {}, data or {}, extras or {})
