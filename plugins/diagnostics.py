"""Convergence diagnostics of Vehtari et al. (2021), as ArviZ defines them, for many parameters at once.

Draws have the shape (chain, draw, *shape), and each figure has the shape `shape`. A figure that does not
exist is NaN: with under four draws, or for a quantity that is constant or not finite.
"""

import math
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .autocorrelation import Spectra, effective_size, new_spectra, r_hat, variances
from .kernels import Kernel, compiled, compiled_sum
from .target import Array

Places = NDArray[np.int64]

HDI_PROBABILITY = 0.94
_TAILS = (0.05, 0.95)
_LEAST_DRAWS = 4
_BLOCK_SIZE = 1 << 16  # Values worked on at once, so that the temporaries stay in cache.
_MEAN, _SD, _HDI_LOW, _HDI_HIGH, _MCSE, _ESS_BULK, _ESS_TAIL, _R_HAT = range(8)
_DRAWS, _SCORES, _FOLDED_SCORES = 2, 3, 4  # What is judged, after the two tails.


class Diagnostics(NamedTuple):
    mean: Array
    sd: Array
    hdi_low: Array
    hdi_high: Array
    mcse_mean: Array
    ess_bulk: Array
    ess_tail: Array
    r_hat: Array  # Rank-normalised and split, so it exists for a single chain too.


class _Work(NamedTuple):
    """Each chain is split in two halves. If its length is odd, they leave out the middle draw."""

    place_of: Places  # For each draw, where it is in the halves, or -1.
    scores: Array  # Of the ranks 1, 1.5, 2, and so on.
    ordered: Array  # All the draws, from the least.
    keys: Array  # (2, draws in the halves): their values, and their distances from the median, in order.
    places: Places  # Where each of those keys is in the halves.
    halves: Array  # (half, draw): whichever function of the draws is being judged.
    flat: Array  # The same memory as one vector.
    spectra: Spectra


def diagnose(draws: ArrayLike) -> Diagnostics:
    """All the figures of a summary. They come together because they share one sort."""
    values = np.asarray(draws)
    chains, length, *shape = values.shape
    count = math.prod(shape)
    columns = values.reshape(chains * length, count)
    figures = np.full((count, len(Diagnostics._fields)), np.nan)
    if columns.size:
        work, width = _new_work(chains, length), max(1, _BLOCK_SIZE // len(columns))
        for first in range(0, count, width):
            block = np.ascontiguousarray(columns[:, first : first + width].T, dtype=float)
            _diagnose_rows(block, np.argsort(block), work, figures[first : first + width])
    return Diagnostics(*(figure.reshape(shape) for figure in figures.T))


def _new_work(chains: int, length: int) -> _Work:
    halves = np.empty((2 * chains, length // 2))
    return _Work(
        *_tables(chains, length),
        ordered=np.empty(chains * length),
        keys=np.empty((2, halves.size)),
        places=np.empty((2, halves.size), np.int64),
        halves=halves,
        flat=halves.ravel(),
        spectra=new_spectra(length // 2),
    )


@lru_cache(maxsize=2)
def _tables(chains: int, length: int) -> tuple[Places, Array]:
    half, place_of = length // 2, np.full((chains, length), -1)
    count = 2 * chains * half
    place_of[:, :half], place_of[:, length - half :] = np.split(
        np.arange(count).reshape(chains, 2 * half), 2, 1
    )
    probabilities = (1 + np.arange(count) / 2 - 3 / 8) / (count + 1 / 4)  # Blom's.
    lower = np.fromiter(map(NormalDist().inv_cdf, probabilities.tolist()), float, count)
    return place_of.ravel(), np.concatenate([lower, -lower[-2::-1]])


@Kernel
def _diagnose_rows(rows: Array, orders: Places, work: _Work, figures: Array) -> int:
    for index in range(len(rows)):
        row, out = rows[index], figures[index]
        _sort(row, orders[index], work)
        _describe(row, work.ordered, out)
        if 2 * work.halves.shape[1] >= _LEAST_DRAWS and 0 < out[_SD] < math.inf:
            _judge(row, work, out)
    return 0


@compiled
def _sort(row: Array, order: Places, work: _Work) -> None:
    kept = 0
    for rank in range(len(order)):
        value = work.ordered[rank] = row[order[rank]]
        place = work.place_of[order[rank]]
        if place >= 0:
            work.keys[0, kept], work.places[0, kept] = value, place
            kept += 1


@compiled
def _describe(row: Array, ordered: Array, out: Array) -> None:
    count = len(ordered)
    if ordered[0] == ordered[-1] and math.isfinite(ordered[0]):
        out[_MEAN], out[_SD] = ordered[0], 0.0  # Free of rounding error.
    else:
        out[_MEAN], out[_SD] = _moments(row)
    span, first, least = int(HDI_PROBABILITY * count), 0, math.inf
    for start in range(count - span):
        width = ordered[start + span] - ordered[start]
        if width < least or math.isnan(width):
            first, least = start, width
    out[_HDI_LOW], out[_HDI_HIGH] = ordered[first], ordered[first + span]


@compiled_sum
def _moments(row: Array) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(len(row)):
        total += row[i]
    mean = total / len(row)
    for i in range(len(row)):
        squares += (row[i] - mean) ** 2
    return mean, math.sqrt(squares / (len(row) - 1))


@compiled
def _judge(row: Array, work: _Work, out: Array) -> None:
    """One loop over five functions of the draws, so that what they share is compiled once."""
    _fold(work.keys, work.places, _quantile(work.ordered, 0.5))
    for kind in range(5):
        if kind >= _SCORES:
            _score(work.keys[kind - _SCORES], work.places[kind - _SCORES], work.scores, work.flat)
        else:
            _split(row, math.nan if kind == _DRAWS else _quantile(work.ordered, _TAILS[kind]), work.halves)
        spreads = variances(work.halves)
        if kind == _FOLDED_SCORES:
            out[_R_HAT] = np.fmax(out[_R_HAT], r_hat(spreads))
            return
        size = effective_size(work.halves, spreads, work.spectra)
        if kind == _SCORES:
            out[_ESS_BULK], out[_R_HAT] = size, r_hat(spreads)
        elif kind == _DRAWS:
            out[_MCSE] = out[_SD] / math.sqrt(size)
        else:
            out[_ESS_TAIL] = np.fmin(out[_ESS_TAIL], size)


@compiled
def _quantile(ordered: Array, probability: float) -> float:
    position = probability * (len(ordered) - 1)
    below = int(position)
    quantile: float = ordered[below] + (position - below) * (ordered[below + 1] - ordered[below])
    return quantile


@compiled
def _split(row: Array, limit: float, halves: Array) -> None:
    """The draws themselves if `limit` is NaN, and else whether each is at most `limit`."""
    length, half = 2 * len(row) // len(halves), halves.shape[1]
    for index in range(len(halves)):
        source, out = row[index // 2 * length + index % 2 * (length - half) :], halves[index]
        for i in range(half):
            out[i] = source[i] if math.isnan(limit) else 1.0 if source[i] <= limit else 0.0


@compiled
def _fold(keys: Array, places: Places, median: float) -> None:
    """Orders the distances from the median. The furthest of those left is always at one end."""
    low, high = 0, keys.shape[1] - 1
    for rank in range(keys.shape[1] - 1, -1, -1):
        below, above = median - keys[0, low], keys[0, high] - median
        is_low = below > above
        keys[1, rank], places[1, rank] = max(below, above), places[0, low if is_low else high]
        low, high = low + is_low, high - 1 + is_low


@compiled
def _score(keys: Array, places: Places, scores: Array, out: Array) -> None:
    """Replaces each draw by the normal quantile of its rank. Ties share their mean rank."""
    first = 0
    while first < len(keys):
        last = first
        while last + 1 < len(keys) and keys[last + 1] == keys[first]:
            last += 1
        for rank in range(first, last + 1):
            out[places[rank]] = scores[first + last]
        first = last + 1
