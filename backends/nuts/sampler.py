"""NUTS as a chain backend."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bmod.plugins import Array, Batch, Chains, Report, Target
from bmod.plugins.kernels import Kernel, Model, copy
from bmod.plugins.target import native_per_thread

from ..hamiltonian.chain import SAMPLING, Chain, new_chain
from ..hamiltonian.report import report
from ..hamiltonian.warmup import MOST_ROUGH, Warmup
from . import NutsOptions
from .trajectory import Workspace, new_workspace
from .transition import STATS, transition

_MOST_HALVED = 0.05  # With a larger share of such draws, a shorter step for all of them costs less.


class Nuts:
    def __init__(self, target: Target, options: NutsOptions) -> None:
        self._target, self._options = target, options
        self._native = native_per_thread(target)

    def init(self, start: Array, rng: Generator) -> Chain:
        return new_chain(self._target, start, self._options.target_accept)

    def warm_up(self, chains: Chains[Chain], n: int) -> None:
        options, operations = self._options, self._native().operations
        most_rough = _MOST_HALVED if options.max_halvings else MOST_ROUGH
        Warmup(self._target, chains, self.advance, options, operations, options.integrator, most_rough).run(n)

    def advance(self, chain: Chain, n: int, rng: Generator) -> Batch:
        dim, max_depth, native = self._target.dim, self._options.max_depth, self._native()
        model, work = Model(native.function, native.context), new_workspace(dim, max_depth)
        positions, stats = np.empty((n, dim)), np.zeros(n, STATS)
        if fault := _advance(
            model, chain, max_depth, self._options.max_halvings, work, rng, positions, stats
        ):
            native.raise_fault(fault, chain.failure)
        return Batch(positions, {name: stats[name] for name in STATS.names or ()})

    def report(self, chains: list[Chain]) -> Report:
        limit = f"the tree depth limit of {self._options.max_depth}"
        return report(self._target, chains, limit, "raise max_depth")


@Kernel
def _advance(
    model: Model,
    chain: Chain,
    max_depth: int,
    max_halvings: int,
    work: Workspace,
    rng: Generator,
    positions: Array,
    stats: NDArray[np.void],
) -> int:
    tally = chain.tally[0]
    for index in range(len(positions)):
        draw = stats[index]
        fault = transition(model, chain, max_depth, max_halvings, work, rng, draw)
        if fault:
            return fault
        copy(chain.position, positions[index])
        if tally["phase"] == SAMPLING:
            tally["draws"] += 1
            tally["halved_draws"] += draw["halvings"] > 0
            tally["rejected_draws"] += draw["rejected"]
            tally["cut_short_draws"] += draw["reached_max_treedepth"]
        tally["evaluations"] += draw["n_steps"]
    return 0
