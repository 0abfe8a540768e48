"""The parts that Hamiltonian samplers share: integrator, metric, adaptation, warm-up and report."""

from dataclasses import dataclass
from typing import Literal

from bmod.plugins import option


@dataclass(frozen=True)
class HamiltonianOptions:
    target_accept: float = option(0.8, "Mean acceptance that warm-up aims for; higher takes smaller steps.")
    centring: Literal["auto", "centred", "noncentred"] = option(
        "auto", "How hierarchies are sampled; centred leaves them as written."
    )
    shrink_step: bool = option(True, "Take still smaller steps if warm-up comes close to diverging.")
    metric: Literal["auto", "diagonal", "low-rank", "dense"] = option(
        "auto", "How much of the correlation between parameters to undo."
    )

    def __post_init__(self) -> None:
        if not 0 < self.target_accept < 1:
            raise ValueError(f"target_accept must lie between 0 and 1, but is {self.target_accept}")
