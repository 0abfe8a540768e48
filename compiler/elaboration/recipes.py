"""How each variable of the data block was made from the user's columns, so that new rows can follow."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal[
    "numbers",  # The cells of `column`. With two `labels`, they are 0 and 1.
    "days",  # The dates in `column`, as days since 1970.
    "codes",  # The place of each cell among the `labels`, from 1.
    "positions",  # 1, 2, ... along its axis.
    "gaps",  # 0 in every row whose `column` is not missing.
    "observed",  # The number of rows whose `column` is not missing.
    "missing",  # The number of the other rows.
]


@dataclass(frozen=True)
class Recipe:
    kind: Kind
    column: str = ""  # As the model asks its sources for it.
    labels: tuple[str, ...] = ()
    count: str = ""  # The variable that counts the labels, unless there can be no more than these.
    by: tuple[Recipe, ...] = ()  # The codes of the labels, if there is one value for each and not each row.
