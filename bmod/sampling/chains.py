"""Moves all the chains on, in pieces short enough to show progress."""

import time
from collections.abc import Callable, Iterator
from typing import Any, Generic

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bmod.plugins import Array, Batch
from bmod.plugins.backend import State

from .progress import Progress
from .workers import Workers

_PIECE_SECONDS = 0.05
_MOST_GROWTH = 16


class ThreadedChains(Generic[State]):
    def __init__(
        self, states: list[State], rngs: list[Generator], workers: Workers, progress: Progress
    ) -> None:
        self.states = states
        self._rngs, self._workers, self._progress = rngs, workers, progress
        self._piece_sizes = [1] * len(states)

    def run(self, step: Callable[[State, int, Generator], object], n: int) -> None:
        def run_chain(chain: int) -> None:
            for piece in self._pieces(chain, n):
                step(self.states[chain], piece.stop - piece.start, self._rngs[chain])

        self._workers.map(run_chain, range(len(self.states)))

    def collect(
        self, advance: Callable[[State, int, Generator], Batch], n: int, dim: int
    ) -> tuple[Array, dict[str, NDArray[Any]]]:
        """The positions and statistics of `n` more draws from each chain."""
        positions = np.empty((len(self.states), n, dim))

        def collect_chain(chain: int) -> dict[str, NDArray[Any]]:
            stats = []
            for piece in self._pieces(chain, n):
                batch = advance(self.states[chain], piece.stop - piece.start, self._rngs[chain])
                positions[chain, piece] = batch.positions
                stats.append(batch.stats)
            return {name: np.concatenate([part[name] for part in stats]) for name in stats[0]}

        stats = self._workers.map(collect_chain, range(len(self.states)))
        return positions, {name: np.stack([chain[name] for chain in stats]) for name in stats[0]}

    def _pieces(self, chain: int, n: int) -> Iterator[slice]:
        """Cuts `range(n)` by the clock, which is safe because draws do not depend on the cuts."""
        done = 0
        while done < n:
            self._workers.raise_if_stopped()
            planned = self._piece_sizes[chain]
            size, began = min(planned, n - done), time.perf_counter()
            yield slice(done, done + size)
            affordable = size * _PIECE_SECONDS / max(time.perf_counter() - began, 1e-9)
            self._piece_sizes[chain] = max(1, int(min(affordable, max(planned, size * _MOST_GROWTH))))
            self._progress.advance(chain, size)
            done += size
