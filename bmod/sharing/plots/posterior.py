"""What was learned: intervals for the elements of a group, and densities against the prior."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from .curves import density, drawable, evenly, few_integers, spread, window
from .panels import BLUE, GREY, INK, PALE_BLUE, RULE, Panel, label_ticks, name_axes, without_scale
from .subject import Element, Subject

_MOST_GROUPS, _MOST_DENSITIES, _MOST_CHOSEN = 10, 9, 48
_MOST_NAMED, _EXTREMES, _MOST_IN_BAND = 40, 8, 400
_MOST_COLUMNS, _LEAST_FOR_DENSITY = 4, 50


def intervals(subject: Subject) -> list[Panel]:
    panels = [
        panel
        for name in subject.variables
        for title, group in _groups(subject, name).items()
        if len(group) > 1 or (group and subject.chosen)
        for panel in _of_group(subject, title, group)
    ]
    kept = panels[: _MOST_CHOSEN if subject.chosen else _MOST_GROUPS]
    if len(kept) == 1:
        return [kept[0]._replace(across=1)]
    return sorted(kept, key=lambda panel: -panel.height)  # Neighbours of one height leave no gaps.


def _groups(subject: Subject, name: str) -> dict[str, list[Element]]:
    """A short vector for each label, such as an intercept and a slope, has a scale for each column."""
    elements, shape = subject.elements[name], subject.variables[name].shape[2:]
    match subject.fit.axes.get(name, ()), shape:
        case (labelled, None) | (labelled,), (_, columns) if labelled and columns <= _MOST_COLUMNS:
            return {
                f"{name}[{labelled.name},{k + 1}]": [
                    each for each in elements if each.position % columns == k
                ]
                for k in range(columns)
            }
    return {name: elements}


def _of_group(subject: Subject, title: str, group: list[Element]) -> list[Panel]:
    is_labelled = group[0].variable in subject.fit.axes
    ranked = sorted(group, key=lambda each: -each.row.figures["mean"])
    if len(group) <= _MOST_NAMED:
        return [_forest(subject, title, group)]
    if not is_labelled:
        places = np.array([each.position + 1 for each in group])
        return [
            Panel(title, partial(_draw_band, group, places, "element"), f"{len(group):,} elements", 2, 220)
        ]
    draw = partial(_draw_band, ranked, np.arange(1, len(group) + 1), "rank of the mean")
    extremes = _forest(subject, title, [*ranked[:_EXTREMES], *ranked[-_EXTREMES:]])
    return [
        Panel(title, draw, f"all {len(group):,}, from the highest", 2, extremes.height),
        extremes._replace(note=f"the {_EXTREMES} highest and the {_EXTREMES} lowest"),
    ]


def _forest(subject: Subject, title: str, group: list[Element]) -> Panel:
    ending = title[title.rindex(",") :] if "," in title else "]"  # The column is in the title.

    def draw(axes: Axes) -> None:
        places, (mean, low, high) = range(len(group)), _figures(group)
        quartiles = np.quantile([subject.draws(each).ravel() for each in group], [0.25, 0.75], axis=1)
        if low.min() < 0 < high.max():
            axes.axvline(0, color=RULE, linewidth=1)
        axes.hlines(places, low, high, color=BLUE, linewidth=1.2)
        axes.hlines(places, *quartiles, color=BLUE, linewidth=4)
        axes.plot(mean, places, "o", color="white", markeredgecolor=INK, markersize=5.5)
        labels = [each.row.name.removeprefix(f"{each.variable}[").removesuffix(ending) for each in group]
        label_ticks(axes, "y", places, labels)
        axes.set_ylim(len(group) - 0.4, -0.6)
        axes.grid(axis="y", color=RULE, linewidth=0.5, linestyle=":")
        axes.spines["left"].set_visible(False)

    return Panel(title, draw, across=2, height=45 + 19 * len(group))


def _draw_band(group: list[Element], places: NDArray[Any], name: str, axes: Axes) -> None:
    kept = evenly(len(group), _MOST_IN_BAND)
    mean, low, high = _figures(group)
    # Of each stretch its whole extent, so that no outlier is lost.
    mean, low, high = mean[kept], np.minimum.reduceat(low, kept), np.maximum.reduceat(high, kept)
    axes.fill_between(places[kept], low, high, color=PALE_BLUE, linewidth=0, step="mid")
    axes.plot(places[kept], mean, color=BLUE, linewidth=1.2)
    axes.margins(x=0)
    name_axes(axes, name)


def _figures(group: list[Element]) -> NDArray[Any]:
    return np.array([[each.row.figures[key] for each in group] for key in ("mean", "hdi_low", "hdi_high")])


def densities(subject: Subject) -> list[Panel]:
    scalars = sum(len(group) == 1 for group in subject.elements.values())
    most = _MOST_CHOSEN if subject.chosen else min(max(_MOST_DENSITIES, scalars), 2 * _MOST_DENSITIES)
    panels = []
    for element in subject.leading(most):
        draws, prior = drawable(subject.draws(element)), np.empty(0)
        if element.variable in subject.prior:
            prior = drawable(element.of(subject.prior[element.variable], leading=1))
        if draws.size:
            smooth = _draw_density if draws.size >= _LEAST_FOR_DENSITY else _draw_each
            draw = partial(_draw_bars if few_integers(draws) else smooth, element, draws, prior)
            panels.append(Panel(element.row.name, draw, _narrowing(draws, prior), height=125))
    return panels


def _narrowing(draws: NDArray[Any], prior: NDArray[Any]) -> str:
    if not (prior.size and spread(draws) and spread(prior)):
        return ""
    ratio = spread(prior) / spread(draws)
    if ratio < 1.25:
        return "no narrower than its prior"
    return f"prior {float(f'{ratio:.2g}'):,g} times as wide"


def _draw_density(element: Element, draws: NDArray[Any], prior: NDArray[Any], axes: Axes) -> None:
    low, high = window(draws, 0.3 if prior.size else 0.05)
    x, height = density(prior, low, high)
    axes.fill_between(x, height, color=GREY, alpha=0.22, linewidth=0)
    axes.plot(x, height, color=GREY, linewidth=1.2, linestyle="--")
    x, height = density(draws, low, high)
    inside = (element.row.figures["hdi_low"] <= x) & (x <= element.row.figures["hdi_high"])
    axes.fill_between(x[inside], height[inside], color=BLUE, alpha=0.25, linewidth=0)
    axes.plot(x, height, color=BLUE, linewidth=1.5)
    axes.set(xlim=(low, high), ylim=(0, None))
    without_scale(axes)


def _draw_each(element: Element, draws: NDArray[Any], prior: NDArray[Any], axes: Axes) -> None:
    """Too few for a curve, as the members of an ensemble are."""
    axes.vlines(draws, 0, 1, BLUE, linewidth=1.2)
    axes.set(xlim=window(draws, 0.3), ylim=(0, 2))
    without_scale(axes)


def _draw_bars(_: Element, draws: NDArray[Any], prior: NDArray[Any], axes: Axes) -> None:
    values, counts = np.unique(draws, return_counts=True)
    axes.bar(values, counts / draws.size, 0.7, color=PALE_BLUE, edgecolor=BLUE)
    if prior.size:
        axes.hlines([np.mean(prior == each) for each in values], values - 0.45, values + 0.45, GREY, "dashed")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
