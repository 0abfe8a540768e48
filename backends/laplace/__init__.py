"""Laplace's approximation: the mode, and the normal distribution with the curvature that is there."""

from dataclasses import dataclass

from bmod.plugins import Approximation, Backend, OptionError, Target, option

LARGEST = 5000  # Dimensions. The Hessian takes their square in memory, and their cube in time.


@dataclass(frozen=True)
class LaplaceOptions:
    jacobian: bool = option(
        True, "Find the mode on the unconstrained scale; without it, on the scale of the declared parameters."
    )
    resample: bool = option(False, "Resample the draws by their importance weights.")
    mode_only: bool = option(False, "Give the mode as the only draw.")


def _load(target: Target, options: LaplaceOptions) -> Approximation:
    from .method import Laplace  # Deferred: listing the backends must not load kernels.

    if target.dim > LARGEST:
        raise OptionError(
            f"laplace takes up to {LARGEST:,} parameters, but the model has {target.dim:,}",
            hint="use --backend advi",
        )
    return Laplace(target, options)


LAPLACE = Backend("laplace", "The mode, and normal draws around it", LaplaceOptions, _load, 2000)
