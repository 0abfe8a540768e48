"""What prediction and the short form need to know of a distribution, beyond its functions.

Each fact is stated beside the distribution itself, by `describe`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ...ir import Expr
from ..arrays import Value


@dataclass(frozen=True)
class Traits:
    support: tuple[float, float] = (-math.inf, math.inf)  # What no choice of the arguments can pass.
    # Narrower ends, as Stan text: `a` and `b` are the first two arguments, and `K` is the length of the last.
    ends: tuple[str, str | None] | None = None
    structure: str | None = None  # The constrained type of its values, such as "simplex".
    is_symmetric: bool = False  # About its last argument but one.
    classes: Callable[..., Expr] | None = None  # From the arguments, how many there are. They count from 1.
    is_ordered: bool = False  # Of classes.
    element_variance: Callable[..., Expr] | None = (
        None  # From the matrix that follows the mean, and an index.
    )
    # From the outcome and the arguments, those of an `_rng` function that takes something from the outcome.
    rng_arguments: Callable[..., tuple[Value, ...]] | None = None


_TRAITS: dict[str, Traits] = {}


def describe(families: str, **traits: Any) -> None:
    for name in families.split():
        _TRAITS[name] = replace(traits_of(name), **traits)


def traits_of(family: str) -> Traits:
    return _TRAITS.get(family, Traits())
