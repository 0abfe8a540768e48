"""The report: one page, with no script and nothing to fetch."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import matplotlib.style
import numpy as np
import pygments
from markupsafe import Markup
from pygments.formatters.html import HtmlFormatter
from pygments.lexer import inherit
from pygments.lexers.modeling import StanLexer
from pygments.token import Keyword, Name

from bmod.grammar.errors import BmodError
from bmod.plugins.diagnostics import HDI_PROBABILITY
from bmod.results import Fit
from bmod.results.summary import GOOD_ESS, GOOD_R_HAT

from .markup import Table, render, table_of
from .plots import KINDS
from .plots.panels import Panel, svg_of
from .plots.subject import Subject
from .plots.uncertainty import is_neural

_INTERVAL = f"{HDI_PROBABILITY:.0%}"
_WHOLE_SUMMARY, _CUT_SUMMARY = 30, 15
_TABLE_BYTES, _BYTES_PER_ROW = 2_500_000, 130  # For the full tables together; a row's, without its name.
_LONGEST_COLOURED = 50_000

_TEXTS = {
    "intervals": (
        "Groups",
        f"A dot is a mean. A thick line holds half of the posterior, and a thin line or a band {_INTERVAL}.",
    ),
    "densities": (
        "Posteriors",
        f"The posterior is blue, with its {_INTERVAL} interval shaded. The prior is dashed and grey: "
        "where it is flat, the data have decided.",
    ),
    "predictive": (
        "Predictive checks",
        "The data, in black, should look like the data that the fitted model simulates, in blue. "
        "These are the rows that it was fitted to, so a flexible model looks better here than it is.",
    ),
    "uncertainty": (
        "Uncertainty",
        "Aleatoric uncertainty is noise, which more rows would not remove; epistemic is what the model does "
        "not know. A calibration curve below its diagonal means that the model is too sure of itself.",
    ),
    "elbo": ("ELBO", "The evidence lower bound, which the optimiser raises. It should have levelled off."),
    "chains": (
        "Chains",
        "The parameters that mix worst. Their traces should overlap without drifting, "
        "and the ranks of each chain should be level with the dotted line.",
    ),
    "pairs": (
        "Divergences",
        "Divergent draws are red. Where they gather, the sampler could not follow the posterior.",
    ),
}


class _Lexer(StanLexer):  # type: ignore[misc]
    """Stan's, with the short form's `data` line and any function."""

    tokens = {  # noqa: RUF012
        "root": [(r"\b(data|if|for|while)\b", Keyword), (r"\b\w+(?=\()", Name.Builtin), inherit],
    }


class Section(NamedTuple):
    kind: str
    title: str
    lead: str
    panels: list[tuple[Panel, Markup]]
    obstacle: BmodError | None = None


class Tile(NamedTuple):
    name: str
    value: str
    doubtful: bool = False


def page(fit: Fit, title: str | None = None) -> str:
    run, summary = fit.run, fit.summary()
    rows = summary.excerpt(_WHOLE_SUMMARY if len(summary) <= _WHOLE_SUMMARY else _CUT_SUMMARY)
    tables, unlisted = _full_tables(fit, {row.name for row in rows})
    with matplotlib.style.context("default"):  # The same page, whatever the user's own style.
        sections = list(_sections(Subject(fit)))
    return render(
        "report.html",
        fit=fit,
        title=title or Path(run.model).name,
        subtitle=f"{str(run).removeprefix(f'{run.model}: ')}, on {run.created[:10]}",
        tiles=list(_tiles(fit)),
        source=_coloured(run.source),
        includes={path: _coloured(text) for path, text in run.includes.items()},
        interval=_INTERVAL,
        table=table_of(summary, rows),
        tables=tables,
        unlisted=unlisted,
        sections=sections,
        facts=_facts(fit),
    )


def _sections(subject: Subject) -> Iterator[Section]:
    for kind, panels_of in KINDS.items():
        if kind == "uncertainty" and not is_neural(subject.fit):
            continue
        title, lead = _TEXTS[kind]
        try:
            panels = [(panel, Markup(svg_of(panel))) for panel in panels_of(subject)]
        except BmodError as error:
            yield Section(kind, title, "Left out, for this reason:", [], error)
            continue
        if kind == "densities" and panels and subject.without_prior:
            lead = f"The {_INTERVAL} interval is shaded. The priors are left out, for the reason below."
            yield Section(kind, title, lead, panels, subject.without_prior)
        elif panels:
            yield Section(kind, title, lead, panels)


def _tiles(fit: Fit) -> Iterator[Tile]:
    parameters = sum(fit[name][0, 0].size for name, block in fit.blocks.items() if block == "parameters")
    yield Tile("Parameters", f"{parameters:,}")
    yield Tile("Draws", f"{fit.run.chains * fit.run.draws:,}")
    if rows := [row for row in fit.summary().judged() if np.isfinite(row.ess)]:
        r_hat, ess = max(row.r_hat for row in rows), min(row.ess for row in rows)
        yield Tile("Largest R-hat", f"{r_hat:.3f}", r_hat > GOOD_R_HAT)
        yield Tile("Smallest ESS", f"{ess:,.0f}", ess < GOOD_ESS)
    if "diverging" in fit.stats:
        count = int(np.count_nonzero(fit.stats["diverging"]))
        yield Tile("Divergences", f"{count:,}", count > 0)


def _full_tables(fit: Fit, shown: set[str]) -> tuple[dict[str, Table], list[str]]:
    """Of the variables that the summary cuts, as many as there is room for; and the names of the others."""
    summary, room = fit.summary(), _TABLE_BYTES
    tables, unlisted = {}, []
    for name, draws in fit.items():
        if name in fit.run.weights:
            continue
        if draws[0, 0].size * _BYTES_PER_ROW > room:  # Not worth working out.
            unlisted.append(name)
        elif not shown.issuperset(row.name for row in summary.rows_of(name)):
            rows = summary.rows_of(name)
            size = sum(_BYTES_PER_ROW + len(Markup.escape(row.name).encode()) for row in rows)
            if size > room:
                unlisted.append(name)
            else:
                tables[name], room = table_of(summary, rows), room - size
    return tables, unlisted


def _coloured(source: str) -> str:
    if len(source) > _LONGEST_COLOURED:
        return source
    lines = pygments.highlight(source, _Lexer(stripnl=False), HtmlFormatter(nowrap=True)).split("\n")[:-1]
    width = len(str(len(lines)))
    return Markup(
        "\n".join(f'<span class="linenos">{n:{width}}</span>{line}' for n, line in enumerate(lines, 1))
    )


def _facts(fit: Fit) -> dict[str, str]:
    run = fit.run
    return {
        "Backend": f"{run.backend}, on the {run.engine} engine",
        "Options": _listed(run.options),
        "Its own choices": _listed(run.choices),
        "Seed": str(run.seed),
        "Gradients": f"{run.gradient_evaluations:,}" * bool(run.gradient_evaluations),
        "Made": run.created,
        "Versions": _listed(run.versions),
    }


def _listed(values: Mapping[str, object]) -> str:
    return ", ".join(
        f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in values.items()
        if isinstance(value, str | int | float)
    )
