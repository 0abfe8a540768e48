"""One small plot, and its two homes: a figure with others, or a page as SVG."""

import math
import re
import warnings
from collections.abc import Callable, Sequence
from io import StringIO
from pathlib import Path
from typing import Literal, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bmod.plugins import OptionError
from bmod.results.storage import check_writable, replacing

INK, MUTED, RULE = "#1b2430", "#5f6b7a", "#d5dae1"
BLUE, PALE_BLUE, GREY, RED, AMBER = "#1f62a8", "#bcd5ee", "#98a2af", "#cf3322", "#d9860b"
FONT_SIZE = 8.5
ROW = 960  # The width of a row of panels. Sizes are in CSS pixels.

_PIXELS_PER_INCH = 96
_LONGEST_LABEL = 28


class Panel(NamedTuple):
    title: str
    draw: Callable[[Axes], None]
    note: str = ""
    across: int = 3  # How many such panels make a row.
    height: int = 150


def svg_of(panel: Panel) -> str:
    """Its text stays text, so the browser finds the letters of any script."""
    figure = Figure(_inches(ROW / panel.across, panel.height))
    _draw(panel, figure.add_subplot())
    stream = StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bmod"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.tight_layout(pad=0.4)
        figure.set_layout_engine(None)  # Or saving draws everything twice.
        figure.savefig(stream, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    text = stream.getvalue()
    return re.sub(r'(?<=<g) id="[^"]*"', "", text[text.index("<svg") :])  # Every plot has the same ids.


class _Shown(Figure):
    def _repr_html_(self) -> None:
        """Jupyter shows a cell's value, and then every open figure, so this one would be there twice."""
        from matplotlib import pyplot

        if "inline" in matplotlib.get_backend():
            pyplot.close(self)


def figure_of(panels: Sequence[Panel]) -> Figure:
    """Known to pyplot, so that `pyplot.show()` shows it."""
    from matplotlib import pyplot

    return _filled(pyplot.figure(FigureClass=_Shown), panels)


def check_figure_path(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise OptionError(f"cannot save a plot as {path}", hint="end the name in .png, .svg or .pdf")
    check_writable(path, "the plot")


def save_figure(panels: Sequence[Panel], path: Path) -> Path:
    check_figure_path(path)
    with replacing(path, "the plot") as unfinished:
        _filled(Figure(), panels).savefig(unfinished, format=path.suffix[1:], dpi=1.5 * _PIXELS_PER_INCH)
    return path


def _filled(figure: Figure, panels: Sequence[Panel]) -> Figure:
    across = min(panel.across for panel in panels)
    rows, columns = math.ceil(len(panels) / across), min(across, len(panels))
    heights = [40 + max(each.height for each in panels[row * across :][:across]) for row in range(rows)]
    figure.set_size_inches(_inches(ROW / across * columns, sum(heights)))
    figure.set_layout_engine("constrained")
    grid = figure.add_gridspec(rows, columns, height_ratios=heights)
    for place, panel in enumerate(panels):
        axes = figure.add_subplot(grid[place])
        _draw(panel, axes)
        title = "\n".join([shortened(panel.title, 40), panel.note]).strip()
        axes.set_title(title, loc="left", size=FONT_SIZE, color=INK, parse_math=False)
    return figure


def label_ticks(axes: Axes, side: Literal["x", "y"], places: Sequence[float], labels: Sequence[str]) -> None:
    getattr(axes, f"{side}axis").set_ticks(places, [*map(shortened, labels)], parse_math=False)
    axes.tick_params(side, length=0, labelcolor=INK)


def name_axes(axes: Axes, x: str = "", y: str = "") -> None:
    for name, text in ((axes.set_xlabel, x), (axes.set_ylabel, y)):
        name(shortened(text, 40), size=FONT_SIZE, color=MUTED, parse_math=False)


def without_scale(axes: Axes) -> None:
    """For heights whose values mean nothing to a reader, as those of a density."""
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)


def shortened(text: str, most: int = _LONGEST_LABEL) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 9]}…{text[-8:]}"


def _inches(width: float, height: float) -> tuple[float, float]:
    return width / _PIXELS_PER_INCH, height / _PIXELS_PER_INCH


def _draw(panel: Panel, axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(RULE)
    axes.tick_params(which="both", color=RULE, labelcolor=MUTED, labelsize=FONT_SIZE, length=3)
    axes.ticklabel_format(scilimits=(-4, 6))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.get_offset_text().set(size=FONT_SIZE, color=MUTED)
    panel.draw(axes)
