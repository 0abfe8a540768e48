"""Each outcome's log likelihood, moments and draws, and draws from the prior, all from the model's own terms."""

from .drafts import LEVELS, Measure
from .evaluation import Evaluation
from .model import Growth, Observations, OnNewRows
from .outcomes import Outcome

__all__ = ["LEVELS", "Evaluation", "Growth", "Measure", "Observations", "OnNewRows", "Outcome"]
