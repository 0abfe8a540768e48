"""The No-U-Turn sampler."""

from dataclasses import dataclass
from typing import Any, Literal

from bmod.plugins import Backend, Sampler, Target, option

from ..hamiltonian import HamiltonianOptions

DEEPEST = 18  # A trajectory holds three points for each level, and tracks them in one 64-bit mask.


@dataclass(frozen=True)
class NutsOptions(HamiltonianOptions):
    max_depth: int = option(10, "Most doublings of a trajectory.")
    max_halvings: int = option(5, "Most halvings of the step, for a trajectory that is unstable.")
    integrator: Literal["auto", "leapfrog", "split"] = option(
        "auto", "The split one is exact for a normal posterior, and takes far fewer steps near one."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.max_depth <= DEEPEST:
            raise ValueError(f"max_depth must be from 1 to {DEEPEST}, but is {self.max_depth}")
        if not 0 <= self.max_halvings < DEEPEST:
            raise ValueError(f"max_halvings must be from 0 to {DEEPEST - 1}, but is {self.max_halvings}")


def _load(target: Target, options: NutsOptions) -> Sampler[Any]:
    from ..hamiltonian.recentring import recentring
    from .sampler import Nuts  # Deferred: listing the backends must not load kernels.

    return recentring(target, options.centring, lambda recentred: Nuts(recentred, options))


NUTS = Backend("nuts", "No-U-Turn Hamiltonian Monte Carlo", NutsOptions, _load, warmup=150)
