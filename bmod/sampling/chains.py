"""All the chains of a run: through warm-up, and then for as many draws as are wanted."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array, Backend, Report, Sampler, Target
from bmod.plugins.starts import starting_point

from .chain import Chain, Kept, move
from .journal import Checkpoint, Journal
from .packing import Part, pack
from .plan import MOVES, OUTPUTS, STARTS, Draws, Plan
from .progress import Progress
from .recording import Outputs, Record, Tally
from .remote import Executor, Remote
from .states import StateError, overwrite
from .supervision import SupervisedTarget
from .turns import Turns
from .workers import Workers

_REMOTE_PATIENCE = 40  # A piece on another machine takes this many times as long, to repay its journey.
_UNRECORDED_SECONDS = 0.5  # A warm-up that is over sooner is not worth a journal.


@dataclass(frozen=True)
class Work:
    """All that a piece of a chain needs. It pickles if its members do."""

    target: Target
    outputs: Outputs
    backend: Backend
    options: Any

    def __call__(self, piece: tuple[Chain, int, int | None]) -> tuple[Chain, Kept | None, int]:
        (chain, n, thin), target = piece, SupervisedTarget(self.target)
        sampler: Any = self.backend.load(target, self.options)
        return chain, move(chain, n, sampler.advance, self.outputs, thin), target.evaluations


@dataclass
class Earlier:
    """A run to go on from. Its arrays are taken over, so that they are not held twice."""

    checkpoint: Checkpoint
    values: dict[str, Any]
    stats: dict[str, Any]


class Chains:
    """It is what `warm_up` sees, too."""

    def __init__(
        self,
        work: Work,
        sampler: Sampler[Any],
        target: SupervisedTarget,
        plan: Plan,
        workers: Workers,
        progress: Progress,
        executor: Executor | None,
        resumable: bool,
    ) -> None:
        self._work, self._sampler, self._target, self._plan = work, sampler, target, plan
        self._workers, self._progress = workers, progress
        self._remote = Remote(work, executor) if executor and target.dim else None
        width, patience = target.dim + work.outputs.width, _REMOTE_PATIENCE if self._remote else 1
        self._turns = Turns(plan.chains, workers, width, patience, watched=resumable)
        self._record, self._journal = Record.empty(plan.chains, work.outputs), Journal(plan.chains, resumable)
        self._resumable, self._stage, self._began = resumable, 0, time.monotonic()
        self._recorded: dict[tuple[int, int, int], Any] = {}  # The stages of an earlier run.
        self._chains: list[Chain] = []
        self.goal, self.states = plan.draws, list[Any]()

    def begin(self, earlier: Earlier | None) -> None:
        """Brings the chains to the end of warm-up, or to where the `earlier` run left them."""
        plan, indices = self._plan, range(self._plan.chains)
        start = partial(_start, self._target, plan, self._work.backend.gradient and self._target.dim > 0)
        self._progress.begin_chains(plan.chains, plan.warmup, plan.draws * plan.thin)
        self._starts = earlier.checkpoint.starts if earlier else np.array(self._workers.map(start, indices))
        self.goal = earlier.checkpoint.goal if earlier else plan.draws
        if earlier:
            self._recorded, earlier.checkpoint.stages = earlier.checkpoint.stages, {}
            self._journal.keep_stages(self._recorded.items())
        self._chains = self._workers.map(self._new_chain, indices)
        self.states = [chain.state for chain in self._chains]
        if not (earlier and self._take_over(earlier)):
            if hasattr(self._sampler, "warm_up"):
                self._sampler.warm_up(self, plan.warmup)
            else:
                self.run(self._sampler.advance, plan.warmup)
            self._begin_stage()
        self._recorded = {}
        self._journal.begin_sampling(self._chains)
        self._progress.end_warmup([chain.done for chain in self._chains])

    def run(self, step: Callable[[Any, int, Generator], object], n: int) -> None:
        """A stage of warm-up. Only `advance` is known to change nothing but the state and the generator."""
        self._begin_stage()

        def other_piece(index: int, size: int) -> None:
            step(self.states[index], size, self._chains[index].moves)
            self._progress.advance(index, size)

        def piece(index: int, size: int) -> None:
            began = time.monotonic()
            self._move(index, size, None)
            if (now := time.monotonic()) - self._began > _UNRECORDED_SECONDS:
                self._journal.note_stage((self._stage, n, index), self._chains[index], now - began)

        is_advance = step == self._sampler.advance
        if is_advance and self._recorded:
            self._replay(n)
        self._turns.take([n - chain.done for chain in self._chains], piece if is_advance else other_piece)

    def draw(self, goal: int) -> Draws:
        """Goes on until each chain has kept `goal` draws."""
        self.goal, thin = goal, self._plan.thin
        self._record.reserve(goal)
        self._progress.extend(goal * thin)

        def piece(index: int, size: int) -> None:
            if kept := self._move(index, size, thin):
                self._record.put(index, *kept)
            self._journal.note_draws(index, self._chains[index], self._chains[index].done == goal * thin)

        self._turns.take([goal * thin - chain.done for chain in self._chains], piece)
        report = self._sampler.report(self.states) if hasattr(self._sampler, "report") else Report()
        return replace(
            self._draws(goal, self._checkpoint([goal] * len(self._chains)) if self._resumable else None),
            gradient_evaluations=self._target.evaluations + report.native_evaluations,
            doubts=report.doubts,
            choices=report.choices,
            findings=report.findings,
        )

    def so_far(self) -> tuple[Draws, list[int]]:
        """From any thread: the draws that all chains have, and how many of each the checkpoint brings."""
        count = min(self.goal, *self.counts)
        checkpoint = self._checkpoint([count] * self._plan.chains)
        return self._draws(count, checkpoint), self._counts_of(checkpoint.chains)

    def news(self, saved: Sequence[int]) -> tuple[list[Part], list[int]]:
        """From any thread: a record to follow a checkpoint that had `saved` draws, and the new counts."""
        checkpoint = self._checkpoint(saved)
        return pack(checkpoint.tree()), self._counts_of(checkpoint.chains)

    @property
    def counts(self) -> list[int]:
        """The draws of each chain that a checkpoint would have."""
        return self._counts_of(list(self._journal.chains))

    @property
    def fault(self) -> str | None:
        """The first fault in the outputs that is more than a rejection."""
        return next((chain.tally.first_failure for chain in self._chains if chain.tally.fatal), None)

    @property
    def has_begun(self) -> bool:
        return bool(self._chains) and (
            any(self.counts) or time.monotonic() - self._began > _UNRECORDED_SECONDS
        )

    def _counts_of(self, snapshots: Sequence[Any]) -> list[int]:
        return [each["done"] // self._plan.thin for each in snapshots] or [0] * self._plan.chains

    def _checkpoint(self, saved: Sequence[int]) -> Checkpoint:
        snapshots = list(self._journal.chains)
        draws = [
            (index, Kept(first, *self._record.rows(np.s_[index, first:count])))
            for index, (first, count) in enumerate(zip(saved, self._counts_of(snapshots), strict=True))
            if count > first
        ]
        run = self._starts, bool(self._target.init), self._plan.draws, self.goal, self._target.evaluations
        return Checkpoint(*run, self._journal.take_stages(), snapshots, draws)

    def _draws(self, count: int, checkpoint: Checkpoint | None) -> Draws:
        plan, tallies = self._plan, [chain.tally for chain in self._chains]
        values, stats = self._record.rows(np.s_[:, :count])
        draws = Draws(values, stats, count, tallies, self._target.evaluations, plan.seed, plan.warmup, True)
        content = b"".join(pack(checkpoint.tree())) if checkpoint else None
        return replace(draws, markov=self._target.dim > 0, checkpoint=content)

    def _new_chain(self, index: int) -> Chain:
        moves, outputs = self._plan.rng(MOVES, index), self._plan.rng(OUTPUTS, index)
        state = self._sampler.init(np.array(self._starts[index]), moves)
        return Chain(state, moves, outputs, Tally.empty(self._target.dim))

    def _take_over(self, earlier: Earlier) -> bool:
        """Whether the chains are past warm-up."""
        saved, record = earlier.checkpoint, self._record
        self._target.evaluations = saved.evaluations
        restored = (new.restored(old) for new, old in zip(self._chains, saved.chains, strict=False))
        if len(chains := [chain for chain in restored if chain]) < len(self._chains):
            return False
        self._chains, self.states = chains, [chain.state for chain in chains]
        record.reserve(max(self.goal, *self._counts_of(saved.chains)))
        record.take_over(earlier.values, earlier.stats)
        for index, kept in saved.draws:
            record.put(index, *kept)
        saved.draws.clear()
        return True

    def _begin_stage(self) -> None:
        self._stage += 1
        for chain, state in zip(self._chains, self.states, strict=True):
            chain.state, chain.done = state, 0

    def _replay(self, n: int) -> None:
        for index, chain in enumerate(self._chains):
            snapshot = self._recorded.pop((self._stage, n, index), {})
            if later := chain.restored(snapshot):
                self._adopt(index, later)
                self._progress.advance(index, later.done)

    def _move(self, index: int, size: int, thin: int | None) -> Kept | None:
        chain, remote = self._chains[index], self._remote
        if remote is None:
            kept = move(chain, size, self._sampler.advance, self._work.outputs, thin)
        else:
            future = remote.submit((chain, size, thin))
            try:
                later, kept, evaluations = remote.result(future, self._workers.raise_if_stopped)
            finally:
                future.cancel()
            self._target.count(evaluations)
            self._adopt(index, later)
        self._progress.advance(index, size)
        return kept

    def _adopt(self, index: int, later: Chain) -> None:
        with suppress(StateError):
            later.state = overwrite(self.states[index], later.state)
        self._chains[index], self.states[index] = later, later.state


def _start(target: Target, plan: Plan, gradient: bool, chain: int) -> Array:
    """Chains start in pairs on opposite sides, so that mirror-image modes are both found.

    The first pair chooses with care, so that some chain finds the bulk of the mass. The others stay
    dispersed, to find whatever else there is.
    """
    pair, side = (chain, 0) if target.init else divmod(chain, 2)
    return starting_point(target, plan.rng(STARTS, pair), 2 if pair else 16, bool(side), gradient)
