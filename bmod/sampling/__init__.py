"""The driver that runs any backend: it owns seeds, threads, executors, progress and checkpoints."""

from .chains import Chains, Earlier, Work
from .driver import run
from .journal import Checkpoint
from .plan import Draws, Plan, whole_number
from .recording import Positions
from .remote import Executor, cluster
from .tasks import spread

__all__ = [
    "Chains",
    "Checkpoint",
    "Draws",
    "Earlier",
    "Executor",
    "Plan",
    "Positions",
    "Work",
    "cluster",
    "run",
    "spread",
    "whole_number",
]
