"""Monte Carlo dropout: networks are trained with hidden units dropped at random, and predict that way too."""

from dataclasses import dataclass

from bmod.plugins import Approximation, Backend, BmodError, Target, option

from ..neural import TrainingOptions

MEMBERS = 6


@dataclass(frozen=True)
class DropoutOptions(TrainingOptions):
    members: int | None = option(None, f"Networks that share the draws; by default {MEMBERS}.")
    rate: float | None = option(
        None, "The share of hidden units to drop; by default chosen on held-out rows."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rate is not None and not 0 < self.rate < 1:
            raise ValueError(f"rate must be between 0 and 1, but is {self.rate}")


def _load(target: Target, options: DropoutOptions) -> Approximation:
    if not any(len(layers) > 1 for layers in target.networks().values()):
        hint = "declare one in the short form with 'f ~ mlp(X)', or use --backend nuts"
        raise BmodError("dropout needs a network with a hidden layer, and this model has none", hint=hint)
    from .method import Dropout  # Deferred: listing the backends must not load kernels.

    return Dropout(target, options)


DROPOUT = Backend("dropout", "Monte Carlo dropout for a model with a network", DropoutOptions, _load, 200)
