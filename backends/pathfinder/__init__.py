"""Pathfinder: normal approximations along several optimisation paths, mixed by importance resampling."""

from dataclasses import dataclass

from bmod.plugins import Approximation, Backend, Target, option


@dataclass(frozen=True)
class PathfinderOptions:
    paths: int = option(8, "Optimisation paths, each from its own starting point.")
    resample: bool = option(True, "Resample the draws by their importance weights.")

    def __post_init__(self) -> None:
        if self.paths < 1:
            raise ValueError(f"paths must be at least 1, but is {self.paths}")


def _load(target: Target, options: PathfinderOptions) -> Approximation:
    from .method import Pathfinder  # Deferred: listing the backends must not load kernels.

    return Pathfinder(target, options)


PATHFINDER = Backend(
    "pathfinder",
    "Normals along optimisation paths, with importance resampling",
    PathfinderOptions,
    _load,
    2000,
)
