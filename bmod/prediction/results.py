"""What `fit.predict` returns."""

from __future__ import annotations  # `inspect.signature` would evaluate names that only mypy imports.

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bmod.data import Sources
from bmod.grammar.errors import BmodError, did_you_mean

if TYPE_CHECKING:
    import pandas

Array = NDArray[np.float64]


class UnknownOutcomeError(BmodError, KeyError):
    pass


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Prediction:
    """Of one outcome. Each array has a value for each row, or for each element where a row has several."""

    mean: Array
    sd: Array
    aleatoric_sd: Array  # The noise in the outcome, which more rows to fit on would not lessen.
    epistemic_sd: Array  # What the fit does not know of its mean.
    lower: Array  # 3% of the outcome lies below, and 3% above `upper`.
    upper: Array
    review: NDArray[np.bool_]
    reason: NDArray[np.object_]  # Why the row needs review; else empty.
    review_above: float
    log_density: Array | None = None  # If the new data has the outcome.
    classes: tuple[str, ...] = ()
    probabilities: Array | None = None  # The classes are its last axis.
    expected_entropy: Array | None = None  # In nats, as is the next.
    mutual_information: Array | None = None
    make_draws: Callable[[], Array] = field(repr=False)

    @cached_property
    def draws(self) -> Array:
        """Outcomes drawn for all the rows together, as (draw, row). They are made when first asked for."""
        return self.make_draws()

    def __repr__(self) -> str:
        return f"<bmod prediction of {len(self.mean):,} rows, {self.review.sum():,} to review>"


class Predictions(Mapping[str, Prediction]):
    """By the name of the outcome."""

    def __init__(self, outcomes: Mapping[str, Prediction], sources: Sources) -> None:
        self._outcomes, self._sources = outcomes, sources

    def __getitem__(self, name: str) -> Prediction:
        if name not in self._outcomes:
            hint = did_you_mean(str(name), self) or f"it has {', '.join(map(repr, self))}"
            raise UnknownOutcomeError(f"there is no prediction of {name!r}", hint=hint)
        return self._outcomes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._outcomes)

    def __len__(self) -> int:
        return len(self._outcomes)

    def __repr__(self) -> str:
        from .table import preview  # Deferred with polars, like those below.

        return preview(self)

    def to_pandas(self) -> pandas.DataFrame:
        """One row for each new row: its own columns, and then the predictions."""
        import pandas

        return pandas.DataFrame({column.name: column.to_numpy() for column in self.to_polars()})

    def to_polars(self) -> Any:
        from .table import frame

        return frame(self, self._sources, as_read=False)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write that table as CSV or Parquet, by the ending of `path`."""
        from .table import write

        write(self, self._sources, Path(path))
        return Path(path)
