"""A fit in ArviZ's terms: the groups of its file, and those that follow from its model."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from io import BytesIO
from typing import Any

import arviz
import numpy as np
import xarray
from numpy.typing import NDArray

from bmod import BmodWarning
from bmod.grammar.errors import BmodError
from bmod.plugins.options import unknown
from bmod.results import Fit
from bmod.results.netcdf import encode

_USUAL = ("log_likelihood", "posterior_predictive")
_GROUPS = (*_USUAL, "prior")
_MOST_UNASKED = 10**8  # Values in a group.


def to_arviz(fit: Fit, groups: str | Iterable[str] | None, seed: int) -> Any:
    asked = [groups] if isinstance(groups, str) else list(_USUAL if groups is None else groups)
    for group in asked:
        if group not in _GROUPS:
            raise unknown(f"there is no group {group!r} to add", str(group), "groups", _GROUPS)
    with xarray.open_datatree(BytesIO(encode(fit)), engine="h5netcdf") as tree:
        tree.load()
    obstacles = defaultdict[str, list[str]](list)
    for group in asked if fit.data or groups else ():
        try:
            _add(group, tree, fit, seed, bounded=groups is None)
        except BmodError as error:
            if groups is not None:
                raise
            obstacles[str(error)].append(group)
    for obstacle, lacking in obstacles.items():
        warnings.warn(f"there is no group {' or '.join(lacking)}: {obstacle}", BmodWarning, stacklevel=3)
    return arviz.InferenceData.from_datatree(tree) if arviz.__version__.startswith("0.") else tree


def _add(group: str, tree: Any, fit: Fit, seed: int, bounded: bool) -> None:
    observed = fit.observed()
    count = fit.run.chains * fit.run.draws
    if bounded and (size := count * sum(map(np.size, observed.values()))) > _MOST_UNASKED:
        raise BmodError(f"it would take {8 * size / 1e9:.1f} GB", hint="to have it, name it in `groups`")
    tree["observed_data"] = _by_row(observed, observed, ())
    if group == "prior":
        prior = {name: draws[np.newaxis] for name, draws in fit.prior(draws=count, seed=seed).items()}
        posterior = tree["posterior"].to_dataset().drop_vars(["chain", "draw"])
        variables = {name: (posterior[name].dims, prior[name]) for name in posterior if name in prior}
        tree["prior"] = xarray.Dataset(variables, {**posterior.coords, "chain": [0], "draw": range(count)})
        group, arrays = "prior_predictive", {name: prior[name] for name in observed}
    else:
        arrays = fit.log_likelihood() if group == "log_likelihood" else fit.posterior_predictive(seed=seed)
    tree[group] = _by_row(arrays, observed, ("chain", "draw"))


def _by_row(
    arrays: Mapping[str, NDArray[Any]], observed: Mapping[str, NDArray[Any]], leading: tuple[str, ...]
) -> Any:
    """Without the rows that were not observed, whose NaN would spoil ArviZ's sums. Rows count from 1."""
    variables = {}
    for outcome, values in arrays.items():
        name = outcome.replace("/", " over ")  # To xarray, a slash is a path.
        own = [f"{name}_dim_{k}" for k in range(values.ndim - len(leading))]
        sizes = zip([*leading, *own], values.shape, strict=True)
        each = xarray.DataArray(values, [(axis, np.arange(size) + (axis in own)) for axis, size in sizes])
        missing = np.isnan(observed[outcome])
        if own and missing.any():
            each = each.isel({own[0]: ~missing.reshape(len(missing), -1).any(axis=1)})
        variables[name + "__" * (name in ("chain", "draw"))] = each
    return xarray.Dataset(variables)
