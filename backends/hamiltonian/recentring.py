"""Runs a sampler in the coordinates that suit a model's hierarchies, and hands back the model's own.

It watches the sampler's warm-up. When the draws call for another centring, warm-up starts again in the new
coordinates from where the chains are, since nothing that it has learnt carries over.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, cast

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array, Batch, BmodError, Chains, Native, Report, Sampler, Target
from bmod.plugins.target import native_per_thread

from .centring import Sample, centred
from .chain import AS_WRITTEN, SAMPLING, Chain

_FIRST_LOOK, _FEWEST_ITERATIONS = 0.12, 20  # A share of warm-up, and a floor under it.
_LOOKS = 2
_MOST_DRAWS = 160  # Of all chains together, at one look.
_MOST_CHANGES = 4  # One reaches one more level of a nested hierarchy.


class Hamiltonian(Sampler[Chain], Protocol):
    def warm_up(self, chains: Chains[Chain], n: int) -> None: ...

    def report(self, chains: list[Chain]) -> Report: ...


def recentring(target: Target, choice: str, load: Callable[[Target], Hamiltonian]) -> Sampler[Any]:
    try:
        hierarchies = None if choice == "centred" else target.hierarchies()
    except BmodError:
        hierarchies = None
    return _Recentring(target, choice, load) if hierarchies else load(target)


class _Recentred:
    """As much of a `Target` as a Hamiltonian sampler uses."""

    def __init__(self, target: Target, weights: Array) -> None:
        self.dim, self._target, self._weights = target.dim, target, weights
        self.init = target.init  # Only to tell that the user chose the starts.
        self.networks = target.networks
        self._own_native = native_per_thread(cast(Target, self))
        self.calls: list[None] = []  # Appending is safe on any thread.

    def native(self, gradient: bool = True) -> Native:
        return self._target.recentred(self._weights)

    def value_and_grad(self, y: Array) -> tuple[float, Array]:
        self.calls.append(None)
        return self._own_native().value_and_grad(y)

    def explain(self, y: Array) -> BmodError | None:
        return self._target.explain(self._target.hierarchies().to_model(self._weights, y[np.newaxis])[0][0])


class _Changed(Exception):
    """Ends a warm-up whose coordinates are out of date. Its argument is the weights of better ones."""


class _Watched:
    """The chains of one warm-up, of which `look` sees the latest draws each time their number has doubled.

    Until the end, `look` may answer that the chains are still on their way in. That look does not count.
    """

    def __init__(
        self,
        chains: Chains[Chain],
        advance: Callable[[Chain, int, Generator], Batch],
        n: int,
        look: Callable[[Array, bool], bool],
        looks: int,
    ) -> None:
        self.states, self._chains, self._advance, self._look = chains.states, chains, advance, look
        self._draws: list[list[Array]] = [[] for _ in self.states]
        self._done, self._due = 0, max(_FEWEST_ITERATIONS, _FIRST_LOOK * n)
        self._looks, self._is_waiting = looks, False

    def run(self, step: object, n: int) -> None:
        """`advance` leads to `step`, and is the one that bmod can checkpoint and send to workers."""
        self._chains.run(self._advance, n)
        if not self._looks or self.states[0].tally[0]["scouting"]:
            return
        for own, chain in zip(self._draws, self.states, strict=True):
            own.append(chain.trace[0, len(chain.history) - n :].copy())  # A view would keep it all.
        self._done += n
        if self._done >= self._due:
            self._is_waiting = not self._look(self._recent(), True)
            self._looks -= not self._is_waiting
            self._due = (1.5 if self._is_waiting else 2) * self._done

    def finish(self) -> None:
        if self._is_waiting:
            self._look(self._recent(), False)

    def _recent(self) -> Array:
        first, stride = self._done // 2, -(-self._done * len(self.states) // (2 * _MOST_DRAWS))
        return np.concatenate([np.concatenate(own)[first::stride] for own in self._draws])


class _Coordinates:
    """The sampler for one centring. Without any weights, the model is as it is written."""

    def __init__(self, model: Target, weights: Array, load: Callable[[Target], Hamiltonian]) -> None:
        self.weights, self.hierarchies = weights, model.hierarchies()
        self.recentred = _Recentred(model, weights) if weights.size else None
        self.target = cast(Target, self.recentred or model)
        self.sampler = load(self.target)

    def in_model(self, points: Array) -> Array:
        return self.hierarchies.to_model(self.weights, points)[0] if self.recentred else points

    def positions(self, chains: list[Chain]) -> Array:
        return self.in_model(np.array([chain.position for chain in chains]))

    def count_calls(self, chains: list[Chain]) -> None:
        """bmod itself counts those of the model's own `value_and_grad`."""
        if self.recentred:
            chains[0].tally["evaluations"] += len(self.recentred.calls)
            self.recentred.calls.clear()


class _Recentring:
    def __init__(self, target: Target, choice: str, load: Callable[[Target], Hamiltonian]) -> None:
        self._model, self._hierarchies, self._choice, self._load = target, target.hierarchies(), choice, load
        self._known: dict[bytes, _Coordinates] = {}

    def init(self, start: Array, rng: Generator) -> Chain:
        return self._coordinates(AS_WRITTEN).sampler.init(start, rng)

    def warm_up(self, chains: Chains[Chain], n: int) -> None:
        now = self._coordinates(AS_WRITTEN)
        if self._choice == "noncentred":
            weights = Sample.at(self._hierarchies, now.positions(chains.states)).noncentred()
            now = self._change(chains.states, now, weights)
        for changes in range(_MOST_CHANGES + 1):
            looks = _LOOKS if self._choice == "auto" and changes < _MOST_CHANGES else 0
            watched = _Watched(chains, self.advance, n, partial(self._look, now), looks)
            try:
                now.sampler.warm_up(watched, n)
                watched.finish()
                break
            except _Changed as change:
                now = self._change(chains.states, now, *change.args)
        now.count_calls(chains.states)

    def advance(self, chain: Chain, n: int, rng: Generator) -> Batch:
        batch = self._coordinates(chain.centring).sampler.advance(chain, n, rng)
        if not chain.centring.size or chain.tally[0]["phase"] != SAMPLING:
            return batch
        # The energy stays that of the coordinates in which the chain moves, since E-BFMI is about those.
        x, log_jacobian = self._hierarchies.to_model(chain.centring, batch.positions)
        return Batch(x, {**batch.stats, "lp": batch.stats["lp"] - log_jacobian})

    def report(self, chains: list[Chain]) -> Report:
        now = self._coordinates(chains[0].centring)
        report, shares = now.sampler.report(chains), dict[str, list[float]]()
        if now.recentred:
            found = iter(Sample.at(self._hierarchies, now.positions(chains)).shares(now.weights).round(3))
            for name, own in self._hierarchies.variables.items():
                shares[name] = [float(next(found)) for _ in own]
        return replace(
            report,
            choices={**report.choices, "centring": shares},
            findings=(*report.findings, *[_in_words(shares)] * bool(shares)),
        )

    def _coordinates(self, weights: Array) -> _Coordinates:
        if (key := weights.tobytes()) not in self._known:
            self._known.setdefault(key, _Coordinates(self._model, weights, self._load))
        return self._known[key]

    def _look(self, now: _Coordinates, draws: Array, may_wait: bool) -> bool:
        sample, dim = Sample.at(self._hierarchies, now.in_model(draws)), self._model.dim
        as_written = centred(len(self._hierarchies.places))
        old = now.weights if now.recentred else as_written
        values, gradients = map(np.array, zip(*map(now.target.value_and_grad, draws), strict=True))
        with np.errstate(all="ignore"):  # A lost chain's figures may overflow.
            new = sample.fitted(old, gradients[:, self._hierarchies.places])
            if may_wait and not sample.has_arrived(old, new, values, dim):
                return False
            if not (sample.is_better(old, new, dim) or sample.bends_a_ridge(old)):
                return True
            raise _Changed(new if sample.is_better(as_written, new, dim) else AS_WRITTEN)

    def _change(self, chains: list[Chain], old: _Coordinates, weights: Array) -> _Coordinates:
        """Starts the chains afresh from where they are, in the coordinates that `weights` give."""
        old.count_calls(chains)
        new, starts = self._coordinates(np.ascontiguousarray(weights)), old.positions(chains)
        if new.recentred:
            starts = self._hierarchies.from_model(weights, starts)
        for index, (spent, start) in enumerate(zip(chains, starts, strict=True)):
            chains[index] = new.sampler.init(start, np.random.default_rng(0))._replace(centring=new.weights)
            chains[index].tally["evaluations"] = spent.tally["evaluations"]
        return new


def _in_words(shares: dict[str, list[float]]) -> str:
    parts = []
    for name, own in shares.items():
        least, most = f"{min(own):.2f}", f"{max(own):.2f}"
        parts.append(f"{name} {least}" + f" to {most}" * (most != least))
    return f"Recentred for sampling (0 is non-centred, 1 is as written): {', '.join(parts)}."
