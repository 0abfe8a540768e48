"""Each row's density given all the others, by ArviZ's Pareto-smoothed importance sampling."""

import math
from dataclasses import dataclass

import numpy as np

from bmod.elements import element_name
from bmod.grammar.errors import BmodError
from bmod.plugins import Array
from bmod.results import Fit

_LEAST_DRAWS = 100
_HIGHEST_K = 0.7


@dataclass(frozen=True)
class Loo:
    """Each array has the rows of one outcome after another."""

    elpd: Array
    effective_parameters: Array
    pareto_k: Array
    highest_k: float  # That so many draws can bear.
    shapes: dict[str, tuple[int, ...]]

    @property
    def unreliable(self) -> list[int]:
        """The worst first."""
        return sorted(
            np.flatnonzero(self.pareto_k > self.highest_k).tolist(), key=lambda row: -self.pareto_k[row]
        )

    def name_of(self, row: int) -> str:
        for name, shape in self.shapes.items():
            if row < math.prod(shape):
                return element_name(name, shape, row)
            row -= math.prod(shape)
        raise IndexError(row)


def leave_one_out(fit: Fit, outcomes: list[str]) -> Loo:
    if (draws := fit.run.chains * fit.run.draws) < _LEAST_DRAWS:
        raise BmodError(f"it has {draws} draws, and PSIS-LOO needs at least {_LEAST_DRAWS}")
    sizes = [row.figures["ess_bulk"] for row in fit.summary().judged() if math.isfinite(row.ess)]
    efficiency = np.mean(sizes) / draws if sizes else 1.0
    terms = fit.log_likelihood()
    figures = [_of_row(row, efficiency) for name in outcomes for row in terms[name].reshape(draws, -1).T]
    elpd, parameters, pareto_k = np.transpose(figures)
    highest_k = min(_HIGHEST_K, 1 - 1 / math.log10(draws))
    return Loo(elpd, parameters, pareto_k, highest_k, {name: terms[name].shape[2:] for name in outcomes})


def _of_row(log_likelihood: Array, efficiency: float) -> tuple[float, float, float]:
    from arviz_stats.base import array_stats  # Deferred: it takes a second, and a refusal should not wait.

    log_weights, pareto_k = array_stats.psislw(log_likelihood, efficiency)
    elpd = _log_sum_exp(log_weights + log_likelihood)
    return elpd, _log_sum_exp(log_likelihood) - math.log(len(log_likelihood)) - elpd, pareto_k


def _log_sum_exp(logs: Array) -> float:
    return float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))
