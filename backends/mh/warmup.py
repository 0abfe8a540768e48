"""Each chain learns the shape of its own region. Then all share those shapes, and one frozen kernel.

A chain that was lost needs no rescue: its first leap to another's region is accepted.
"""

import math
from collections import deque
from collections.abc import Callable
from copy import deepcopy
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array, Chains, Target
from bmod.plugins.diagnostics import diagnose

from .chain import Chain, Shapes
from .shapes import pooled, reshape
from .tempering import respaced

# Shares of warm-up at which a window ends. Short ones compound, and so soon open out a long ridge.
_OPENING = (0.0, 0.025, 0.05, 0.075, 0.1, 0.125, 0.15, 0.175, 0.2)
_LEARNING = (0.2, 0.25, 0.3, 0.4, 0.7)
_TUNED, _THINNING = 0.76, (0.8, 0.88, 1.0)
_LEAST_DRAWS = 10
_SCOUTING_RADII, _SCOUTING = (2.0, 4.0, 8.0, 16.0), (0.0, 0.015, 0.035, 0.06)
_MOST_REPEATS = 12
_WINDOWS_RECALLED = 10
_NEGLIGIBLE = 10.0  # A rise in log density.
_DRAWS_PER_EFFECTIVE = 2.0  # What thinning aims for.
_MOST_GAIN = 2.5  # The most by which sharing is trusted to cut the thinning.
_MOST_THIN, _MOST_STEPS_PER_DRAW = 50, 500


class WarmUp:
    def __init__(
        self,
        chains: Chains[Chain],
        advance: Callable[[Chain, int, Generator], object],
        target: Target,
        n: int,
        thin: int | None,
    ) -> None:
        self._chains, self._advance, self._target = chains, advance, target
        self._n, self._fixed_thin = n, thin
        self._scouted: list[Shapes] = []
        self._earlier: deque[Shapes] = deque(maxlen=_WINDOWS_RECALLED * len(chains.states))

    def run(self) -> None:
        self._set(tuning=True, thin=self._fixed_thin or 1)
        if not self._target.init and len(self._chains.states[0].ladder) == 1:
            for radius in _SCOUTING_RADII:
                self._scout(radius)
        for repeat in range(_MOST_REPEATS + 1):
            self._set(extra_iterations=repeat * int(_OPENING[-1] * self._n))
            levels = np.array([self._learn(*shares) for shares in pairwise(_OPENING)])
            if not np.any(levels[-1] - levels[len(levels) // 2] > _NEGLIGIBLE + self._noise()):
                break
        self._set(roaming=True)  # Not before, so that each chain first learns the mode that it began in.
        for shares in pairwise(_LEARNING):
            self._learn(*shares)
            self._rethin(apart=True)
        self._window(_LEARNING[-1], _TUNED)
        self._share_shapes()
        self._window(_TUNED, _THINNING[0])
        # The shared kernel may mix far better, but windows this short can miss a sticky tail.
        least = math.ceil(self._chains.states[0].tally[0]["thin"] / _MOST_GAIN)
        self._set(thin=self._fixed_thin or least)
        for shares in pairwise(_THINNING):
            self._window(*shares)
            self._rethin(apart=False, least=least)
        self._begin_window(0)

    def _scout(self, radius: float) -> None:
        """A copy of each chain runs briefly from a random point, to learn the shape of a mode near it."""

        def scatter(scout: Chain, _: int, rng: Generator) -> None:
            x = rng.uniform(-radius, radius, self._target.dim)
            if np.isfinite(value := self._target.value(x)):
                scout.positions[0], scout.replicas["log_density"] = x, value

        states = self._chains.states
        chains, states[:] = states[:], deepcopy(states)
        self._chains.run(scatter, 1)
        for shares in pairwise(_SCOUTING):
            self._earlier.clear()
            self._learn(*shares)
        self._scouted += self._earlier
        self._earlier.clear()
        for chain, scout in zip(chains, states, strict=True):
            chain.tally["evaluations"] = scout.tally["evaluations"]
        states[:] = chains

    def _set(self, **fields: int) -> None:
        for chain in self._chains.states:
            for name, value in fields.items():
                chain.tally[name] = value

    def _begin_window(self, draws: int) -> None:
        self._set(recorded=0, tuned=0, round_trips=0, leaps=0, leaps_taken=0)
        self._chains.states[:] = [
            chain._replace(
                history=np.empty((draws, *chain.positions.shape)),
                refusals=np.zeros_like(chain.refusals),
            )
            for chain in self._chains.states
        ]

    def _window(self, start: float, stop: float) -> int:
        self._begin_window(draws := int(stop * self._n) - int(start * self._n))
        self._chains.run(self._advance, draws)
        return draws

    def _learn(self, start: float, stop: float) -> list[float]:
        """Runs a window and refits to it. Returns each chain's log density at its end."""
        states = self._chains.states
        if self._window(start, stop) >= _LEAST_DRAWS:
            for chain in (chain for chain in states if chain.shapes.directions.size):
                reshape(chain)
                self._earlier.append(deepcopy(chain.shapes))
            if len(states[0].ladder) > 1:
                rates = np.mean([refusal_rates(chain) for chain in states], axis=0)
                ladder = respaced(states[0].ladder, rates)
                states[:] = [chain._replace(ladder=ladder) for chain in states]
        return [chain.replicas[0]["log_density"] for chain in states]

    def _noise(self) -> float:
        """Three sd of the difference between two log densities of a normal target."""
        return 3 * float(np.sqrt(self._chains.states[0].positions.shape[1]))

    def _rethin(self, apart: bool, least: int = 1) -> None:
        """Thins by the slowest coordinate: of the typical chain, or of all the chains together."""
        states = self._chains.states
        draws = np.stack([chain.history[:, 0] for chain in states])
        chains, length, dim = draws.shape
        if self._fixed_thin or length < 4 * _LEAST_DRAWS:
            return
        if apart:
            effective = np.median(np.nan_to_num(diagnose(draws.swapaxes(0, 1)[None]).ess_bulk), axis=0)
        else:
            figures = diagnose(draws)
            effective = np.nan_to_num(np.minimum(figures.ess_bulk, figures.ess_tail)) / chains
        needed = states[0].tally[0]["thin"] * length / max(effective.min(), 1) / _DRAWS_PER_EFFECTIVE
        self._set(
            thin=int(np.clip(np.round(needed), least, min(_MOST_THIN, _MOST_STEPS_PER_DRAW // dim + 1)))
        )

    def _share_shapes(self) -> None:
        states = self._chains.states
        shapes = pooled(
            [chain.shapes for chain in states], [*self._scouted, *self._earlier], self._target.value
        )
        states[:] = [chain._replace(shapes=shapes) for chain in states]
        self._set(tuning=False, leaping=len(self._earlier) > 0)


def refusal_rates(chain: Chain) -> Array:
    """Each pair of levels is offered a swap on every other iteration."""
    tally = chain.tally[0]
    return np.minimum(2 * chain.refusals / max(tally["recorded"] * tally["thin"], 1), 1)
