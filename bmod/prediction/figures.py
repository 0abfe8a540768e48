"""From what each draw says of some rows to one figure for each row. Draws are the first axis."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.plugins.diagnostics import HDI_PROBABILITY

Array = NDArray[Any]

_ENDS = (1 - HDI_PROBABILITY) / 2, (1 + HDI_PROBABILITY) / 2


@np.errstate(all="ignore")
def figures(measured: Mapping[str, Array], draws: int, is_binary: bool) -> dict[str, Array]:
    """Each of the `draws` may have been measured several times in a row. What varies among those is noise."""
    samples = measured["spread"].reshape(-1, *measured["spread"].shape[2:]) if "spread" in measured else None
    means = measured.get("mean", samples)
    assert means is not None
    mean, epistemic, noise = _apart(means, draws)
    aleatoric = noise + (measured["variance"].mean(axis=0) if "variance" in measured else 0)
    found = {"mean": mean, "aleatoric_sd": np.sqrt(aleatoric), "epistemic_sd": np.sqrt(epistemic)}
    found["sd"] = np.sqrt(aleatoric + epistemic)
    if samples is not None:
        found["lower"], found["upper"] = _interval(samples)
    elif is_binary:
        found |= _of_classes(np.stack([1 - means, means], axis=1), draws, first=0)
    else:
        found |= _of_classes(measured["probabilities"], draws, first=1)
    if "log_density" in measured:
        found["log_density"] = _log_mean_exp(collapsed(measured["log_density"], keep=2))
    return found


def collapsed(log_density: Array, keep: int) -> Array:
    """Without the trailing axes of vector outcomes, whose density is at their first element."""
    while log_density.ndim > keep and log_density.shape[-1] > 1 and np.isnan(log_density[:1, ..., 1:]).all():
        log_density = log_density[..., 0]
    return log_density


def _apart(values: Array, draws: int) -> tuple[Array, Array, Array | float]:
    """The mean, the variance between the draws, and that within each."""
    repeats = len(values) // draws
    grouped = values.reshape(draws, repeats, *values.shape[1:])
    own = grouped.mean(axis=1) if repeats > 1 else values
    mean = own.mean(axis=0)
    deviations = own - mean
    between = np.einsum("i...,i...->...", deviations, deviations) / draws
    between = np.where(np.isinf(mean), np.inf, between)
    if repeats == 1:
        return mean, between, 0.0
    within = grouped.var(axis=1, ddof=1).mean(axis=0)
    return mean, np.maximum(between - within / repeats, 0), within


def _interval(samples: Array) -> tuple[Array, Array]:
    ordered = np.ascontiguousarray(np.moveaxis(samples, 0, -1))
    ends = []
    for level in _ENDS:  # One place at a time is several times as fast as both.
        ordered.partition(place := int(level * len(samples)))
        ends.append(ordered[..., place].copy())
    return ends[0], ends[1]


def _of_classes(probabilities: Array, draws: int, first: int) -> dict[str, Array]:
    """The classes are the second axis, and are numbered from `first`."""
    own = probabilities.reshape(draws, -1, *probabilities.shape[1:]).mean(axis=1)
    mean, expected = own.mean(axis=0), _entropy(np.moveaxis(own, 1, 0)).mean(axis=0)
    below = np.cumsum(mean, axis=0)
    lower, upper = (np.where(np.isnan(below[0]), np.nan, first + (below < end).sum(axis=0)) for end in _ENDS)
    return {
        "lower": lower,
        "upper": upper,
        "probabilities": np.moveaxis(mean, 0, -1),
        "expected_entropy": expected,
        "mutual_information": np.maximum(_entropy(mean) - expected, 0),
    }


def _entropy(probabilities: Array) -> Array:
    return np.asarray(-(probabilities * np.log(np.maximum(probabilities, 1e-300))).sum(axis=0))


def _log_mean_exp(values: Array) -> Array:
    top = np.nan_to_num(values.max(axis=0), neginf=0)
    return np.asarray(top + np.log(np.exp(values - top).mean(axis=0)))
