"""The latest clean copies of the chains, from which a stopped run goes on.

`warm_up` is a backend's own Python, and cannot be frozen halfway. So it is replayed from its start, and
the journal supplies the outcome of each stage that was recorded. A stage that was not is simply run again.
"""

import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from bmod.grammar.errors import BmodError

from .chain import Chain, Kept, Snapshot
from .packing import unpack
from .states import size_of

_COST_SHARE = 0.02  # Of a chain's time, what its snapshots may take.
_LONGEST_GAP_SECONDS = 10
# Every snapshot of warm-up waits in memory and then stays in the file. So large ones are not taken of stages
# that a resumed run can repeat in so many seconds, all together.
_SMALL_BYTES, _REPEATABLE_SECONDS = 2**20, 10


class CheckpointError(BmodError):
    pass


@dataclass
class Checkpoint:
    """All the records of a fit's checkpoint, merged."""

    starts: Any  # (chain, dim)
    initialised: bool  # Whether those were the user's choice.
    first: int  # The draws that were first planned for each chain,
    goal: int  # and those that are now.
    evaluations: int
    stages: dict[tuple[int, int, int], Snapshot] = field(default_factory=dict)  # By number, length and chain.
    chains: list[Snapshot] = field(default_factory=list)  # Once warm-up is over.
    draws: list[tuple[int, Kept]] = field(default_factory=list)  # Beyond those in the fit, with their chain.

    @staticmethod
    def read(content: bytes) -> Checkpoint:
        records = list(unpack(content))
        if not records:
            raise CheckpointError("the fit's checkpoint is damaged", hint="run the model again")
        stages = {tuple(key): snapshot for record in records for key, snapshot in record["stages"]}
        draws = [(chain, Kept(*kept)) for record in records for chain, kept in record["draws"]]
        return Checkpoint(**records[-1] | {"stages": stages, "draws": draws})

    def tree(self) -> dict[str, Any]:
        return vars(self) | {"stages": list(self.stages.items())}


class Journal:
    """Written by the chains' threads, and read by the one that saves it."""

    def __init__(self, chains: int, enabled: bool) -> None:
        self._enabled = enabled
        self.chains: list[Snapshot] = []
        self._stages: dict[tuple[int, int, int], Snapshot] = {}
        self._due, self._lock = [0.0] * chains, threading.Lock()
        self._unrecorded = [0.0] * chains  # The seconds of the current stage that a resumed run would repeat.
        self._repeatable = float(_REPEATABLE_SECONDS)  # What is left, after the stages that are over.

    def note_stage(self, key: tuple[int, int, int], chain: Chain, seconds: float) -> None:
        """The chain has just spent `seconds` more on this stage."""
        if not self._enabled:
            return
        _, length, index = key
        is_last, is_small = chain.done == length, size_of(chain.state) <= _SMALL_BYTES
        with self._lock:
            self._unrecorded[index] += seconds
            allowed = self._repeatable if is_last else self._repeatable + _LONGEST_GAP_SECONDS
            if not is_small and sum(self._unrecorded) <= allowed:
                if is_last:
                    self._repeatable -= self._unrecorded[index]
                    self._unrecorded[index] = 0
                return
        if snapshot := self._snapshot(index, chain, is_last):
            self.keep_stages([(key, snapshot)])
            self._unrecorded[index] = 0

    def keep_stages(self, stages: Iterable[tuple[tuple[int, int, int], Snapshot]]) -> None:
        with self._lock:
            self._stages.update(stages)

    def take_stages(self) -> dict[tuple[int, int, int], Snapshot]:
        """Those recorded since the last call. Memory could not hold all the stages of a large model."""
        with self._lock:
            stages, self._stages = self._stages, {}
        return stages

    def begin_sampling(self, chains: Sequence[Chain]) -> None:
        self.chains = [chain.snapshot() for chain in chains if self._enabled]
        self.take_stages()

    def note_draws(self, index: int, chain: Chain, is_last: bool) -> None:
        if snapshot := self._snapshot(index, chain, is_last):
            self.chains[index] = snapshot

    def _snapshot(self, index: int, chain: Chain, is_needed: bool) -> Snapshot | None:
        if not self._enabled or ((began := time.perf_counter()) < self._due[index] and not is_needed):
            return None
        snapshot = chain.snapshot()
        self._due[index] = began + min((time.perf_counter() - began) / _COST_SHARE, _LONGEST_GAP_SECONDS)
        return snapshot
