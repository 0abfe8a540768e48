"""From the sums over the draws that a `Pooling` makes to the figures for each row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.plugins.diagnostics import HDI_PROBABILITY

Array = NDArray[Any]

_ENDS = (1 - HDI_PROBABILITY) / 2, (1 + HDI_PROBABILITY) / 2


@np.errstate(all="ignore")
def figures(sums: Mapping[str, Array], repeats: int, values: Sequence[float]) -> dict[str, Array]:
    """What varies among the repeats of one draw is noise. Any classes have the `values`."""
    draws = sums["seen"][0]
    offset, second = sums["first"] / draws, sums["second"] / draws
    within = (sums["squares"] / draws - second) * repeats / (repeats - 1) if repeats > 1 else 0.0
    between = np.where(np.isinf(offset), np.inf, np.maximum(second - offset**2 - within / repeats, 0))
    noise = within + sums.get("variance", 0.0) / draws
    found = {
        "mean": sums["centre"] + offset,
        "sd": np.sqrt(noise + between),
        "aleatoric_sd": np.sqrt(noise),
        "epistemic_sd": np.sqrt(between),
    }
    if "spread" in sums:
        for name, level in zip(("lower", "upper"), _ENDS, strict=True):
            spread = sums["spread"]
            spread.partition(place := int(level * spread.shape[-1]))  # Far faster than both places at once.
            found[name] = spread[..., place].copy()
    else:
        found |= _of_classes(
            sums["probabilities"] / draws,
            sums["entropy"] / draws,
            np.array(values[: len(sums["probabilities"])]),
        )
    if "density" in sums:
        log_density = sums["top"] + np.log(sums["density"] / (draws * repeats))
        found["log_density"] = collapsed(log_density, keep=1)
    return found


def collapsed(log_density: Array, keep: int) -> Array:
    """Without the trailing axes of vector outcomes, whose density is at their first element."""
    while log_density.ndim > keep and log_density.shape[-1] > 1 and np.isnan(log_density[..., 1:]).all():
        log_density = log_density[..., 0]
    return log_density


def _of_classes(probabilities: Array, expected_entropy: Array, values: Array) -> dict[str, Array]:
    """The classes are the first axis."""
    below, rising = np.cumsum(probabilities[np.argsort(values)], axis=0), np.sort(values)
    lower, upper = (np.where(np.isnan(below[0]), np.nan, rising[(below < end).sum(axis=0)]) for end in _ENDS)
    entropy = -(probabilities * np.log(np.maximum(probabilities, 1e-300))).sum(axis=0)
    return {
        "lower": lower,
        "upper": upper,
        "probabilities": np.moveaxis(probabilities, 0, -1),
        "expected_entropy": expected_entropy,
        "mutual_information": np.maximum(entropy - expected_entropy, 0),
    }
