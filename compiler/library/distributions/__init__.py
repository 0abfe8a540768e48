"""The distributions. Importing a module of them registers its entries."""

from . import continuous, discrete, multivariate, regression
from .family import SUPPORTS

__all__ = ["SUPPORTS", "continuous", "discrete", "multivariate", "regression"]
