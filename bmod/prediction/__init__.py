"""What a model and its draws say of outcomes: those of the fit, those of new rows, and simulated ones."""

from .fitted import Fitted
from .kept_model import KeptModel
from .results import Prediction, Predictions
from .simulation import Simulation, replace_outcomes, simulate

__all__ = ["Fitted", "KeptModel", "Prediction", "Predictions", "Simulation", "replace_outcomes", "simulate"]
