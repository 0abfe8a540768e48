"""Passes from IR to IR. None changes which points are rejected."""

from .dead_code import drop_explanations, prune
from .hoist import hoist
from .simplify import simplify
from .split import split_buffers
from .staging import stage
from .sums import redirect_sums
from .vectorise import vectorise

__all__ = [
    "drop_explanations",
    "hoist",
    "prune",
    "redirect_sums",
    "simplify",
    "split_buffers",
    "stage",
    "vectorise",
]
