"""Metropolis-Hastings, which needs no gradient."""

import math
from dataclasses import dataclass
from typing import Any

from bmod.plugins import Backend, Sampler, Target, option

_MOST_TEMPERATURES = 200


@dataclass(frozen=True)
class MhOptions:
    sweeps: int | None = option(None, "Iterations for each draw. Without it, warm-up chooses.")
    temperatures: int = option(1, "Tempered copies of each chain, for modes that are far apart; try 12.")
    proposal_sd: float | None = option(None, "Take the plain random walk with this sd, and adapt nothing.")

    def __post_init__(self) -> None:
        if self.sweeps is not None and not 1 <= self.sweeps < 2**31:
            raise ValueError(f"sweeps must be at least 1 and below 2^31, but is {self.sweeps}")
        if not 1 <= self.temperatures <= _MOST_TEMPERATURES:
            raise ValueError(
                f"temperatures must be from 1 to {_MOST_TEMPERATURES}, but is {self.temperatures}"
            )
        if self.proposal_sd is not None and not 0 < self.proposal_sd < math.inf:
            raise ValueError(f"proposal_sd must be positive and finite, but is {self.proposal_sd}")
        if self.proposal_sd is not None and self.temperatures > 1:
            raise ValueError("proposal_sd is for the plain walk, which has no temperatures; give only one")


def _load(target: Target, options: MhOptions) -> Sampler[Any]:
    from .plain import PlainWalk  # Deferred: listing the backends must not load kernels.
    from .sampler import Metropolis

    if options.proposal_sd is not None:
        return PlainWalk(target, options.proposal_sd, options.sweeps or 1)
    return Metropolis(target, options)


MH = Backend("mh", "Adaptive Metropolis-Hastings, without gradients", MhOptions, _load, gradient=False)
