"""Ranking fits by how well each would predict a row that it had not seen: PSIS-LOO."""

from __future__ import annotations  # `inspect.signature` would evaluate names that only mypy imports.

import math
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike, fspath
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bmod import BmodWarning
from bmod.grammar.errors import BmodError, DataError
from bmod.plugins import Array, OptionError
from bmod.results import Fit, open_fit
from bmod.results.table import aligned

from .loo import Loo, Mask, leave_one_out

if TYPE_CHECKING:
    import pandas

Given = Fit | str | PathLike[str]

_CLEAR_DIFFERENCE, _CLEAR_ERRORS = 4, 2  # A smaller difference in ELPD, or in standard errors, shows nothing.
_MOST_NAMED = 3
_HEADER = ["", "ELPD", "se", "difference", "se", "effective parameters", "high Pareto k"]


class Score(NamedTuple):
    elpd: float  # The expected log density of all rows, each predicted from the others. Higher is better.
    se: float
    difference: float  # From the best fit.
    difference_se: float
    effective_parameters: float
    high_pareto_k: int  # Rows whose estimate cannot be relied on.


class Comparison(Mapping[str, Score]):
    """The scores by the name of their fit, best first. `rows` has what they are sums of."""

    def __init__(self, rows: Mapping[str, Loo], doubts: list[str], is_partial: bool = False) -> None:
        """It `is_partial` if some fit observes further rows, as a series with a shorter lag does."""
        self._is_partial = is_partial
        self.rows = dict(sorted(rows.items(), key=lambda pair: -pair[1].elpd.sum()))
        self.warnings = doubts
        best = next(iter(self.rows.values())).elpd
        self._scores = {
            name: Score(
                *_total(loo.elpd),
                *_total(loo.elpd - best),
                float(loo.effective_parameters.sum()),
                len(loo.unreliable),
            )
            for name, loo in self.rows.items()
        }

    def __getitem__(self, name: str) -> Score:
        return self._scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def __repr__(self) -> str:
        lines = [
            [name, *(f"{figure:z.1f}" for figure in score[:-1]), str(score.high_pareto_k)]
            for name, score in self.items()
        ]
        return f"{aligned([_HEADER, *lines])}\n\n{self.verdict()}"

    def verdict(self) -> str:
        best, *others = self
        close = [
            name
            for name in others
            if -self[name].difference < max(_CLEAR_DIFFERENCE, _CLEAR_ERRORS * self[name].difference_se)
        ]
        caution = " Mind the warnings: the scores may be wrong." * bool(self.warnings)
        if self._is_partial:
            caution += f" Only the {len(self.rows[best].elpd):,} rows that every fit observes are scored."
        if close:
            return f"{best} predicts best, but not clearly better than {' or '.join(close)}.{caution}"
        return f"{best} clearly predicts best.{caution}"

    def to_pandas(self) -> pandas.DataFrame:
        import pandas

        return pandas.DataFrame(list(self.values()), index=pandas.Index(list(self), name="fit"))


def compare(
    fits: Mapping[str, Given] | Iterable[Given], outcome: str | None = None, log_lik: str | None = None
) -> Comparison:
    """Rank fits of the same data by PSIS-LOO. Each is a `Fit` or its file, and a mapping gives them names.

    With `outcome`, only that one of each model's outcomes counts. With `log_lik`, each fit's variable of that
    name is its log likelihood, and its data is not looked at. Every doubt is also a `BmodWarning`.
    """
    named = _named(fits)
    if outcome and log_lik:
        raise OptionError("give outcome or log_lik, not both: each says what to score")
    observed = {}
    for name, fit in named.items():
        with _blamed_on(name):
            if log_lik and fit[log_lik].ndim < 3:
                raise BmodError(f"'{log_lik}' is one number, and must have an element for each row")
            observed[name] = {} if log_lik else _outcomes(fit, outcome)
    rows = {}
    for name, outcomes in _matched(observed).items():
        with _blamed_on(name):
            rows[name] = leave_one_out(named[name], [log_lik] if log_lik else outcomes, bool(log_lik))
    _refuse_other_rows(rows, observed)
    masks = np.array([loo.is_scored for loo in rows.values()])
    if not (shared := np.asarray(masks.all(axis=0))).any():
        raise DataError("the fits observe no row in common", hint="fit them to the same rows")
    rows = {name: loo.only(shared) for name, loo in rows.items()}
    doubts = [doubt for name, fit in named.items() for doubt in _doubts(name, fit, rows[name])]
    for doubt in doubts:
        warnings.warn(doubt, BmodWarning, stacklevel=2)
    return Comparison(rows, doubts, is_partial=bool((masks != shared).any()))


def _named(fits: Mapping[str, Given] | Iterable[Given]) -> dict[str, Fit]:
    pairs: list[tuple[str, Given]]
    if isinstance(fits, Fit | str | PathLike):
        pairs = []
    elif isinstance(fits, Mapping):
        pairs = list(fits.items())
    else:
        pairs = [(each.run.model if isinstance(each, Fit) else fspath(each), each) for each in fits]
    if len(pairs) < 2:
        raise OptionError("a comparison needs at least two fits")
    if len(dict(pairs)) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise OptionError(
            f"two of the fits are called {name}", hint="give each once; in Python, a dictionary names them"
        )
    return {str(name): each if isinstance(each, Fit) else open_fit(each) for name, each in pairs}


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except BmodError as error:
        raise type(error)(f"cannot compare {name}: {error.message}", error.span, error.hint) from None


def _outcomes(fit: Fit, only: str | None) -> dict[str, Array]:
    try:
        observed = {name: values.ravel() for name, values in fit.observed().items()}
    except BmodError as error:
        hint = "score it by its own variable, with --log-lik log_lik" if "log_lik" in fit else error.hint
        raise type(error)(error.message, error.span, hint) from None
    if only is None:
        return observed
    if only not in observed:
        raise OptionError(f"it has no outcome {only!r}", hint=f"it has {', '.join(observed)}")
    return {only: observed[only]}


def _matched(observed: Mapping[str, Mapping[str, Array]]) -> dict[str, list[str]]:
    """Each fit's outcomes, in the order of the first's. Their values must match; their names need not."""
    first, wanted = next(iter(observed.items()))
    matched: dict[str, list[str]] = {name: [] for name in observed}
    for name, own in observed.items():
        for outcome, values in wanted.items():
            free = sorted(own.keys() - matched[name], key=lambda each: (each != outcome, each))
            matched[name] += [each for each in free if _agree(own[each], values)][:1]
        if not len(matched[name]) == len(own) == len(wanted):
            fault, hint = _difference(wanted, own, matched[name])
            raise DataError(f"{first} and {name} are fits of different data: {fault}", hint=hint)
    return matched


def _agree(ours: Array, theirs: Array) -> bool:
    return len(ours) == len(theirs) and not _disagreements(ours, theirs).any()


def _disagreements(ours: Array, theirs: Array) -> Mask:
    """A value that either fit does not observe is NaN, and agrees with any."""
    return (ours < theirs) | (ours > theirs)


def _difference(first: Mapping[str, Array], second: Mapping[str, Array], same: list[str]) -> tuple[str, str]:
    if first.keys() != second.keys():
        return (
            f"one observes {', '.join(first)}, and the other {', '.join(second)}",
            "choose one that they share with --outcome"
            if same
            else "model the same values in both; for the logarithm of y, write y ~ lognormal(...)",
        )
    outcome = next(each for each in second if each not in same)
    ours, theirs, hint = (
        first[outcome],
        second[outcome],
        "fit both models to the same rows, in the same order",
    )
    if len(ours) != len(theirs):
        return f"{outcome} has {len(ours):,} values in one, and {len(theirs):,} in the other", hint
    row = _disagreements(ours, theirs).argmax()
    return f"value {row + 1} of {outcome} is {ours[row]} in one, and {theirs[row]} in the other", hint


def _refuse_other_rows(rows: Mapping[str, Loo], observed: Mapping[str, Mapping[str, Array]]) -> None:
    """A density of whole vectors leaves out a vector at a time, and one of their elements an element."""

    def layout(name: str) -> tuple[int, float]:
        values = sum(np.count_nonzero(~np.isnan(each)) for each in observed[name].values())
        return len(rows[name].is_scored), float(values / len(rows[name].elpd))

    first, *others = rows
    for name in others:
        if layout(name) != layout(first):
            count, own = len(rows[first].elpd), len(rows[name].elpd)
            raise DataError(
                f"the rows of the likelihood differ: {first} has {count:,}, and {name} has {own:,}",
                hint="give both a density of the same rows, as with multi_normal and a diagonal covariance",
            )


def _doubts(name: str, fit: Fit, loo: Loo) -> Iterator[str]:
    if not fit.trustworthy:
        yield f"{name} is not to be trusted, and nor is its score. {fit.warnings[0]}"
    if worst := loo.unreliable:
        rows = ", ".join(f"{loo.name(row)} ({loo.pareto_k[row]:.2f})" for row in worst[:_MOST_NAMED])
        yield (
            f"{name}: Pareto k is above {loo.highest_k:.2f} for {len(worst):,} of {len(loo.elpd):,} rows, "
            f"most for {rows}. Such a row sways the fit so much that its score is probably too good. "
            "Look for an outlier there, or for a parameter that only this row informs."
        )


def _total(terms: Array) -> tuple[float, float]:
    """The sum, and its standard error."""
    return float(terms.sum()), math.sqrt(len(terms) * terms.var(ddof=min(1, len(terms) - 1)))
