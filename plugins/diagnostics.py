"""Convergence diagnostics of Vehtari et al. (2021), as ArviZ defines them, for many parameters at once.

Every function takes draws of shape (chain, draw, *shape) and gives arrays of shape `shape`. A figure
that does not exist is NaN: with under four draws, or for a quantity that is constant or not finite.
"""

from functools import lru_cache
from math import floor, log10, prod
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .target import Array

HDI_PROBABILITY = 0.94
_TAILS = (0.05, 0.95)
_BLOCK_SIZE = 1 << 17  # Values worked on at once, so that the temporaries stay in cache.
_SHORT_LAGS = (8, 32)  # Most chains forget their past this soon, and then need no FFT.


class Diagnostics(NamedTuple):
    mean: Array
    sd: Array
    hdi_low: Array
    hdi_high: Array
    mcse_mean: Array
    ess_bulk: Array
    ess_tail: Array
    r_hat: Array  # Rank-normalised and split, so it exists for a single chain too.


def diagnose(draws: ArrayLike) -> Diagnostics:
    """All the figures of a summary. They come together because they share one sort."""
    values = np.asarray(draws)
    chains, length, *shape = values.shape
    columns = values.reshape(chains * length, prod(shape))
    figures = np.full((len(Diagnostics._fields), prod(shape)), np.nan)
    width = max(1, _BLOCK_SIZE // max(1, len(columns)))
    with np.errstate(all="ignore"):
        for first in range(0, prod(shape) if columns.size else 0, width):
            block = np.ascontiguousarray(columns[:, first : first + width].T, dtype=float)
            _diagnose_block(block.reshape(-1, chains, length), figures[:, first : first + width])
    return Diagnostics(*(figure.reshape(shape) for figure in figures))


# Below, draws have the shape (parameter, chain, draw).


def _diagnose_block(draws: Array, figures: Array) -> None:
    pooled = draws.reshape(len(draws), -1)
    ordered = np.sort(pooled)
    mean = pooled.mean(axis=1)
    sd = np.sqrt(np.square(pooled - mean[:, None]).sum(axis=1) / (pooled.shape[1] - 1))
    constant = (ordered[:, 0] == ordered[:, -1]) & np.isfinite(mean)
    mean[constant], sd[constant] = ordered[constant, 0], 0  # Free of rounding error.
    figures[:4] = mean, sd, *_narrowest_interval(ordered)
    varying = np.isfinite(sd) & ~constant
    if draws.shape[2] < 4 or not varying.any():
        return
    halves, ordered = _split(draws[varying]), ordered[varying]
    scores = _normal_scores(halves)
    folded = _normal_scores(np.abs(halves - _quantile(ordered, 0.5)))
    tails = [_ess((halves <= _quantile(ordered, probability)).astype(float)) for probability in _TAILS]
    figures[4:, varying] = (
        sd[varying] / np.sqrt(_ess(halves)),
        _ess(scores),
        np.minimum(*tails),
        np.fmax(_r_hat(scores), _r_hat(folded)),
    )


def _narrowest_interval(ordered: Array) -> tuple[Array, Array]:
    count = ordered.shape[1]
    span = floor(HDI_PROBABILITY * count)
    rows, first = np.arange(len(ordered)), np.argmin(ordered[:, span:] - ordered[:, : count - span], axis=1)
    return ordered[rows, first], ordered[rows, first + span]


def _quantile(ordered: Array, probability: float) -> Array:
    below, fraction = divmod(probability * (ordered.shape[1] - 1), 1)
    low, high = ordered[:, int(below), None, None], ordered[:, int(below) + 1, None, None]
    return np.asarray(low + fraction * (high - low))


def _split(draws: Array) -> Array:
    half = draws.shape[2] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)


def _normal_scores(draws: Array) -> Array:
    """Each draw replaced by the normal quantile of its rank. Ties share their mean rank."""
    count = draws[0].size
    order = np.argsort(draws.reshape(-1, count))
    order += count * np.arange(len(draws))[:, None]
    ordered = draws.take(order.ravel())
    begins_run = np.ones(draws.size + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=begins_run[1:-1])
    begins_run[::count] = True
    edges = np.flatnonzero(begins_run)
    lengths = np.diff(edges)
    first = edges[:-1] - edges[:-1] // count * count
    scores = np.empty(draws.size)
    scores[order.ravel()] = np.repeat(_score_table(count).take(2 * first + lengths - 1), lengths)
    return scores.reshape(draws.shape)


@lru_cache(maxsize=2)
def _score_table(count: int) -> Array:
    """Blom's scores for the ranks 1, 1.5, 2, ..., `count`."""
    probabilities = (1 + np.arange(count) / 2 - 3 / 8) / (count + 1 / 4)
    lower = np.fromiter(map(NormalDist().inv_cdf, probabilities.tolist()), float, count)
    return np.concatenate([lower, -lower[-2::-1]])


def _variances(draws: Array) -> tuple[Array, Array, Array]:
    """Draws centred on their chain's mean, the variance within chains, and the pooled variance."""
    _, chains, length = draws.shape
    means = draws.mean(axis=2)
    centred = draws - means[..., None]
    within = np.vecdot(centred, centred).sum(axis=1) / (chains * (length - 1))
    return centred, within, within * (length - 1) / length + means.var(axis=1, ddof=1)


def _r_hat(draws: Array) -> Array:
    _, within, pooled = _variances(draws)
    return np.sqrt(pooled / within)


def _ess(draws: Array) -> Array:
    count, length = draws[0].size, draws.shape[2]
    centred, within, pooled = _variances(draws)
    time = np.ones(len(draws))
    pending = np.flatnonzero(pooled > 0)
    all_lags = 2 * max(1, (length - 1) // 2)
    for lags in [*(lags for lags in _SHORT_LAGS if lags < all_lags), all_lags]:
        if len(pending):
            covariance = _lagged_products(centred if len(pending) == len(draws) else centred[pending], lags)
            correlation = 1 - (within[pending, None] - covariance / count) / pooled[pending, None]
            correlation[:, 0] = 1
            time[pending], ended = _autocorrelation_time(correlation)
            pending = pending[~ended]
    return np.asarray(count / np.maximum(time, 1 / log10(count)))


def _lagged_products(centred: Array, lags: int) -> Array:
    """For each parameter and lag, the sum over all chains of x[t] * x[t + lag]."""
    length = centred.shape[2]
    if lags <= _SHORT_LAGS[-1]:
        products = [np.vecdot(centred[..., : length - lag], centred[..., lag:]) for lag in range(lags)]
        return np.asarray(np.sum(products, axis=2).T)
    size = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(centred, size)
    return np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=1), size)[:, :lags]


def _autocorrelation_time(correlation: Array) -> tuple[Array, NDArray[np.bool_]]:
    """Geyer's initial monotone sequence estimate, and whether the sequence ended within these lags."""
    pairs = correlation[:, 0::2] + correlation[:, 1::2]
    positive = np.logical_and.accumulate(pairs > 0, axis=1)
    rows, last = np.arange(len(pairs)), positive[:, :-1].sum(axis=1)
    total = np.sum(
        np.minimum.accumulate(pairs, axis=1), axis=1, where=np.arange(pairs.shape[1]) < last[:, None]
    )
    # Half of the closing pair makes the estimate steadier for antithetic chains.
    closing = correlation[rows, 2 * last]
    return 2 * total - 1 + np.where(pairs[rows, last] >= 0, closing, np.maximum(closing, 0)), ~positive[:, -1]
