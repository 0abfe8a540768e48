"""The built-in functions, distributions and constraints, each written once over the IR builder."""

from .registry import OVERLOADS, Overload, promotions, resolve

__all__ = ["OVERLOADS", "Overload", "promotions", "resolve"]
