"""Adaptive Metropolis as a chain backend."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array, Batch, Chains, Doubt, Report, Target
from bmod.plugins.kernels import Kernel, Model, compiled, copy, uniform
from bmod.plugins.target import native_per_thread

from . import MhOptions
from .chain import Chain, new_chain
from .moves import Workspace, leap, new_workspace, sweep
from .tempering import first_ladder, log_reference, swap
from .warmup import WarmUp, refusal_rates

_MOST_LEAPS = 4  # In one iteration.
_MANY_DIMENSIONS = 50
_FEW_ROUND_TRIPS = 20


class Metropolis:
    def __init__(self, target: Target, options: MhOptions) -> None:
        self._target, self._options = target, options
        self._native = native_per_thread(target, gradient=False)

    def init(self, start: Array, rng: Generator) -> Chain:
        ladder = first_ladder(self._options.temperatures)
        return new_chain(start, self._target.value(start), log_reference(start), ladder)

    def warm_up(self, chains: Chains[Chain], n: int) -> None:
        with np.errstate(all="ignore"):  # The draws of an improper target overflow.
            WarmUp(chains, self.advance, self._target, n, self._options.sweeps).run()

    def advance(self, chain: Chain, n: int, rng: Generator) -> Batch:
        native, dim = self._native(), self._target.dim
        positions, stats, work = np.empty((n, dim)), np.zeros((2, n)), new_workspace(dim)
        if fault := _advance(Model(native.function, native.context), chain, work, rng, positions, stats):
            native.raise_fault(fault, work.proposal)
        return Batch(positions, {"lp": stats[0], "acceptance_rate": stats[1]})

    def report(self, chains: list[Chain]) -> Report:
        tallies = np.concatenate([chain.tally for chain in chains])
        choices: dict[str, Any] = {
            "sweeps": int(tallies["thin"][0]),
            "extra_warmup": int(tallies["extra_iterations"][0]),
            "evaluations": int(tallies["evaluations"].sum()),
            "shapes": len(chains[0].shapes.centre),
            "leap_acceptance": float(tallies["leaps_taken"].sum() / max(tallies["leaps"].sum(), 1)),
        }
        if self._options.temperatures > 1:
            choices["ladder"] = chains[0].ladder.tolist()
            choices["barrier"] = float(np.mean([refusal_rates(chain).sum() for chain in chains]))
            choices["round_trips"] = int(tallies["round_trips"].sum())
        return Report(tuple(self._doubts(choices)), choices)

    def _doubts(self, choices: dict[str, Any]) -> Iterator[Doubt]:
        if self._target.dim > _MANY_DIMENSIONS:
            yield Doubt(
                f"With {self._target.dim} parameters, Metropolis explores slowly, and may miss a region "
                "without a sign. If the model has a gradient, use the nuts backend."
            )
        if (trips := choices.get("round_trips", _FEW_ROUND_TRIPS)) < _FEW_ROUND_TRIPS:
            enough = max(2 * self._options.temperatures, int(2 * choices["barrier"]) + 1)
            yield Doubt(
                f"Only {trips} replicas went from the coldest temperature to the hottest and back, so "
                f"modes may be missing or wrongly weighed. Try --temperatures {enough}, or more draws."
            )


@Kernel
def _advance(
    model: Model, chain: Chain, work: Workspace, rng: Generator, positions: Array, stats: Array
) -> int:
    tally = chain.tally[0]
    for draw in range(len(positions)):
        for _ in range(tally["thin"]):
            fault, taken = _iterate(model, chain, work, rng)
            if fault:
                return fault
            stats[1, draw] += taken / (tally["thin"] * positions.shape[1])
        copy(chain.positions[0], positions[draw])
        stats[0, draw] = chain.replicas[0]["log_density"]
        if tally["recorded"] < len(chain.history):
            for level in range(len(chain.ladder)):
                copy(chain.positions[level], chain.history[tally["recorded"], level])
        tally["recorded"] += 1
    return 0


@compiled
def _iterate(model: Model, chain: Chain, work: Workspace, rng: Generator) -> tuple[int, int]:
    """Leaps and then a sweep, or all in the opposite order, so that the whole is reversible too.

    Returns 0 or the model's fault, and the steps that level 0 took.
    """
    tally, backward, taken = chain.tally[0], uniform(rng) < 0.5, 0
    leaps = min(1 + len(work.proposal) // 2, _MOST_LEAPS) if tally["leaping"] else 0
    for turn in range(leaps + 1):
        if turn == (0 if backward else leaps):
            for level in range(len(chain.ladder) - 1, -1, -1):
                fault, taken = sweep(model, chain, level, backward, work, rng)
                if fault:
                    return fault, 0
        else:
            fault = leap(model, chain, work, rng)
            if fault:
                return fault, 0
    if len(chain.ladder) > 1:
        swap(chain, rng)
    tally["iteration"] += 1
    tally["tuned"] += 1
    return 0, taken
