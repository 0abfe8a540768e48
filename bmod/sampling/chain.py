"""One chain, and the pieces of work that move it. A piece may run in another process."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bmod.plugins import Batch

from .recording import Arrays, Outputs, Tally
from .states import StateError, freeze, thaw

Advance = Callable[[Any, int, Generator], Batch]
Snapshot = dict[str, Any]  # A chain between two pieces, as a tree that can be packed.


@dataclass
class Chain:
    state: Any
    moves: Generator
    outputs: Generator  # For the generated quantities, so that they change no move.
    tally: Tally
    done: int = 0  # Iterations of the current stage of warm-up, or of sampling.

    def snapshot(self) -> Snapshot:
        generators = [rng.bit_generator.state for rng in (self.moves, self.outputs)]
        tally = vars(self.tally) | {"extremes": self.tally.extremes.copy()}
        snapshot = {"done": self.done, "rngs": generators, "tally": tally}
        with suppress(StateError):  # Such a run is resumed from its start, which gives the same draws too.
            snapshot["state"] = freeze(self.state)
        return snapshot

    def restored(self, snapshot: Snapshot) -> Chain | None:
        """A new chain, whose state has the containers of this one's. None if that cannot be made."""
        if "state" not in snapshot:
            return None
        try:
            state = thaw(snapshot["state"], self.state)
        except StateError:
            return None
        moves, outputs = generators = [np.random.default_rng(0) for _ in snapshot["rngs"]]
        for rng, words in zip(generators, snapshot["rngs"], strict=True):
            rng.bit_generator.state = words
        tally = Tally(**snapshot["tally"] | {"extremes": np.array(snapshot["tally"]["extremes"])})
        return Chain(state, moves, outputs, tally, snapshot["done"])


class Kept(NamedTuple):
    first: int  # The number of draws that the chain kept before these.
    values: Arrays
    stats: Arrays


def move(chain: Chain, n: int, advance: Advance, outputs: Outputs, thin: int | None) -> Kept | None:
    """Takes `n` iterations, and keeps every `thin`th of the whole chain. Warm-up keeps none."""
    batch, before = advance(chain.state, n, chain.moves), chain.done
    chain.done += n
    if thin is None or before // thin == chain.done // thin:
        return None
    chosen = slice((-before - 1) % thin, None, thin)
    values = chain.tally.generate(outputs, np.asarray(batch.positions)[chosen], chain.outputs)
    return Kept(
        before // thin, values, {name: np.asarray(each)[chosen] for name, each in batch.stats.items()}
    )
