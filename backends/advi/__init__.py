"""Variational inference: the normal distribution with the greatest evidence lower bound (ELBO)."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from bmod.plugins import Approximation, Backend, BmodError, Target, option

LARGEST_FULL_RANK = 100


@dataclass(frozen=True)
class AdviOptions:
    family: Literal["auto", "meanfield", "fullrank"] = option(
        "auto", f"The form of the covariance; auto is fullrank up to {LARGEST_FULL_RANK} parameters."
    )
    correct: bool = option(True, "Correct the variances of meanfield by linear response.")
    resample: bool = option(True, "Resample the draws by their importance weights.")
    batch_size: int | None = option(
        None, "Rows of data in each step of Adam; by default all rows, by L-BFGS."
    )

    def __post_init__(self) -> None:
        if self.batch_size is not None and self.batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, but is {self.batch_size}")


def _load(target: Target, options: AdviOptions) -> Approximation:
    from .method import Advi  # Deferred: listing the backends must not load kernels.

    if target.networks() and options.family != "fullrank":
        from .networks import NetworkAdvi

        with suppress(BmodError):  # Without minibatches it is a model like any other.
            target.minibatch(1)
            return NetworkAdvi(target, options)
    return Advi(target, options)


ADVI = Backend("advi", "Variational inference with a normal distribution", AdviOptions, _load, 2000)
