"""The textbook random walk: a normal step of one fixed size in every coordinate."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array, Batch, Report, Target
from bmod.plugins.kernels import Kernel, Model, copy, evaluate, fill_normal, uniform
from bmod.plugins.target import native_per_thread

from .moves import acceptance


class Walker(NamedTuple):
    position: Array
    log_density: Array  # These two have one element.
    sd: Array


class PlainWalk:
    def __init__(self, target: Target, sd: float, thin: int) -> None:
        self._target, self._sd, self._thin = target, sd, thin
        self._native = native_per_thread(target, gradient=False)

    def init(self, start: Array, rng: Generator) -> Walker:
        return Walker(np.array(start, float), np.array([self._target.value(start)]), np.array([self._sd]))

    def advance(self, walker: Walker, n: int, rng: Generator) -> Batch:
        native, dim = self._native(), self._target.dim
        positions, stats, work = np.empty((n, dim)), np.zeros((2, n)), np.empty((3, dim))
        model = Model(native.function, native.context)
        if fault := _walk(model, walker, self._thin, work, rng, positions, stats):
            native.raise_fault(fault, work[0])
        return Batch(positions, {"lp": stats[0], "acceptance_rate": stats[1]})

    def report(self, walkers: list[Walker]) -> Report:
        return Report(choices={"sweeps": self._thin})


@Kernel
def _walk(
    model: Model, walker: Walker, thin: int, work: Array, rng: Generator, positions: Array, stats: Array
) -> int:
    proposal, value, unused = work[0], work[1], work[2]
    for draw in range(len(positions)):
        for _ in range(thin):
            fill_normal(rng, proposal)
            for i in range(len(proposal)):
                proposal[i] = walker.position[i] + walker.sd[0] * proposal[i]
            code = evaluate(model, proposal, value, unused)
            if code < 0:
                return code
            if uniform(rng) < acceptance(value[0] - walker.log_density[0]):
                copy(proposal, walker.position)
                walker.log_density[0] = value[0]
                stats[1, draw] += 1 / thin
        copy(walker.position, positions[draw])
        stats[0, draw] = walker.log_density[0]
    return 0
