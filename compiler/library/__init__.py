"""The built-in functions, distributions and constraints, each written once over the IR builder."""

from . import (  # noqa: F401  Importing registers.
    algebra,
    covariances,
    decompositions,
    fillers,
    products,
    reductions,
    scalars,
    shapes,
    slices,
    solvers,
    sorting,
    sparse,
    systems,
    transcendental,
    transforms,
)
from .distributions import SUPPORTS
from .registry import OVERLOADS, Overload, promotions, resolve

__all__ = ["OVERLOADS", "SUPPORTS", "Overload", "promotions", "resolve"]
