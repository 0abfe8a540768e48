"""A deep ensemble: members that start apart, and whose spread stands for what the data leave open."""

from dataclasses import dataclass

from bmod.plugins import Approximation, Backend, Target, option

from ..neural import TrainingOptions

MEMBERS = 10


@dataclass(frozen=True)
class EnsembleOptions(TrainingOptions):
    members: int | None = option(
        None, f"Each is one draw. By default {MEMBERS}, or without a network --draws."
    )


def _load(target: Target, options: EnsembleOptions) -> Approximation:
    # Deferred: listing the backends must not load kernels.
    if target.networks():
        from .networks import Networks

        return Networks(target, options)
    from .langevin import Langevin

    return Langevin(target, options)


ENSEMBLE = Backend("ensemble", "A deep ensemble, calibrated on held-out rows", EnsembleOptions, _load)
