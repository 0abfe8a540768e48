"""Whether the model could have made its data."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bmod.plugins import Array
from bmod.plugins.diagnostics import HDI_PROBABILITY

from .curves import TAILS, density, drawable, evenly, few_integers, window
from .panels import BLUE, INK, PALE_BLUE, RED, Panel, label_ticks, name_axes, without_scale
from .subject import Subject, affordable

HEIGHT, MOST_OUTCOMES = 215, 4

_MOST_REPLICATES, _MOST_REPEATED, _MOST_CURVES = 1000, 300, 25
_MOST_CHECKED, _MOST_ROWS, _MOST_LABELS = 30_000, 120, 20
_LEVELS = np.linspace(0, 1, 21)
_BINS, _LEAST_FOR_DENSITY = 10, 60


def checks(subject: Subject) -> list[Panel]:
    fit, panels = subject.fit, []
    sizes = ((name, fit.observed(outcome=name)[name].size) for name in fit.outcomes)
    for name, size in islice((each for each in sizes if each[1]), MOST_OUTCOMES):
        rows = slice(None, None, math.ceil(size / _MOST_CHECKED))
        values = fit.observed(rows, outcome=name)[name].ravel()
        count = affordable(values.size, _MOST_REPLICATES)
        repeats = max(1, min(count, _MOST_REPEATED) // (fit.run.chains * fit.run.draws))  # For an ensemble.
        drawn = (fit.posterior_predictive(rows, count, seed, outcome=name)[name] for seed in range(repeats))
        copies = np.vstack([each.reshape(-1, values.size) for each in drawn])
        usable = np.isfinite(values) & np.isfinite(copies).all(axis=0)
        if usable.any():
            panels += _of_outcome(name, values[usable], copies[:, usable], fit.levels(name))
    return panels


def _of_outcome(name: str, values: Array, copies: Array, labels: Sequence[str]) -> list[Panel]:
    draw: Callable[[Array, Array, Axes], None]
    draw = _draw_densities if len(values) >= _LEAST_FOR_DENSITY else _draw_cumulative
    if labels or (few_integers(values) and few_integers(copies[0]) and len(values) > 3 * np.ptp(values)):
        draw = partial(_draw_shares, labels)
    whole = Panel(name, partial(draw, values, copies), "observed and simulated", height=HEIGHT)
    if np.isin(values, (0, 1)).all() and np.isin(copies, (0, 1)).all():
        return [whole, _of_classes(name, values, copies, [1])]
    if labels:  # The numbers of the levels need not have an order.
        return [whole, _of_classes(name, values, copies, range(1, min(len(labels), _MOST_LABELS) + 1))]
    # Where each value lies among its copies. Ties are spread evenly, so that counts are uniform too.
    ties = np.random.default_rng(0).random(len(values)) * ((copies == values).sum(axis=0) + 1)
    offsets = np.abs(((copies < values).sum(axis=0) + ties) / (len(copies) + 1) - 0.5)
    curve = np.array([(level, np.mean(offsets <= level / 2)) for level in _LEVELS])
    covered = f"{np.mean(offsets <= HDI_PROBABILITY / 2):.0%} within their {HDI_PROBABILITY:.0%} interval"
    return [
        whole,
        Panel(name, partial(_draw_rows, values, copies), "row by row", height=HEIGHT),
        calibration(name, curve, "probability of the interval", covered, len(values)),
    ]


def _of_classes(name: str, values: Array, copies: Array, classes: Sequence[int]) -> Panel:
    chances = np.ravel([(copies == each).mean(axis=0) for each in classes])
    came_true = np.ravel([values == each for each in classes])
    groups = np.array_split(np.argsort(chances), min(_BINS, max(1, len(chances) // 10)))
    curve = np.array([(chances[group].mean(), came_true[group].mean()) for group in groups])
    return calibration(name, curve, "predicted probability", "rows in groups", len(groups[-1]))


def _draw_densities(values: Array, copies: Array, axes: Axes) -> None:
    shown = copies[evenly(len(copies), _MOST_CURVES)]
    low, high = _common_window(values, shown)
    for copy in shown:
        axes.plot(*density(drawable(copy), low, high), color=BLUE, alpha=0.22, linewidth=0.8)
    axes.plot(*density(values, low, high), color=INK, linewidth=1.8)
    axes.set(xlim=(low, high), ylim=(0, None))
    without_scale(axes)


def _draw_cumulative(values: Array, copies: Array, axes: Axes) -> None:
    shown = copies[evenly(len(copies), _MOST_CURVES)]
    for copy in shown:
        axes.ecdf(copy, color=BLUE, alpha=0.22, linewidth=0.8)
    axes.ecdf(values, color=INK, linewidth=1.8)
    axes.set_xlim(*_common_window(values, shown))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    name_axes(axes, y="share at or below")


def _common_window(values: Array, copies: Array) -> tuple[float, float]:
    """Wild copies widen it only so far."""
    (low, high), (least, most) = window(values, 0.15), window(copies, 0.05)
    return max(min(low, least), 2 * low - high), min(max(high, most), 2 * high - low)


def _draw_shares(labels: Sequence[str], values: Array, copies: Array, axes: Axes) -> None:
    least, most = np.clip(np.quantile(copies, [0.005, 0.995]).round(), values.min() - 5, values.max() + 5)
    levels = np.arange(min(least, values.min()), max(most, values.max()) + 1)
    if labels:  # Two-valued outcomes count from 0, and others from 1.
        levels = np.arange(len(labels)) + min(1, levels[0])
    shares = np.array([(copies == level).mean(axis=1) for level in levels])
    low, high = np.quantile(shares, TAILS, axis=1)
    axes.bar(levels, high - low, 0.6, low, color=PALE_BLUE)
    axes.hlines(shares.mean(axis=1), levels - 0.3, levels + 0.3, BLUE, linewidth=1)
    axes.plot(levels, [np.mean(values == level) for level in levels], "o", color=INK, markersize=4)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    if 0 < len(labels) <= _MOST_LABELS:
        label_ticks(axes, "x", [*levels], labels)
        axes.tick_params("x", labelrotation=90 * (sum(map(len, labels)) > 30))


def _draw_rows(values: Array, copies: Array, axes: Axes) -> None:
    kept = np.argsort(copies.mean(axis=0))[evenly(len(values), _MOST_ROWS)]
    (low, high), seen = np.quantile(copies[:, kept], TAILS, axis=0), values[kept]
    places, outside = np.arange(len(kept)), (seen < low) | (seen > high)
    axes.vlines(places, low, high, PALE_BLUE, linewidth=min(6, 170 / len(kept)))
    for which, colour in ((~outside, INK), (outside, RED)):
        axes.plot(places[which], seen[which], "o", color=colour, markersize=3, markeredgewidth=0)
    axes.set_xticks([])
    name_axes(axes, "rows, in the order of their prediction")


def calibration(title: str, curve: Array, stated: str, note: str, rows: float = np.inf) -> Panel:
    """Each point of the `curve` is a share of that many `rows`. The band is what chance does to one."""

    def draw(axes: Axes) -> None:
        noise = NormalDist().inv_cdf(TAILS[1]) * np.sqrt(_LEVELS * (1 - _LEVELS) / rows)
        low, high = np.clip([_LEVELS - noise, _LEVELS + noise], 0, 1)
        axes.fill_between(_LEVELS, low, high, color=PALE_BLUE, alpha=0.6, linewidth=0)
        axes.plot([0, 1], [0, 1], color=BLUE, linewidth=1, linestyle="--")
        axes.plot(*curve.T, "o-", color=INK, linewidth=1.5, markersize=3)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1, 0))
        name_axes(axes, stated, "share that came true")

    return Panel(title, draw, note, height=HEIGHT)
