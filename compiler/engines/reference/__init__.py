"""IR as NumPy calls, which autograd differentiates to any order.

It runs the log joint as lowering wrote it, so it checks every pass and the native reverse mode.
"""

from .interpreter import evaluate

__all__ = ["evaluate"]
