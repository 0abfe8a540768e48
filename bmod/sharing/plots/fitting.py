"""How the fit went: the chains, where they diverged, and the ELBO."""

from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator
from numpy.typing import NDArray

from bmod.results.summary import Row

from .curves import evenly
from .panels import AMBER, BLUE, GREY, INK, RED, Panel, label_ticks, name_axes
from .subject import Subject

_COLOURS = (BLUE, AMBER, "#2a9d78", "#9a5fb5", "#56b4e9", "#8c6d31")
_MOST_TRACES, _MOST_CHOSEN, _MOST_CHAINS = 4, 24, 12
_TRACE_POINTS, _SCATTER_POINTS, _DIVERGENT_POINTS = 2000, 700, 200
_RANK_BINS = 20
_MOST_PAIRED = 3


def chains(subject: Subject) -> list[Panel]:
    """A trace and a rank plot for each element. Unless they were chosen, for those that mix worst."""
    if not subject.fit.run.markov:
        return []
    elements = subject.of_parameters()[:_MOST_CHOSEN]
    if not subject.chosen:
        elements = sorted(subject.of_parameters(), key=lambda each: -each.row.badness)[:_MOST_TRACES]
    diverging = _diverging(subject)
    panels = []
    for element in elements:
        draws, name = subject.draws(element), element.row.name
        panels.append(Panel(name, partial(_draw_trace, draws, diverging), _mixing(element.row), 2, 130))
        panels.append(Panel(name, partial(_draw_ranks, draws), "ranks in each chain", 2, 130))
    return panels


def _mixing(row: Row) -> str:
    return f"R-hat {row.r_hat:.3f}, ESS {row.ess:,.0f}" if np.isfinite(row.ess) else ""


def _diverging(subject: Subject) -> NDArray[np.bool_]:
    run = subject.fit.run
    return subject.fit.stats.get("diverging", np.zeros((run.chains, run.draws))).astype(bool)


def _draw_trace(draws: NDArray[Any], diverging: NDArray[np.bool_], axes: Axes) -> None:
    shown = draws[:_MOST_CHAINS]
    kept = evenly(draws.shape[1], _TRACE_POINTS // len(shown))
    axes.set_prop_cycle(color=_COLOURS)
    axes.plot(kept + 1, shown[:, kept].T, linewidth=0.6, alpha=0.75)
    places = np.flatnonzero(diverging.any(axis=0))
    places = places[evenly(len(places), _DIVERGENT_POINTS)]
    axes.plot(places + 1, np.full(len(places), 0.03), "|", color=RED, transform=axes.get_xaxis_transform())
    axes.margins(x=0)


def _draw_ranks(draws: NDArray[Any], axes: Axes) -> None:
    # Ties are broken at random, or a stuck or discrete quantity would be ranked by its chain.
    order = np.lexsort((np.random.default_rng(0).random(draws.size), draws.ravel()))
    bins = (np.argsort(order) * _RANK_BINS // draws.size).reshape(draws.shape)[:_MOST_CHAINS]
    counts = np.array([np.bincount(each, minlength=_RANK_BINS) for each in bins])
    scale, floors = 0.85 / counts.max(), -np.arange(len(counts))
    for chain, floor in enumerate(floors):
        colour = _COLOURS[chain % len(_COLOURS)]
        edges = np.linspace(0, draws.size, _RANK_BINS + 1)
        axes.stairs(floor + counts[chain] * scale, edges, baseline=floor, fill=True, color=colour, alpha=0.55)
    axes.hlines(floors + counts.mean() * scale, 0, draws.size, INK, "dotted", linewidth=0.8)
    label_ticks(axes, "y", [*(floors + 0.4)], [f"chain {chain + 1}" for chain in range(len(counts))])
    axes.spines["left"].set_visible(False)
    axes.margins(x=0)


def pairs(subject: Subject) -> list[Panel]:
    """Unless they were chosen, of the parameters in which the divergent draws lie furthest out."""
    diverging, elements = _diverging(subject), subject.of_parameters()
    if not subject.chosen:
        if not diverging.any():
            return []
        means = {name: draws[diverging].mean(axis=0).ravel() for name, draws in subject.variables.items()}
        elements.sort(
            key=lambda each: (
                -abs(means[each.variable][each.position] - each.row.figures["mean"]) / each.row.figures["sd"]
            )
        )
    most = 2 * _MOST_PAIRED if subject.chosen else _MOST_PAIRED
    columns = {each.row.name: subject.draws(each) for each in elements[:most]}
    if len(columns) == 1 and "lp" in subject.fit.stats:
        columns["log density"] = subject.fit.stats["lp"]
    return [
        Panel(f"{y} and {x}", partial(_draw_pair, {x: columns[x], y: columns[y]}, diverging), height=260)
        for y, x in combinations(columns, 2)
    ]


def _draw_pair(columns: dict[str, NDArray[Any]], diverging: NDArray[np.bool_], axes: Axes) -> None:
    x, y = columns.values()
    for which, most, colour, alpha in (
        (~diverging, _SCATTER_POINTS, BLUE, 0.3),
        (diverging, _DIVERGENT_POINTS, RED, 0.85),
    ):
        kept = evenly(int(which.sum()), most)
        axes.plot(
            x[which][kept], y[which][kept], "o", color=colour, alpha=alpha, markersize=3, markeredgewidth=0
        )
    for values, set_scale, axis in ((x, axes.set_xscale, axes.xaxis), (y, axes.set_yscale, axes.yaxis)):
        if 0 < 20 * values.min() < values.max():  # The neck of a funnel shows only on a log scale.
            set_scale("log")
            axis.set_major_formatter("{x:g}")
            axis.set_minor_locator(NullLocator())
    name_axes(axes, *columns)


def elbo(subject: Subject) -> list[Panel]:
    if subject.fit.run.backend != "advi" or "elbo" not in subject.fit.extras:
        return []
    trace = subject.fit.extras["elbo"]
    return [
        Panel("ELBO", partial(_draw_elbo, trace, 0), "every step", 2, 190),
        Panel("ELBO", partial(_draw_elbo, trace, len(trace) // 2), "the second half", 2, 190),
    ]


def _draw_elbo(trace: NDArray[Any], first: int, axes: Axes) -> None:
    kept = first + evenly(len(trace) - first, _TRACE_POINTS)
    axes.plot(kept + 1, trace[kept], color=BLUE, linewidth=1)
    axes.axhline(np.median(trace[-max(1, len(trace) // 10) :]), color=GREY, linewidth=0.8, linestyle="--")
    low, high = axes.get_ylim()
    pad = max(0, 1 - (high - low)) / 2  # A change of far less than 1 means nothing, and should look so.
    axes.set_ylim(low - pad, high + pad)
    axes.ticklabel_format(useOffset=False)
    name_axes(axes, "step")
