"""Location-scale hierarchies, and a change of variables that takes the funnel out of them."""

from .finding import find_layers
from .maps import WEIGHTS, Maps
from .model import Hierarchies

__all__ = ["WEIGHTS", "Hierarchies", "Maps", "find_layers"]
