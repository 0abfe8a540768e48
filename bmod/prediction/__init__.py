"""What a model and its draws say of outcomes: those of the fit, those of new rows, and simulated ones."""

from .fitted import Fitted
from .results import Prediction, Predictions
from .simulation import Simulation, replace_outcomes, simulate
from .subject import Subject

__all__ = ["Fitted", "Prediction", "Predictions", "Simulation", "Subject", "replace_outcomes", "simulate"]
