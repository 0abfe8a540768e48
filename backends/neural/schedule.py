"""How long a training is: rounds that double, each with a learning rate that falls to zero."""

from typing import NamedTuple

import numpy as np

from bmod.plugins import OptionError

SHORTEST = 50
_ROUNDS = 7
_EPOCHS, _LEAST_STEPS, _MOST_STEPS = 240, 16_000, 128_000  # In all, unless the epochs are given.


class Schedule(NamedTuple):
    batch_size: int
    steps_per_epoch: float
    lengths: list[int]


def schedule(rows: int, batch_size: int | None, epochs: int | None) -> Schedule:
    if rows < (batch_size or 1):
        raise OptionError(f"batch_size is {batch_size}, but there are only {rows} rows to train on")
    batch_size = batch_size or min(rows, 32 if rows < 4000 else 64 if rows < 40_000 else 128)
    wanted = round((epochs or _EPOCHS) * rows / batch_size)
    total = wanted if epochs else min(max(wanted, _LEAST_STEPS), _MOST_STEPS)
    ends = [total >> k for k in range(_ROUNDS) if not k or total >> k >= SHORTEST]
    return Schedule(batch_size, rows / batch_size, np.diff([0, *ends[::-1]]).tolist())
