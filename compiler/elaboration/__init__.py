"""From the short form and its data to the block form, so that later stages know only one language."""

from .extras import stan_text
from .outline import Outline
from .program import Elaborated, elaborate
from .unsummed import check_unsummed

__all__ = ["Elaborated", "Outline", "check_unsummed", "elaborate", "stan_text"]
