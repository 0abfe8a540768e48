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
from .distributions import Traits, traits_of
from .registry import OVERLOADS, Overload, promotions, resolve

# Last, since most of its entries are made from the real ones.
from . import complexes  # noqa: F401  # isort: skip

__all__ = ["OVERLOADS", "Overload", "Traits", "promotions", "resolve", "traits_of"]
