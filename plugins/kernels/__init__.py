"""Inner loops in plain Python, compiled by Numba once and from then on loaded without it."""

from .kernel import Kernel
from .language import Model, compiled, compiled_sum, copy, dot, evaluate, fill_normal, uniform

__all__ = ["Kernel", "Model", "compiled", "compiled_sum", "copy", "dot", "evaluate", "fill_normal", "uniform"]
