"""Each row's density given all the others, by ArviZ's Pareto-smoothed importance sampling."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bmod.elements import element_name, fitting
from bmod.grammar.errors import BmodError
from bmod.plugins import Array
from bmod.results import Fit

_LEAST_DRAWS = 100
_HIGHEST_K = 0.7
_MOST_AT_ONCE = 5 * 10**7  # Values of the log likelihood.


@dataclass(frozen=True)
class Loo:
    """Each array has the observed rows of one outcome after another."""

    names: list[str]
    elpd: Array
    effective_parameters: Array
    pareto_k: Array
    highest_k: float  # That so many draws can bear.

    @property
    def unreliable(self) -> list[int]:
        """The worst first."""
        order = np.argsort(-self.pareto_k)
        return [int(row) for row in order[self.pareto_k[order] > self.highest_k]]


def leave_one_out(fit: Fit, outcomes: list[str]) -> Loo:
    if (draws := fit.run.chains * fit.run.draws) < _LEAST_DRAWS:
        raise BmodError(f"it has {draws} draws, and PSIS-LOO needs at least {_LEAST_DRAWS}")
    sizes = [row.figures["ess_bulk"] for row in fit.summary().judged() if math.isfinite(row.ess)]
    efficiency = float(np.mean(sizes)) / draws if sizes else 1.0
    rows = {name: _of_row(name, terms, efficiency) for each in outcomes for name, terms in _rows(fit, each)}
    if not rows:
        raise BmodError("it has no observed row")
    elpd, parameters, pareto_k = np.transpose(list(rows.values()))
    return Loo(list(rows), elpd, parameters, pareto_k, min(_HIGHEST_K, 1 - 1 / math.log10(draws)))


def _rows(fit: Fit, outcome: str) -> Iterator[tuple[str, Array]]:
    """The name of each observed row, and its log likelihood in every draw."""
    draws, shape = fit.run.chains * fit.run.draws, fit.log_likelihood(draws=1)[outcome].shape[2:]
    axes, width = fitting(fit.data_axes.get(outcome, ()), shape), math.prod(shape[1:])
    step = max(1, _MOST_AT_ONCE // max(1, draws * width))
    for start in range(0, shape[0] if shape else 1, step):
        terms = fit.log_likelihood(slice(start, start + step))[outcome].reshape(draws, -1)
        for position, row in enumerate(terms.T, start * width):
            if not np.isnan(row[0]):
                yield element_name(outcome, shape, position, axes), row.copy()


def _of_row(name: str, log_likelihood: Array, efficiency: float) -> tuple[float, float, float]:
    from arviz_stats.base import array_stats  # Deferred: it takes a second, and a refusal should not wait.

    if not np.isfinite(log_likelihood).all():
        raise BmodError(f"the log likelihood of {name} is not finite in every draw")
    try:
        with np.errstate(all="ignore"):
            log_weights, pareto_k = array_stats.psislw(log_likelihood, efficiency)
    except ValueError:  # The largest weights are all equal, so they are bounded and need no smoothing.
        log_weights, pareto_k = -log_likelihood - _log_sum_exp(-log_likelihood), 0.0
    elpd = _log_sum_exp(log_weights + log_likelihood)
    return elpd, _log_sum_exp(log_likelihood) - math.log(len(log_likelihood)) - elpd, float(pareto_k)


def _log_sum_exp(logs: Array) -> float:
    return float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))
