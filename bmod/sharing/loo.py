"""Each row's density given all the others, by Pareto-smoothed importance sampling."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bmod.elements import element_name, fitting
from bmod.grammar.errors import BmodError
from bmod.plugins import Array
from bmod.plugins.pareto import SHORTEST_TAIL, smoothed_tails
from bmod.results import Fit

Mask = NDArray[np.bool_]

_LEAST_DRAWS = 100
_HIGHEST_K = 0.7
_EVEN_WEIGHT = 1.5  # The most that a weight may be, relative to their mean, without being smoothed.
_LARGEST_SHARE = 0.1  # Of one draw in all the weight, where ties leave no tail to fit.
_BLOCK = 256


@dataclass(frozen=True)
class Loo:
    """Each array has the observed rows of one outcome after another."""

    parts: Sequence[tuple[int, Callable[[int], str]]]  # Each outcome's number of rows, and how to name one.
    elpd: Array
    effective_parameters: Array
    pareto_k: Array  # NaN for a row that needed no smoothing.
    highest_k: float  # That so many draws can bear.
    is_scored: Mask  # Of all the rows, those that the arrays have.

    def only(self, wanted: Mask) -> Loo:
        """`wanted` is like `is_scored`, and true for no other row."""
        kept = np.flatnonzero(wanted[self.is_scored])
        arrays = {name: getattr(self, name)[kept] for name in ("elpd", "effective_parameters", "pareto_k")}
        return replace(self, is_scored=wanted, **arrays)

    def name(self, row: int) -> str:
        position = int(np.flatnonzero(self.is_scored)[row])
        for count, name in self.parts:
            if position < count:
                return name(position)
            position -= count
        raise IndexError(row)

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
    parts, figures, is_scored = [], [], []
    for outcome in outcomes:
        shape, rows = _saved(fit[outcome]) if are_saved else fit.log_likelihood_in_parts(outcome)
        axes = fitting((fit.axes if are_saved else fit.data_axes).get(outcome, ()), shape)
        parts.append((math.prod(shape), name := partial(element_name, outcome, shape, axes=axes)))
        for first, terms in _blocks(rows):
            is_scored.append(is_observed := are_saved | ~np.isnan(terms[0]))
            if (faulty := is_observed & ~np.isfinite(terms.sum(axis=0))).any():
                row = name(first + int(faulty.argmax()))
                raise BmodError(f"the log likelihood of {row} is not finite in every draw")
            figures.append(_figures(terms if is_observed.all() else terms[:, is_observed], efficiency))
    if not any(map(np.any, is_scored)):
        raise BmodError("it has no observed row")
    elpd, parameters, pareto_k = np.hstack(figures)
    return Loo(
        parts, elpd, parameters, pareto_k, min(_HIGHEST_K, 1 - 1 / math.log10(draws)), np.hstack(is_scored)
    )


def _saved(draws: Array) -> tuple[tuple[int, ...], Iterator[Array]]:
    return draws.shape[2:], iter([draws.reshape(len(draws) * draws.shape[1], -1)])


def _blocks(parts: Iterator[Array]) -> Iterator[tuple[int, Array]]:
    """Of a few rows at a time, the place of the first, and their terms as (draw, row)."""
    start = 0
    for part in parts:
        terms = part.reshape(len(part), -1)
        for first in range(0, terms.shape[1], _BLOCK):
            yield start + first, terms[:, first : first + _BLOCK]
        start += terms.shape[1]


@np.errstate(all="ignore")
def _figures(terms: Array, efficiency: float) -> Array:
    """Each row's ELPD, effective parameters and Pareto k."""
    least = terms.min(axis=0)
    # Nearly equal weights, as most rows of large data have, need neither smoothing nor double precision.
    weights = np.exp(least - terms, dtype=np.float32)
    ratios, inverses = 1 / weights.mean(axis=0, dtype=float), (1 / weights).mean(axis=0, dtype=float)
    figures = np.array([least + np.log(ratios), np.log(inverses / ratios), np.full(len(least), np.nan)])
    if (uneven := (ratios > _EVEN_WEIGHT) | np.isinf(inverses)).any():
        figures[:, uneven] = _smoothed(np.ascontiguousarray(terms[:, uneven].T, float), efficiency)
    return figures


def _smoothed(terms: Array, efficiency: float) -> tuple[Array, Array, Array]:
    """The same, from terms as (row, draw)."""
    draws, least, most = terms.shape[1], terms.min(axis=1), terms.max(axis=1)
    within = most + np.log(np.exp(terms - most[:, np.newaxis]).mean(axis=1))
    weights = np.exp(least[:, np.newaxis] - terms)  # The largest is 1, and each times its density the same.
    body = draws - max(SHORTEST_TAIL, int(min(draws / 5, 3 * math.sqrt(draws / efficiency))))
    weights.partition(body - 1)
    raw = np.sort(weights[:, body:])
    tails, pareto_k = smoothed_tails(raw, weights[:, body - 1])
    total = weights[:, :body].sum(axis=1) + tails.sum(axis=1)
    pareto_k[np.isnan(pareto_k) & (1 / total > _LARGEST_SHARE)] = np.inf
    elpd = least + np.log((body + np.where(tails == raw, 1, tails / raw).sum(axis=1)) / total)
    return elpd, within - elpd, pareto_k
