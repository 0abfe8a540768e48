"""From the typed AST to IR."""

from .stages import Lowered, Variable, lower

__all__ = ["Lowered", "Variable", "lower"]
