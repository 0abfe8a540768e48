"""Hamiltonian Monte Carlo whose path length does not depend on the path."""

import math
from dataclasses import dataclass
from typing import Any

from bmod.plugins import Backend, Sampler, Target, option

from ..hamiltonian import HamiltonianOptions


@dataclass(frozen=True)
class HmcOptions(HamiltonianOptions):
    steps: int | None = option(None, "Leapfrog steps of every path. Without it, they are tuned and varied.")
    step_size: float | None = option(None, "Size of every step, in the metric's units. Without it, tuned.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steps is not None and not 1 <= self.steps < 2**31:
            raise ValueError(f"steps must be at least 1 and below 2^31, but is {self.steps}")
        if self.step_size is not None and not 0 < self.step_size < math.inf:
            raise ValueError(f"step_size must be positive and finite, but is {self.step_size}")


def _load(target: Target, options: HmcOptions) -> Sampler[Any]:
    from ..hamiltonian.recentring import recentring
    from .sampler import Hmc  # Deferred: listing the backends must not load kernels.

    return recentring(target, options.centring, lambda recentred: Hmc(recentred, options))


HMC = Backend("hmc", "Hamiltonian Monte Carlo with a tuned, jittered path length", HmcOptions, _load)
