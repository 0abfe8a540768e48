"""Passes from IR to IR. None changes which points are rejected."""

from .cells import split_buffers
from .dead_code import drop_explanations, prune
from .fuse import fuse
from .hoist import hoist
from .logarithms import multiply_logarithms
from .primitives import share_primitives
from .rows import compress_rows
from .simplify import simplify
from .sizes import specialise_sizes
from .staging import stage
from .sums import redirect_sums
from .threads import split_among_threads
from .tiles import tile_products
from .vectorise import vectorise

__all__ = [
    "compress_rows",
    "drop_explanations",
    "fuse",
    "hoist",
    "multiply_logarithms",
    "prune",
    "redirect_sums",
    "share_primitives",
    "simplify",
    "specialise_sizes",
    "split_among_threads",
    "split_buffers",
    "stage",
    "tile_products",
    "vectorise",
]
