"""The effective sample size and R-hat of chains, as parts of a kernel. Chains are the rows of an array."""

import math
from typing import NamedTuple

import numpy as np

from .kernels import compiled, compiled_sum, dot
from .target import Array

_DIRECT_LAGS = 512  # Most chains forget their past far sooner. Beyond this, the FFT is cheaper.


class Spectra(NamedTuple):
    """Room for an FFT. Its length is a power of two, at least twice that of a chain."""

    real: Array
    imaginary: Array
    power: Array


def new_spectra(length: int) -> Spectra:
    return Spectra(*np.empty((3, 1 << (2 * length).bit_length())))


@compiled
def variances(chains: Array) -> tuple[float, float]:
    """Centres each chain. Returns the variance within chains, and the pooled variance."""
    count, length = chains.shape
    within = between = grand_mean = 0.0
    for index in range(count):
        chain, mean = chains[index], _total(chains[index]) / length
        for i in range(length):
            chain[i] -= mean
        within += dot(chain, chain) / (count * (length - 1))
        deviation = mean - grand_mean
        grand_mean += deviation / (index + 1)
        between += deviation * (mean - grand_mean) / (count - 1)
    return within, within * (length - 1) / length + between


@compiled
def r_hat(variances: tuple[float, float]) -> float:
    within, pooled = variances
    return math.sqrt(pooled / within)


@compiled
def effective_size(centred: Array, variances: tuple[float, float], spectra: Spectra) -> float:
    """By Geyer's initial monotone sequence of the sums of two neighbouring autocorrelations."""
    (within, pooled), length = variances, centred.shape[1]
    count: int = len(centred) * length
    if not pooled > 0:
        return count
    total, least, lag = 0.0, math.inf, 0
    while True:
        if lag == _DIRECT_LAGS:
            _all_products(centred, spectra)
        even = 1 - (within - _product(centred, lag, spectra) / count) / pooled if lag else 1.0
        pair = even + 1 - (within - _product(centred, lag + 1, spectra) / count) / pooled
        lag += 2
        if not pair > 0 or lag + 2 >= length:
            # Half of the closing pair makes the estimate steadier for antithetic chains.
            time = 2 * total - 1 + (even if pair >= 0 else max(even, 0.0))
            return count / max(time, 1 / math.log10(count))
        least = min(least, pair)
        total += least


@compiled_sum
def _total(values: Array) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@compiled
def _product(centred: Array, lag: int, spectra: Spectra) -> float:
    """The sum over all chains of x[t] * x[t + lag]."""
    if lag >= _DIRECT_LAGS:
        known: float = spectra.real[lag]
        return known
    total = 0.0
    for index in range(len(centred)):
        total += dot(centred[index][lag:], centred[index])
    return total


@compiled
def _all_products(centred: Array, spectra: Spectra) -> None:
    """Leaves the product for every lag in `spectra.real`."""
    real, imaginary, power = spectra
    size = len(real)
    for index in range(len(centred)):
        for i in range(size):
            real[i], imaginary[i] = centred[index, i] if i < centred.shape[1] else 0.0, 0.0
        _transform(real, imaginary)
        for i in range(size):
            power[i] = (power[i] if index else 0.0) + real[i] ** 2 + imaginary[i] ** 2
    for i in range(size):
        real[i], imaginary[i] = power[i] / size, 0.0
    _transform(real, imaginary)  # The power is symmetric, so this is its inverse transform too.


@compiled
def _transform(real: Array, imaginary: Array) -> None:
    """The radix-2 FFT in place, of an input whose imaginary part is zero."""
    size, mirrored = len(real), 0
    for i in range(1, size):
        bit = size >> 1
        while mirrored & bit:
            mirrored, bit = mirrored ^ bit, bit >> 1
        mirrored |= bit
        if i < mirrored:
            real[i], real[mirrored] = real[mirrored], real[i]
    span = 1
    while span < size:
        for k in range(span):
            cosine, sine = math.cos(math.pi * k / span), math.sin(math.pi * k / span)
            for low in range(k, size, 2 * span):
                high = low + span
                x = cosine * real[high] + sine * imaginary[high]
                y = cosine * imaginary[high] - sine * real[high]
                real[high], imaginary[high] = real[low] - x, imaginary[low] - y
                real[low], imaginary[low] = real[low] + x, imaginary[low] + y
        span *= 2
