"""From the AST to the typed AST, by Stan's rules."""

from .program import check

__all__ = ["check"]
