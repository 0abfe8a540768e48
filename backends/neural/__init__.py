"""What the backends that train networks share."""

from dataclasses import dataclass

from bmod.plugins import OptionError, option

RATE = 0.01
_MOST_NUMBERS = 2**26


@dataclass(frozen=True)
class TrainingOptions:
    members: int | None = option(None, "Networks to train.")
    epochs: int | None = option(
        None, "The most passes over the rows; by default it follows from their number."
    )
    batch_size: int | None = option(None, "Rows of data in each step of Adam; by default 32 to 128.")
    learning_rate: float = option(RATE, "Adam's step at the start of each round.")

    def __post_init__(self) -> None:
        for name in ("members", "epochs", "batch_size"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise ValueError(f"{name} must be at least 1, but is {value}")
        if not 0 < self.learning_rate <= 1:
            raise ValueError(f"learning_rate must be above 0 and at most 1, but is {self.learning_rate}")


def require_room(members: int, dim: int) -> None:
    if members * dim > _MOST_NUMBERS:
        message = f"{members:,} members with {dim:,} parameters each are too many"
        raise OptionError(message, hint=f"--members can be at most {_MOST_NUMBERS // dim:,} for this model")
