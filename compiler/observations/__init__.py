"""Each outcome's log likelihood, moments and draws, and draws from the prior, from the model's terms."""

from .evaluation import Evaluation
from .growth import Growth, OnNewRows
from .measuring import LEVELS, Measure
from .model import Observations
from .outcomes import Outcome
from .pooling import Pooling

__all__ = ["LEVELS", "Evaluation", "Growth", "Measure", "Observations", "OnNewRows", "Outcome", "Pooling"]
