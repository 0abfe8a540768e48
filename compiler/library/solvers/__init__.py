"""The functions that take a user's function. Importing a module of them registers its entries."""

from . import ode, parallel, quadrature, roots

__all__ = ["ode", "parallel", "quadrature", "roots"]
