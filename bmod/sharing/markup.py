"""A fit as HTML, for the report and for notebooks. The templates escape every text."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import jinja2

from bmod.results import Fit, Summary
from bmod.results.summary import GOOD_ESS, GOOD_R_HAT, Row
from bmod.results.table import cells_of

_NOTEBOOK_ROWS = 30


class Table(NamedTuple):
    header: list[str]
    lines: list[tuple[list[str], set[str]]]  # The cells of each, and the columns in which it is doubtful.
    omissions: list[str]


def table_of(summary: Summary, rows: list[Row]) -> Table:
    header, *lines = cells_of(dict(rows), summary.markov)
    return Table(
        header,
        [(cells, {*_doubtful(row)}) for cells, row in zip(lines, rows, strict=True)],
        summary.omissions(rows),
    )


def _doubtful(row: Row) -> Iterable[str]:
    if row.r_hat > GOOD_R_HAT:
        yield "R-hat"
    yield from (f"{part} ESS" for part in ("bulk", "tail") if row.figures[f"ess_{part}"] < GOOD_ESS)


def fit_html(fit: Fit) -> str:
    return render(
        "notebook.html", fit=fit, table=table_of(fit.summary(), fit.summary().excerpt(_NOTEBOOK_ROWS))
    )


def summary_html(summary: Summary) -> str:
    return render("notebook.html", fit=None, table=table_of(summary, summary.excerpt(2 * _NOTEBOOK_ROWS)))


def render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("bmod.sharing", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
