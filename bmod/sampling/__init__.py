"""The driver that runs any backend: it owns seeds, threads, progress and Ctrl-C."""

from .driver import Draws, run, whole_number

__all__ = ["Draws", "run", "whole_number"]
