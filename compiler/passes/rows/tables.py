"""The work on the data itself, which `prepare` hands to NumPy. A table has one row of memory per column."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.float64]
Numbers = NDArray[np.int64]


def is_worthwhile(new_rows: Any, old_rows: Any) -> Any:
    """Weights and looked-up indices cost something, so a third of the rows must go."""
    return 3 * new_rows <= 2 * old_rows


def merge(
    keys: Table, weights: Table, groups: Numbers, count: Numbers, merged_keys: Table, totals: Table
) -> None:
    """Number the distinct keys, and for each write the key and the sum of each weight.

    If too few rows repeat, or a weight is not finite, it writes only a count of 0.
    """
    digests = _digests(keys)
    distinct = 1 + np.count_nonzero(np.diff(np.sort(digests)))
    if not (is_worthwhile(distinct, len(digests)) and np.isfinite(weights.sum())):
        count[()] = 0
        return
    groups[:], firsts = _distinct(keys, digests)
    count[()] = found = len(firsts)
    merged_keys[:, :found] = keys[:, firsts]
    for weight, total in zip(weights, totals, strict=True):
        total[:found] = np.bincount(groups, weight, found)


def centre(
    columns: Table,
    weight: Table,
    groups: Numbers,
    group_count: Numbers,
    keys: Table,
    means: Table,
    count: Numbers,
    new_keys: Table,
    rest: Table,
) -> None:
    """Split a weighted sum of squares of `columns' p`, for any p, into that of the group means and the rest.

    The last of `means` is what rounding took from the one before it. The rest is pooled over rows with
    equal `keys`, as the triangular factor of their deviations: no more rows than there are columns.
    """
    (weight,), found, count[()] = weight, int(group_count), 0
    if not found:
        return
    totals = np.bincount(groups, weight, found)
    share = weight / np.where(totals, totals, 1)[groups]
    deviations = np.empty_like(columns)
    for column, mean, deviation in zip(columns, means, deviations, strict=False):
        # From a member of the group, so that a column which is constant in it has no deviation at all.
        mean[groups] = column
        member = mean[:found].copy()
        shift = np.bincount(groups, share * (column - member[groups]), found)
        mean[:found] = member + shift
        means[-1, :found] = shift - (mean[:found] - member)
        deviation[:] = ((column - member[groups]) - shift[groups]) * np.sqrt(weight)

    varying = np.flatnonzero(deviations.any(axis=0))
    pools, firsts = _distinct(keys[:, varying], _digests(keys[:, varying]))
    order, sizes = varying[np.argsort(pools, kind="stable")], np.bincount(pools)
    starts, done = np.cumsum(sizes) - sizes, 0
    for size in np.unique(sizes):  # Pools of one size are factored together.
        chosen = np.flatnonzero(sizes == size)
        blocks = deviations.T[order[starts[chosen, None] + np.arange(size)]]
        factors: Any = np.linalg.qr(blocks, mode="r")
        pool, row = np.nonzero(factors.any(axis=2))
        new_keys[:, done : done + len(row)] = keys[:, varying[firsts[chosen[pool]]]]
        rest[:, done : done + len(row)] = factors[pool, row].T
        done += len(row)
    count[()] = done


def _digests(keys: Table) -> NDArray[np.uint64]:
    digests = np.zeros(keys.shape[1], np.uint64)
    for column in keys.view(np.uint64):
        digests ^= column
        digests ^= digests >> np.uint64(32)
        digests *= np.uint64(0x9E3779B97F4A7C15)
    return digests


def _distinct(keys: Table, digest: NDArray[np.uint64]) -> tuple[Numbers, Numbers]:
    """Each row's number among the distinct ones, in order of appearance, and the first row of each."""
    bits, size = keys.view(np.uint64), keys.shape[1]
    # Equal rows are neighbours in this order. Should two digests collide, a group is merely split.
    order = np.argsort(digest, kind="stable")
    is_new = np.ones(size, bool)
    is_new[1:] = np.diff(digest[order]) != 0
    repeats = np.flatnonzero(~is_new)
    for column in bits:
        is_new[repeats] |= column[order[repeats]] != column[order[repeats - 1]]
    first_of_row = np.empty(size, np.int64)
    first_of_row[order] = order[is_new][np.cumsum(is_new) - 1]
    is_first = first_of_row == np.arange(size)
    return (np.cumsum(is_first) - 1)[first_of_row], np.flatnonzero(is_first)
