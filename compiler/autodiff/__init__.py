"""Reverse-mode differentiation, from IR to IR."""

from .reverse import differentiate

__all__ = ["differentiate"]
