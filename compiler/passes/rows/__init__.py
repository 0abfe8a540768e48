"""Shortens loops over data: equal rows merge, and sums of squares keep only their sufficient statistics."""

from .compress import compress_rows

__all__ = ["compress_rows"]
