"""The reference engine's interpreter, tracing into JAX. What the data decide stays in NumPy."""

from .density import Density

__all__ = ["Density"]
