"""The result of a run."""

from __future__ import annotations  # `inspect.signature` would evaluate names that only mypy imports.

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from bmod.elements import Axes, wholes
from bmod.grammar.errors import BmodError, did_you_mean
from bmod.grammar.leaves import variable_of
from bmod.grammar.source import Source
from bmod.plugins import Doubt

from . import storage
from .endings import require_ending
from .records import Run, Variable
from .summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bmod.data import Data
    from bmod.prediction import Fitted, Predictions, Simulation
    from bmod.sampling import Executor

Arrays = Mapping[str, NDArray[Any]]


class UnknownVariableError(BmodError, KeyError):
    pass


class Fit(Mapping[str, NDArray[Any]]):
    """Draws by the name of their variable, each of the shape (chain, draw, *shape)."""

    path: Path | None = None  # Where it was saved, or read from.
    checkpoint: bytes | None = None  # What it takes to go on sampling.

    def __init__(
        self,
        run: Run,
        variables: Mapping[str, Variable],
        stats: Arrays,
        data: Arrays,
        extras: Arrays,
        doubts: tuple[Doubt, ...] = (),
        threads: int | None = None,
        data_axes: Mapping[str, Axes] | None = None,
        labels: Mapping[str, tuple[str, ...]] | None = None,
    ) -> None:
        """`labels` says what 1, 2, ... stand for in each variable of `data` that was made from labels."""
        self.run, self.doubts = run, doubts
        self.stats, self.data, self.extras = dict(stats), dict(data), dict(extras)
        self.blocks = {name: variable.block for name, variable in variables.items()}
        self.axes = {name: variable.axes for name, variable in variables.items() if any(variable.axes)}
        self.data_axes = {
            name: axes for name, axes in (data_axes or {}).items() if name in data and any(axes)
        }
        self.labels = dict(labels or {})
        self._variables, self._summary = variables, Summary(variables, threads, run.markov, run.weights)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._variables:
            if leaves := {leaf: self[leaf] for leaf in self._variables if variable_of(leaf) == name}:
                return wholes(leaves, leading=2)[name]  # A tuple or complex variable.
            hint = did_you_mean(str(name), self) or f"it has {', '.join(self)}"
            if name in self.run.dropped:
                hint = "the run did not keep it"
            elif re.search(rf"(?m)^{re.escape(str(name))} *=", self.run.source):
                hint = f"to save a quantity that the model uses for each row, write '{name}[row] = ...'"
            raise UnknownVariableError(f"the fit has no variable {name!r}", hint=hint)
        return self._variables[name].draws

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def __repr__(self) -> str:
        return f"{self.run}\n\n{self._summary}\n\n{self.verdict()}"

    def _repr_html_(self) -> str:
        from bmod.sharing.markup import fit_html

        return fit_html(self)

    @property
    def warnings(self) -> list[str]:
        """Every doubt about the fit, the severe ones first."""
        return [doubt.message for doubt in sorted(self.doubts, key=lambda doubt: not doubt.severe)]

    @property
    def trustworthy(self) -> bool:
        return not any(doubt.severe for doubt in self.doubts)

    @property
    def gradient_evaluations(self) -> int:
        """All of them: initialisation, warm-up and sampling."""
        return self.run.gradient_evaluations

    def summary(self) -> Summary:
        return self._summary

    def verdict(self) -> str:
        """Whether to trust the fit, and each doubt, in plain words."""
        remarks = [*self.run.findings, *self.run.notes]
        findings = ["", *remarks] * bool(remarks)
        if not self.doubts:
            return "\n".join(["Trust this fit: it passed every check.", *findings])
        opening = "This fit is usable, with care:" if self.trustworthy else "Do not trust this fit:"
        points = (
            textwrap.fill(
                message,
                80,
                initial_indent="- ",
                subsequent_indent="  ",
                break_long_words=False,
                break_on_hyphens=False,
            )
            for message in self.warnings
        )
        return "\n".join([opening, *points, *findings])

    def predict(
        self,
        data: Data = None,
        *,
        review_above: float | None = None,
        draws: int | None = None,
        seed: int | None = None,
        threads: int | None = None,
        executor: Executor | None = None,
    ) -> Predictions:
        """Each outcome for the new rows in `data`, or without any for the rows of the fit.

        A row needs review if its epistemic part is above `review_above`, which by default comes from the
        rows of the fit. `draws` thins the fit's draws to about that many.
        """
        stretch = float(self.extras.get("interval_scale", 1))
        return self._fitted.predict(data, review_above, draws, seed, stretch, executor, threads)

    @property
    def outcomes(self) -> tuple[str, ...]:
        return self._fitted.outcomes

    def observed(self, rows: slice = slice(None), *, outcome: str | None = None) -> dict[str, NDArray[Any]]:
        """Each outcome's values, or one's. Here and below, a row that was not observed is NaN."""
        return {name: each[0, 0] for name, each in self._fitted.measure("observed", outcome, rows, 1).items()}

    def levels(self, outcome: str) -> tuple[str, ...]:
        """For an outcome that is text, what its numbers stand for, from the lowest."""
        return self._fitted.labels(outcome)

    def log_likelihood(
        self, rows: slice = slice(None), draws: int | None = None, *, outcome: str | None = None
    ) -> dict[str, NDArray[Any]]:
        """The log density of each row of each outcome, as (chain, draw, row)."""
        return self._fitted.measure("log_density", outcome, rows, draws)

    def log_likelihood_in_parts(self, outcome: str) -> tuple[tuple[int, ...], Iterator[NDArray[Any]]]:
        """For data of any size: the shape of an outcome's rows, and some at a time as (draw, row)."""
        return self._fitted.log_densities(outcome)

    def posterior_predictive(
        self,
        rows: slice = slice(None),
        draws: int | None = None,
        seed: int | None = None,
        *,
        outcome: str | None = None,
    ) -> dict[str, NDArray[Any]]:
        """Each outcome drawn again for the rows of the fit, as (chain, draw, row)."""
        return self._fitted.measure("draw", outcome, rows, draws, seed)

    def prior(self, draws: int = 1000, seed: int | None = None, *, outcomes: bool = True) -> Simulation:
        """What `simulate` of the fit's model gives. Without `outcomes`, it may save the time for those."""
        from bmod.prediction import simulate

        return simulate(self._fitted.model, draws, seed, outcomes)

    @cached_property
    def _fitted(self) -> Fitted:
        from bmod.prediction import Fitted, KeptModel  # Deferred with the compiler.

        run = self.run
        if run.by is not None:
            raise BmodError(f"this fit is of one model for each {run.by}", hint="fit one group by itself")
        source = Source(run.model, run.source, dict(run.includes))
        model = KeptModel(source, self.data, self.axes | self.data_axes, self.labels, run.data_seed)
        return Fitted(model, self, (run.chains, run.draws), run.seed)

    def save(self, path: str | PathLike[str] | None = None) -> Path:
        """Write the fit to `path`, or else to a new `fits/MODEL-N.nc`, and return where it is."""
        from .netcdf import save  # Deferred, like every use of HDF5: a run need not be saved.

        require_ending(path, ".nc", "a fit")
        self.path = save(self, path)
        return self.path

    def export(self, path: str | PathLike[str], format: str | None = None) -> list[Path]:
        """Write the draws for other programs, and return the files that hold them.

        "csv" and "parquet" are one tidy table, and follow from the ending of `path`.
        "stan" is a folder with a Stan CSV file for each chain.
        """
        from .export import export  # Deferred with polars.

        return export(self, path, format)

    def plot(self, kind: str | None = None, variables: str | Iterable[str] | None = None) -> Figure:
        """One kind of plot from the report, as a matplotlib figure.

        The kinds are "densities", "intervals", "predictive", "chains", "pairs", "elbo" and "uncertainty".
        The default is the first, or for a neural fit the last. Without `variables`, it has the report's.
        """
        from bmod.sharing.plots import plot

        return plot(self, kind, variables)

    def report(self, path: str | PathLike[str], title: str | None = None) -> Path:
        """Write one HTML page about the fit, which needs no other file and no network."""
        from bmod.sharing.report import page

        require_ending(path, ".html", "a report")
        with storage.replacing(path, "the report") as unfinished:
            unfinished.write_text(page(self, title), "utf-8", "backslashreplace")
        return Path(path)

    def to_arviz(self, groups: str | Iterable[str] | None = None, seed: int = 0) -> Any:
        """The fit as `InferenceData`, or from ArviZ 1 on as a `DataTree`.

        `groups` are added to those of the fit file: "log_likelihood", "posterior_predictive" and "prior".
        By default they are the first two, or a warning says why not.
        """
        from bmod.sharing.inference_data import to_arviz

        return to_arviz(self, groups, seed)


def open_fit(path: str | PathLike[str]) -> Fit:
    """Read a saved fit. Nothing in the file is run."""
    from .netcdf import read

    return read(Path(path))
