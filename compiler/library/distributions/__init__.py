"""The distributions. Importing a module of them registers its entries."""

from . import (  # noqa: F401
    bounded,
    categorical,
    continuous,
    discrete,
    kalman,
    markov,
    matrices,
    multivariate,
    ordinal,
    positive,
    regression,
    wiener,
)
from .traits import Traits, traits_of

__all__ = ["Traits", "traits_of"]
