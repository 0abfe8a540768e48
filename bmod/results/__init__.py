"""What a run leaves: its draws, their summary, the verdict on them, and the file that keeps them."""

from .fit import Fit, open_fit
from .records import Run, Variable
from .storage import FitFileError, check_writable
from .summary import Summary
from .verdict import draws_wanted, judge

__all__ = [
    "Fit",
    "FitFileError",
    "Run",
    "Summary",
    "Variable",
    "check_writable",
    "draws_wanted",
    "judge",
    "open_fit",
]
