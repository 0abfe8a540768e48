"""Each row's density given all the others, by ArviZ's Pareto-smoothed importance sampling."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bmod.elements import element_name, fitting
from bmod.grammar.errors import BmodError
from bmod.plugins import Array
from bmod.results import Fit

Mask = NDArray[np.bool_]

_LEAST_DRAWS = 100
_HIGHEST_K = 0.7
_EVEN_WEIGHT = 1.5  # The most that a weight may be, relative to their mean, without being smoothed.
_BLOCK = 64
_MOST_AT_ONCE = 5 * 10**7  # Values of the log likelihood.


@dataclass(frozen=True)
class Loo:
    """Each array has the observed rows of one outcome after another."""

    names: list[str]
    elpd: Array
    effective_parameters: Array
    pareto_k: Array  # NaN for a row that needed no smoothing.
    highest_k: float  # That so many draws can bear.
    is_scored: Mask  # Of all the rows, those that the arrays have.

    def only(self, wanted: Mask) -> Loo:
        """`wanted` is like `is_scored`, and true for no other row."""
        kept = np.flatnonzero(wanted[self.is_scored])
        arrays = {name: getattr(self, name)[kept] for name in ("elpd", "effective_parameters", "pareto_k")}
        return replace(self, names=[self.names[row] for row in kept], is_scored=wanted, **arrays)

    @property
    def unreliable(self) -> list[int]:
        """The worst first."""
        order = np.argsort(-self.pareto_k)
        return [int(row) for row in order[self.pareto_k[order] > self.highest_k]]


def leave_one_out(fit: Fit, outcomes: list[str], are_saved: bool = False) -> Loo:
    """If they `are_saved`, the `outcomes` name variables of the fit that hold its log likelihood."""
    if (draws := fit.run.chains * fit.run.draws) < _LEAST_DRAWS:
        raise BmodError(f"it has {draws} draws, and PSIS-LOO needs at least {_LEAST_DRAWS}")
    sizes = [row.figures["ess_bulk"] for row in fit.summary().judged() if math.isfinite(row.ess)]
    efficiency = float(np.mean(sizes)) / draws if sizes else 1.0
    names, figures, is_scored = [], [], []
    for own, terms, is_observed in (block for each in outcomes for block in _blocks(fit, each, are_saved)):
        is_scored.append(is_observed)
        if not (finite := np.isfinite(terms).all(axis=1)).all():
            raise BmodError(f"the log likelihood of {own[finite.argmin()]} is not finite in every draw")
        names += own
        figures.append(_figures(terms, efficiency))
    if not names:
        raise BmodError("it has no observed row")
    elpd, parameters, pareto_k = np.hstack(figures)
    return Loo(
        names, elpd, parameters, pareto_k, min(_HIGHEST_K, 1 - 1 / math.log10(draws)), np.hstack(is_scored)
    )


def _blocks(fit: Fit, outcome: str, is_saved: bool) -> Iterator[tuple[list[str], Array, Mask]]:
    """Of a few rows at a time, the observed ones: their names, terms as (row, draw), and places."""
    whole = fit[outcome] if is_saved else fit.log_likelihood(draws=1)[outcome]
    draws, shape = fit.run.chains * fit.run.draws, whole.shape[2:]
    axes, width = (
        fitting((fit.axes if is_saved else fit.data_axes).get(outcome, ()), shape),
        math.prod(shape[1:]),
    )
    step = max(1, _MOST_AT_ONCE // max(1, draws * width))
    for start in range(0, shape[0] if shape else 1, step):
        part = slice(start, start + step)
        terms = (whole[:, :, part] if is_saved else fit.log_likelihood(part)[outcome]).reshape(draws, -1)
        for first in range(0, terms.shape[1], _BLOCK):
            is_observed = is_saved | ~np.isnan(terms[0, first : first + _BLOCK])
            rows = first + np.flatnonzero(is_observed)
            names = [element_name(outcome, shape, start * width + row, axes) for row in rows.tolist()]
            yield names, np.ascontiguousarray(terms[:, rows].T), is_observed


def _figures(terms: Array, efficiency: float) -> Array:
    """Each row's ELPD, effective parameters and Pareto k."""
    elpd, pareto_k = -_log_mean_exp(-terms), np.full(len(terms), np.nan)
    # Smoothing costs a millisecond a row. Nearly equal weights, as most rows of large data have, need none.
    for row in np.flatnonzero(elpd - terms.min(axis=1) > math.log(_EVEN_WEIGHT)):
        from arviz_stats.base import array_stats  # Deferred: it takes over a second.

        # It raises if the largest weights are all the same, and then they are bounded.
        with suppress(ValueError), np.errstate(all="ignore"):
            log_weights, pareto_k[row] = array_stats.psislw(terms[row], efficiency)
            elpd[row] = _log_mean_exp(log_weights + terms[row]) + math.log(len(log_weights))
    return np.array([elpd, _log_mean_exp(terms) - elpd, pareto_k])


def _log_mean_exp(logs: Array) -> Array:
    top = logs.max(axis=-1)
    return np.asarray(top + np.log(np.exp(logs - top[..., np.newaxis]).mean(axis=-1)))
