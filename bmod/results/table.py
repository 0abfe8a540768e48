"""A summary as aligned text, with no more digits than the posterior's spread can support."""

import math
import unicodedata
from collections.abc import Mapping

from bmod.plugins.diagnostics import HDI_PROBABILITY

_HDI = f"{HDI_PROBABILITY:.0%}"
_HEADER = ["", "mean", "sd", f"{_HDI} low", f"{_HDI} high", "MCSE", "bulk ESS", "tail ESS", "R-hat"]


def format_table(rows: Mapping[str, Mapping[str, float]], markov: bool = True) -> str:
    return aligned(cells_of(rows, markov))


def cells_of(rows: Mapping[str, Mapping[str, float]], markov: bool = True) -> list[list[str]]:
    """The header, and then the text of each row."""
    lines = [_HEADER, *([name, *_cells(**figures)] for name, figures in rows.items())]
    return lines if markov else [line[: _HEADER.index("MCSE")] for line in lines]


def aligned(lines: list[list[str]]) -> str:
    """The first column to the left, and the others to the right."""
    first, *widths = (max(map(_width, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([name + " " * (first - _width(name)), *map(str.rjust, cells, widths, strict=True)]).rstrip()
        for name, *cells in lines
    )


def _width(text: str) -> int:
    """On a terminal, where a Chinese or Japanese letter takes two places."""
    return len(text) + (0 if text.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in text))


def _cells(
    mean: float,
    sd: float,
    hdi_low: float,
    hdi_high: float,
    mcse_mean: float,
    ess_bulk: float,
    ess_tail: float,
    r_hat: float,
) -> list[str]:
    spread = min(sd, hdi_high - hdi_low) or sd  # A heavy tail inflates the sd, but not the interval.
    spread /= 3  # Rows whose sd is about 1, as so many are, then all get the same digits.
    return [
        *(_rounded(value, spread) for value in (mean, sd, hdi_low, hdi_high)),
        "-" if math.isnan(mcse_mean) else _rounded(mcse_mean, mcse_mean),
        *("-" if math.isnan(ess) else f"{ess:.0f}" for ess in (ess_bulk, ess_tail)),
        "-" if math.isnan(r_hat) else f"{r_hat:.3f}" if r_hat < 10 else f"{r_hat:.3g}",
    ]


def _rounded(value: float, spread: float) -> str:
    """`value`, down to the second digit of `spread`."""
    if not (math.isfinite(value) and 0 < spread < math.inf):
        return f"{value:.6g}"
    decimals = 1 - math.floor(math.log10(spread))
    if -5 <= decimals <= 6 and abs(value) < 1e12:
        return f"{value:z.{max(0, decimals)}f}"
    digits = decimals + math.floor(math.log10(max(abs(value), spread)))
    return f"{value:.{min(digits, 15)}e}"
