"""Each outcome's log likelihood, moments and draws, and draws from the prior, from the model's terms."""

from .evaluation import Evaluation
from .measuring import LEVELS, Measure
from .model import Growth, Observations, OnNewRows
from .outcomes import Outcome

__all__ = ["LEVELS", "Evaluation", "Growth", "Measure", "Observations", "OnNewRows", "Outcome"]
