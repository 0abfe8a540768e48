"""The figures of every element of a fit. Each variable's are worked out once, when first needed."""

from __future__ import annotations  # `inspect.signature` would evaluate names that only mypy imports.

import math
import shutil
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bmod.elements import element_name
from bmod.plugins.diagnostics import Diagnostics, diagnose
from bmod.sampling.workers import usable_cores

from .records import Variable
from .table import format_table

if TYPE_CHECKING:
    import pandas
    import polars

GOOD_R_HAT, GOOD_ESS = 1.01, 400

_LARGEST_JUDGED = 100  # Judging every log_lik[n] would often take longer than the sampling.
_ELEMENTS_PER_TASK = 128
_ROUNDING_ERROR = 1e-14
_LINES_AROUND_TABLE = 10


class Row(NamedTuple):
    name: str
    figures: dict[str, float]  # Under the field names of `Diagnostics`.

    @property
    def r_hat(self) -> float:
        return self.figures["r_hat"]

    @property
    def ess(self) -> float:
        return min(self.figures["ess_bulk"], self.figures["ess_tail"])

    @property
    def badness(self) -> float:
        """Above 1 where R-hat or ESS is not good; 0 where they do not exist."""
        return max(0, (self.r_hat - 1) / (GOOD_R_HAT - 1), GOOD_ESS / self.ess)


class Summary(Mapping[str, dict[str, float]]):
    """`summary["theta[1]"]["mean"]`. It prints as a table that fits the screen."""

    def __init__(
        self,
        variables: Mapping[str, Variable],
        threads: int | None = None,
        markov: bool = True,
        weights: Collection[str] = (),
    ) -> None:
        """Without `markov`, the figures that judge chains are NaN, and the table leaves them out.

        The `weights` of a network mean nothing one by one, so they are neither printed nor judged.
        """
        self._shown = [name for name in variables if name not in weights]
        self._variables, self._threads, self.markov = variables, threads, markov
        self._rows: dict[str, list[Row]] = {}
        self._total, self._total_shown = (sum(map(self._size, each)) for each in (variables, self._shown))

    def __getitem__(self, element: str) -> dict[str, float]:
        variable, position = self._places[element]
        return self.rows_of(variable)[position].figures

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return self._total

    def __repr__(self) -> str:
        return self.table(max(20, shutil.get_terminal_size().lines - _LINES_AROUND_TABLE))

    def judged(self) -> list[Row]:
        """The rows that the verdict rests on: all parameters, and other variables unless they are large."""
        return [row for name in self._shown if self._is_judged(name) for row in self.rows_of(name)]

    def table(self, limit: int | None = None) -> str:
        """The summary as text, cut to `limit` rows."""
        rows = self.excerpt(len(self) if limit is None else limit)
        table = [format_table(dict(rows), self.markov)] * bool(rows)
        return "\n".join([*table, *(f"({remark})" for remark in self.omissions(rows))])

    def omissions(self, excerpt: list[Row]) -> list[str]:
        """What an excerpt leaves out, in words."""
        total = self._total_shown
        cut = [f"{len(excerpt)} of {total:,} rows, the worst among them"] * (len(excerpt) < total)
        return cut + [f"{len(self) - total:,} network weights are not shown"] * (total < len(self))

    def excerpt(self, limit: int) -> list[Row]:
        """At most `limit` rows, in order: the worst, and the first of each variable."""
        if self._total_shown <= limit:
            return [row for name in self._shown for row in self.rows_of(name)]
        groups = [
            self.rows_of(name) if self._is_judged(name) else self._summarise(name, 0, limit)
            for name in self._shown
        ]
        rows = [row for group in groups for row in group]
        worst = sorted(rows, key=lambda row: -row.badness)[: max(1, limit // 2)]
        leading = [row for rank in zip_longest(*(group[:limit] for group in groups)) for row in rank if row]
        wanted = [*worst[:1], *(row for row in worst if row.badness > 1), *leading]
        kept = set(list(dict.fromkeys(row.name for row in wanted))[:limit])
        return [row for row in rows if row.name in kept]

    def to_pandas(self) -> pandas.DataFrame:
        """Every row, indexed by the element's name."""
        import pandas

        return pandas.DataFrame(self._columns()).set_index("name")

    def to_polars(self) -> polars.DataFrame:
        """Every row, with the element's name in the column `name`."""
        import polars

        return polars.DataFrame(self._columns())

    def _columns(self) -> dict[str, list[Any]]:
        rows = [row for name in self._variables for row in self.rows_of(name)]
        figures = {field: [row.figures[field] for row in rows] for field in Diagnostics._fields}
        return {"name": [row.name for row in rows], **figures}

    def _repr_html_(self) -> str:
        from bmod.sharing.markup import summary_html

        return summary_html(self)

    @cached_property
    def _places(self) -> dict[str, tuple[str, int]]:
        return {
            element_name(name, variable.draws.shape[2:], position, variable.axes): (name, position)
            for name, variable in self._variables.items()
            for position in range(self._size(name))
        }

    def _size(self, name: str) -> int:
        return math.prod(self._variables[name].draws.shape[2:])

    def _is_judged(self, name: str) -> bool:
        return self._variables[name].block == "parameters" or self._size(name) <= _LARGEST_JUDGED

    def rows_of(self, name: str) -> list[Row]:
        if name not in self._rows:
            starts = range(0, self._size(name), _ELEMENTS_PER_TASK)
            with ThreadPoolExecutor(self._threads or usable_cores()) as pool:
                each = pool.map if len(starts) > 1 else map
                parts = each(lambda start: self._summarise(name, start, start + _ELEMENTS_PER_TASK), starts)
                self._rows[name] = [row for part in parts for row in part]
        return self._rows[name]

    def _summarise(self, name: str, start: int, stop: int) -> list[Row]:
        draws, axes = self._variables[name].draws, self._variables[name].axes
        figures = _figures(draws.reshape(*draws.shape[:2], -1)[..., start:stop], self.markov)
        return [
            Row(
                element_name(name, draws.shape[2:], position, axes),
                dict(zip(Diagnostics._fields, row, strict=True)),
            )
            for position, row in enumerate(np.transpose(figures).tolist(), start)
        ]


def _figures(draws: NDArray[Any], markov: bool) -> Diagnostics:
    figures = diagnose(draws)
    # The diagonal of a correlation matrix varies only in its last bit, which says nothing about the chains.
    constant = figures.sd <= _ROUNDING_ERROR * np.abs(figures.mean)
    for figure in (figures.mcse_mean, figures.ess_bulk, figures.ess_tail, figures.r_hat):
        figure[constant | (not markov)] = np.nan
    figures.sd[constant] = 0
    return figures
