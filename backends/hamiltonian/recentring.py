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
from bmod.plugins.target import Hierarchies, native_per_thread

from .centring import Sample, centred

_FIRST_LOOK, _FEWEST_ITERATIONS = 0.12, 20  # A share of warm-up, and a floor under it.
_LOOKS = 2
_MOST_DRAWS = 160  # Of all chains together, at one look.
_MOST_CHANGES = 4  # One reaches one more level of a nested hierarchy.


class Hamiltonian(Sampler[Any], Protocol):
    def warm_up(self, chains: Chains[Any], n: int) -> None: ...

    def report(self, chains: list[Any]) -> Report: ...


def recentring(target: Target, choice: str, load: Callable[[Target], Hamiltonian]) -> Sampler[Any]:
    try:
        hierarchies = None if choice == "centred" else target.hierarchies()
    except BmodError:
        hierarchies = None
    return _Recentring(target, hierarchies, choice, load) if hierarchies else load(target)


class _Recentred:
    """As much of a `Target` as a Hamiltonian sampler uses."""

    def __init__(self, target: Target, weights: Array) -> None:
        self.dim, self._target, self._weights = target.dim, target, weights
        self.init = target.init  # Only to tell that the user chose the starts.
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
    """Ends a warm-up whose coordinates are out of date."""


class _Watched:
    """The chains of one warm-up, of which `look` sees the latest draws each time their number has doubled.

    Until the end, `look` may answer that the chains are still on their way in. That look does not count.
    """

    def __init__(self, chains: Chains[Any], n: int, look: Callable[[Array, bool], bool]) -> None:
        self.states, self._chains, self._look = chains.states, chains, look
        self._draws: list[list[Array]] = [[] for _ in self.states]
        self._done, self._due = 0, max(_FEWEST_ITERATIONS, _FIRST_LOOK * n)
        self._looks, self._is_waiting = _LOOKS, False

    def run(self, step: Callable[[Any, int, Generator], object], n: int) -> None:
        draws = {id(state): own for state, own in zip(self.states, self._draws, strict=True)}

        def noted(state: Any, count: int, rng: Generator) -> None:
            draws[id(state)].append(cast(Batch, step(state, count, rng)).positions)

        self._chains.run(noted if self._looks else step, n)
        self._done += n
        if self._looks and self._done >= self._due:
            self._is_waiting = not self._look(self._recent(), True)
            self._looks -= not self._is_waiting
            self._due = (1.5 if self._is_waiting else 2) * self._done

    def finish(self) -> None:
        if self._is_waiting:
            self._look(self._recent(), False)

    def _recent(self) -> Array:
        first, stride = self._done // 2, -(-self._done * len(self.states) // (2 * _MOST_DRAWS))
        return np.concatenate([np.concatenate(own)[first::stride] for own in self._draws])


class _Recentring:
    def __init__(
        self,
        target: Target,
        hierarchies: Hierarchies,
        choice: str,
        load: Callable[[Target], Hamiltonian],
    ) -> None:
        self._model, self._hierarchies, self._choice, self._load = target, hierarchies, choice, load
        self._recentred: _Recentred | None = None
        self._sampler = load(target)
        self._weights, self._changes = centred(len(hierarchies.places)), 0
        self._spent = 0  # Gradients in the warm-ups that were given up.

    def init(self, start: Array, rng: Generator) -> Any:
        return self._sampler.init(start, rng)

    def warm_up(self, chains: Chains[Any], n: int) -> None:
        if self._choice == "noncentred":
            self._change(chains, Sample.at(self._hierarchies, self._positions(chains.states)).noncentred())
        while self._choice == "auto" and self._changes < _MOST_CHANGES:
            try:
                self._sampler.warm_up(watched := _Watched(chains, n, partial(self._look, chains)), n)
                return watched.finish()
            except _Changed:
                pass
        return self._sampler.warm_up(chains, n)

    def advance(self, state: Any, n: int, rng: Generator) -> Batch:
        batch = self._sampler.advance(state, n, rng)
        if not self._recentred:
            return batch
        # The energy stays that of the coordinates in which the chain moves, since E-BFMI is about those.
        x, log_jacobian = self._hierarchies.to_model(self._weights, batch.positions)
        return Batch(x, {**batch.stats, "lp": batch.stats["lp"] - log_jacobian})

    def report(self, states: list[Any]) -> Report:
        report, shares = self._sampler.report(states), dict[str, list[float]]()
        if self._recentred:
            found = iter(Sample.at(self._hierarchies, self._positions(states)).shares(self._weights).round(3))
            for name, own in self._hierarchies.variables.items():
                shares[name] = [float(next(found)) for _ in own]
        return replace(
            report,
            choices={**report.choices, "centring": shares},
            native_evaluations=self._spent + self._evaluations(report),
            findings=(*report.findings, *[_in_words(shares)] * bool(shares)),
        )

    def _look(self, chains: Chains[Any], draws: Array, may_wait: bool) -> bool:
        sample, old = Sample.at(self._hierarchies, self._in_model(draws)), self._weights
        target, as_written = self._recentred or self._model, centred(len(self._hierarchies.places))
        values, gradients = map(np.array, zip(*map(target.value_and_grad, draws), strict=True))
        with np.errstate(all="ignore"):  # A lost chain's figures may overflow.
            new = sample.fitted(old, gradients[:, self._hierarchies.places])
            if may_wait and not sample.has_arrived(old, new, values, target.dim):
                return False
            if not (sample.is_better(old, new, target.dim) or sample.bends_a_ridge(old)):
                return True
            is_needed = sample.is_better(as_written, new, target.dim)
        self._change(chains, new if is_needed else None)
        raise _Changed

    def _change(self, chains: Chains[Any], weights: Array | None) -> None:
        """Without weights, back to the model as it is written."""
        starts = self._positions(chains.states)
        self._spent += self._evaluations(self._sampler.report(chains.states))
        self._weights, self._recentred = centred(len(self._hierarchies.places)), None
        if weights is not None:
            self._weights, self._recentred = weights, _Recentred(self._model, weights)
            starts = self._hierarchies.from_model(weights, starts)
        self._sampler, self._changes = (
            self._load(cast(Target, self._recentred or self._model)),
            self._changes + 1,
        )
        chains.states[:] = [self._sampler.init(start, np.random.default_rng(0)) for start in starts]

    def _evaluations(self, report: Report) -> int:
        """bmod itself counts the calls of the model's own `value_and_grad`."""
        return report.native_evaluations + (len(self._recentred.calls) if self._recentred else 0)

    def _positions(self, states: list[Any]) -> Array:
        return self._in_model(np.array([state.position for state in states]))

    def _in_model(self, points: Array) -> Array:
        return self._hierarchies.to_model(self._weights, points)[0] if self._recentred else points


def _in_words(shares: dict[str, list[float]]) -> str:
    parts = []
    for name, own in shares.items():
        least, most = f"{min(own):.2f}", f"{max(own):.2f}"
        parts.append(f"{name} {least}" + f" to {most}" * (most != least))
    return f"Recentred for sampling (0 is non-centred, 1 is as written): {', '.join(parts)}."
