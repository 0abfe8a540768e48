"""The built-in functions, distributions and constraints, each written once over the IR builder."""

from . import algebra, covariances, fillers, products, reductions, scalars, shapes, slices, solvers  # noqa: F401
from .distributions import SUPPORTS
from .registry import OVERLOADS, Overload, promotions, resolve

__all__ = ["OVERLOADS", "SUPPORTS", "Overload", "promotions", "resolve"]
