"""Static HMC as a chain backend."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bmod.plugins import Array, Batch, Chains, Report, Target
from bmod.plugins.kernels import Kernel, Model, compiled, copy, uniform
from bmod.plugins.target import native_per_thread

from ..hamiltonian.adaptation import adapt
from ..hamiltonian.chain import SAMPLING, Chain, new_chain
from ..hamiltonian.integrator import (
    DISPLACEMENT,
    GRADIENT,
    MOST_ENERGY_ERROR,
    POSITION,
    ROUGH_ENERGY_ERROR,
    integrate,
    kinetic_energy,
    launch,
    new_points,
    stride_of,
)
from ..hamiltonian.report import report
from ..hamiltonian.step_size import jittered_step
from ..hamiltonian.warmup import Warmup
from . import HmcOptions
from .path import jittered_length, new_path, path_length, tune_path

_MOST_STEPS = 1024

_FIXED = np.dtype([("steps", np.int64), ("step_size", float)])  # Zero where warm-up is to choose.
_STATS = np.dtype(
    [
        *((name, float) for name in ("lp", "energy", "energy_error", "step_size", "acceptance_rate")),
        ("n_steps", np.int64),
        *((name, bool) for name in ("diverging", "rejected")),
    ],
    align=True,
)


class Hmc:
    def __init__(self, target: Target, options: HmcOptions) -> None:
        self._target, self._options = target, options
        self._fixed = np.array([(options.steps or 0, options.step_size or 0)], _FIXED)
        self._native = native_per_thread(target)

    def init(self, start: Array, rng: Generator) -> Chain:
        return new_chain(self._target, start, self._options.target_accept)._replace(own=new_path(len(start)))

    def warm_up(self, chains: Chains[Chain], n: int) -> None:
        Warmup(self._target, chains, self.advance, self._options, self._native().operations).run(n)

    def advance(self, chain: Chain, n: int, rng: Generator) -> Batch:
        dim, native = self._target.dim, self._native()
        model, points, value = Model(native.function, native.context), new_points(2, dim), np.empty(1)
        positions, stats = np.empty((n, dim)), np.zeros(n, _STATS)
        if fault := _advance(model, chain, self._fixed, points, value, rng, positions, stats):
            native.raise_fault(fault, chain.failure)
        return Batch(positions, {name: stats[name] for name in _STATS.names or ()})

    def report(self, chains: list[Chain]) -> Report:
        common = report(self._target, chains, f"{_MOST_STEPS} steps", "set steps")
        choices = dict(common.choices)
        if self._options.step_size:
            del choices["step_size"]
        if not self._options.steps:
            choices["path_length"] = [path_length(chain.own, 0.5) for chain in chains]
        return replace(common, choices=choices)


@Kernel
def _advance(
    model: Model,
    chain: Chain,
    fixed: NDArray[np.void],
    points: Array,
    value: Array,
    rng: Generator,
    positions: Array,
    stats: NDArray[np.void],
) -> int:
    tally = chain.tally[0]
    for index in range(len(positions)):
        draw = stats[index]
        step = draw["step_size"] = fixed[0]["step_size"] or jittered_step(chain.step[0], rng)
        wanted, most = jittered_length(chain.own, rng) / step, min(1 << tally["depth"], _MOST_STEPS)
        steps = fixed[0]["steps"] or (max(1, int(wanted + 0.5)) if wanted < most else most)
        fault, moved, log_weight, end = _transition(model, chain, steps, points, value, rng, draw)
        if fault:
            return fault
        copy(chain.position, positions[index])
        if tally["phase"] != SAMPLING:
            weight, rough = math.exp(-abs(log_weight)), draw["energy_error"] > ROUGH_ENERGY_ERROR
            adapt(
                chain,
                moved,
                math.exp(min(log_weight, 0.0)),
                2 * weight / (1 + weight),
                rough or draw["diverging"],
            )
            if log_weight > -math.inf:
                tune_path(chain.own, points[end, DISPLACEMENT])
        else:
            tally["draws"] += 1
            tally["rejected_draws"] += draw["rejected"]
            tally["cut_short_draws"] += wanted > most and not fixed[0]["steps"]
        tally["evaluations"] += draw["n_steps"]
    return 0


@compiled
def _transition(
    model: Model, chain: Chain, steps: int, points: Array, value: Array, rng: Generator, stats: Any
) -> tuple[int, bool, float, int]:
    """Moves the chain and fills `stats`, which comes zeroed but for the step size.

    Returns 0 or the model's fault, whether the chain moved, and the log weight and slot of the last sound
    point. Warm-up tunes on that point, because no step is small enough to avoid an edge of the support.
    """
    tally = chain.tally[0]
    launch(chain.metric, chain.position, chain.gradient, rng, points)
    log_density = stats["lp"] = tally["log_density"]
    start_energy = stats["energy"] = kinetic_energy(points[0]) - log_density
    log_weight, end, stride = -math.inf, 0, stride_of(chain.metric, stats["step_size"])
    for _ in range(steps):
        code = integrate(model, chain.metric, stride, points, end, 1 - end, value)
        stats["n_steps"] += 1
        # Where the model fails, the energy halfway tells a blown-up step from an edge of the support.
        log_density = value[0] if code == 0 else log_density
        error = stats["energy_error"] = kinetic_energy(points[1 - end]) - log_density - start_energy
        diverged = not -math.inf < error < MOST_ENERGY_ERROR
        if code < 0 or (code > 0 and not diverged):
            copy(points[1 - end, POSITION], chain.failure)
        if diverged or code:
            stats["diverging"], stats["rejected"] = diverged, not diverged
            return min(code, 0), False, -math.inf if diverged else log_weight, end
        log_weight, end = -error, 1 - end

    stats["acceptance_rate"] = math.exp(min(log_weight, 0.0))
    moved = uniform(rng) < stats["acceptance_rate"]
    if moved:
        copy(points[end, POSITION], chain.position)
        copy(points[end, GRADIENT], chain.gradient)
        stats["lp"] = tally["log_density"] = log_density
        stats["energy"] = start_energy - log_weight
    return 0, moved, log_weight, end
