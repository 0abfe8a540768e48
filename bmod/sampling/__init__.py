"""The driver that runs any backend: it owns seeds, threads, progress and Ctrl-C."""

from .driver import Draws, run, whole_number
from .remote import Executor, cluster
from .tasks import spread

__all__ = ["Draws", "Executor", "cluster", "run", "spread", "whole_number"]
