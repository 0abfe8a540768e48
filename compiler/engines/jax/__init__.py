"""The reference engine's interpreter, tracing into JAX. What the data decide is still worked out with NumPy."""

from .density import Density

__all__ = ["Density"]
