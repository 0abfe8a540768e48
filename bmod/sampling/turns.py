"""Chains take turns on the threads, in pieces short enough for progress, Ctrl-C and checkpoints."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from .workers import Workers

_PIECE_SECONDS = 0.05
_MOST_GROWTH = 16
PIECE_VALUES = 2**19  # A piece's draws are held a few times over, beside the record.


class Turns:
    def __init__(self, chains: int, workers: Workers, width: int, patience: int, watched: bool) -> None:
        """An iteration gives `width` values. `patience` lengthens the pieces, where each has a high price.

        A run that nobody has `watched` needs no short first pieces to learn its pace.
        """
        self._workers, self._seconds = workers, patience * _PIECE_SECONDS
        self._largest = max(1, PIECE_VALUES * min(patience, 8) // (width + 1))
        self._sizes = [1 if watched else self._largest] * chains

    def take(self, left: Sequence[int], piece: Callable[[int, int], object]) -> None:
        """Calls `piece(chain, size)` until each chain has made the iterations that it has `left`.

        The cuts follow the clock, which is safe because draws do not depend on them. All chains keep
        abreast even on one thread, so a run that is stopped has draws from each.
        """
        waiting = deque((chain, count) for chain, count in enumerate(left) if count > 0)

        def next_turn() -> tuple[int, int] | None:
            with suppress(IndexError):
                return waiting.popleft()
            return None

        def serve(_: int) -> None:
            while turn := next_turn():
                self._workers.raise_if_stopped()
                chain, count = turn
                planned = self._sizes[chain]
                size, began = min(planned, count), time.perf_counter()
                piece(chain, size)
                affordable = size * self._seconds / max(time.perf_counter() - began, 1e-9)
                largest = min(self._largest, max(planned, size * _MOST_GROWTH))
                self._sizes[chain] = max(1, int(min(affordable, largest)))
                if count > size:
                    waiting.append((chain, count - size))

        self._workers.map(serve, range(self._workers.count))
