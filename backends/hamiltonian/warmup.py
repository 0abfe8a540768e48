"""Warm-up in stages. Between them lost chains are rescued, and the chains pool what they have seen."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bmod.plugins import Chains, Target

from . import HamiltonianOptions
from .chain import ANY_DEPTH, OPENING, SAMPLING, TRIAL, WINDOW, Chain
from .fitting import Fitted, fit_metric
from .rescue import NEGLIGIBLE, Standing, companies, lost_chains, new_scout, rescue, standings_of
from .step_size import LARGEST_STEP

# Shares of the least length of warm-up.
_OPENING, _WINDOWS, _CLOSING = 0.2, (0.12, 0.18, 0.25), 0.25
_MORE_WINDOWS = (0.4, 0.6, 0.9, 1.3)
_MOST_OPENINGS, _MOST_ATTEMPTS = 25, 3
_FREE_OPENINGS = 2  # A chain's first ones end with no rescue.
_RUGGED_LOSS, _MOST_SCOUTED = 1.0, 32
_MOST_PARTIES, _ENOUGH_AGREEING = 3, 8
_SCOUTING_DRAWS = 200  # Unless they see several modes, scouts stop at the cost of this many draws.
_SHORTEST = 70  # With fewer iterations, stages would have too few draws to judge.

# Long trajectories are wasted while the metric is a guess, and on chains that are about to be rescued.
_OPENING_DEPTH, _WINDOW_DEPTHS = 5, (6, 7, 8)

_PROGRESS = 0.7  # The metric has settled unless the cost of a draw still falls by this factor.
MOST_ROUGH, _SHRINKAGE, _MOST_SHRINKS = 0.01, 0.75, 4

# Splitting pays near a normal. Further from one it still does in many coordinates, whose errors add up.
_NORMAL_LOSS, _MANY, _LOSS_OF_EACH = 0.3, 20, 0.3
_QUARTER = math.pi / 2
_COSTLY = 3000  # Operations.


class _Review(NamedTuple):
    standings: list[Standing]
    lost: bool  # Whether any chain was.
    climbing: bool

    @property
    def disturbed(self) -> bool:
        return self.lost or self.climbing


def _any_climbs(standings: list[Standing]) -> bool:
    return any(standing.climb > NEGLIGIBLE for standing in standings)


class Warmup:
    def __init__(
        self,
        target: Target,
        chains: Chains[Chain],
        advance: Callable[[Chain, int, Generator], object],
        options: HamiltonianOptions,
        operations: float,
        integrator: str = "leapfrog",
        most_rough: float = MOST_ROUGH,
    ) -> None:
        """`operations` is the cost of a gradient, and `most_rough` the tolerated share of rough draws."""
        self._target, self._chains, self._advance, self._options = target, chains, advance, options
        self._operations, self._integrator, self._most_rough = operations, integrator, most_rough
        self._fits: list[tuple[list[int], Fitted]] = []  # Each company of chains, with its metric.

    def run(self, n: int) -> None:
        """At least `n` iterations, and more while they have not settled."""
        with np.errstate(all="ignore"):  # A lost chain's figures may overflow.
            if n < _SHORTEST:
                self._stage(OPENING, n - n // 3, _OPENING_DEPTH + 1)
                self._stage(WINDOW, n // 3, ANY_DEPTH)
            else:
                self._open(opening := math.ceil(_OPENING * n))
                steps = self._learn_metric(n)
                if self._may_be_in_minor_mode() and self._scout(opening, _SCOUTING_DRAWS * steps):
                    self._open(opening)
                    self._learn_metric(n)
                for attempt in range(_MOST_ATTEMPTS, 0, -1):
                    self._close(length := math.ceil(_CLOSING * n))
                    # Even now, a chain may have found a region that leaves the others behind.
                    if attempt == 1 or not (review := self._review(length)).disturbed:
                        break
                    self._refit(review.standings, length // 2)
                    self._learn_metric(n)
        self._stage(SAMPLING, 0)

    def _open(self, length: int) -> None:
        """The way in from the start, which is repeated until no chain climbs or trails."""
        for turn in range(_MOST_OPENINGS):
            self._stage(OPENING, length, _OPENING_DEPTH + (turn > 0))
            standings = standings_of(self._chains.states, length // 2)
            lost = lost_chains(standings, patient=True)
            # A chain that trails so early may be on its way to a better mode than the others have found.
            if lost and turn < _FREE_OPENINGS:
                continue
            rescue(self._chains.states, standings, lost)
            if not _any_climbs(standings):
                break
        self._refit(standings, length // 2)

    def _may_be_in_minor_mode(self) -> bool:
        """Random starts find nothing in many coordinates, and a user who gave a start wants no others."""
        is_suspect = self._total("rescues") > 0 or self._is_rugged()
        return is_suspect and self._target.dim <= _MOST_SCOUTED and not self._target.init

    def _is_rugged(self) -> bool:
        return self._fits[0][1].loss > _RUGGED_LOSS

    def _scout(self, length: int, budget: float) -> bool:
        """Sends in parties of fresh chains. Returns whether the chains move to a region that one found."""
        states, chains = self._chains.states, self._chains.states[:]
        standings, agreeing, has_modes = standings_of(chains, length // 2), 0, self._total("rescues") > 0
        # Seeded by where the chains are, which the run's seed alone decides.
        rng = np.random.default_rng(chains[0].position.view(np.uint64))
        for _ in range(_MOST_PARTIES):
            states[:] = [new_scout(self._target, chain, rng) for chain in chains]
            for turn in range(_FREE_OPENINGS):
                self._stage(OPENING, length, _OPENING_DEPTH + (turn > 0))
                together = standings + standings_of(states, length // 2)
                lost = lost_chains(together, patient=False)
                if not (lost or _any_climbs(together)):
                    break
            chains[0].tally["evaluations"] += (spent := self._total("evaluations"))
            has_modes = has_modes or bool(lost_chains(together, patient=True))
            rescue(everyone := chains + states, together, lost)
            states[:] = everyone[: len(chains)]
            if lost and lost[0] < len(chains):
                return True
            budget, agreeing = budget - spent, 0 if lost else agreeing + len(chains)
            if not self._is_rugged() or (not has_modes and (budget < 0 or agreeing >= _ENOUGH_AGREEING)):
                break
        return False

    def _learn_metric(self, n: int) -> float:
        """Windows under a fixed metric, each of which ends with a better one. Returns an iteration's cost."""
        kept = 0
        for turn, share in enumerate(_WINDOWS + _MORE_WINDOWS):
            length = math.ceil(share * n)
            depth = _WINDOW_DEPTHS[turn] if turn < len(_WINDOW_DEPTHS) else ANY_DEPTH
            before = self._total("evaluations")
            self._stage(WINDOW, length, depth, kept)
            cost = self._fits[0][1].cost
            review = self._review(length, patient=turn < 1)
            disturbed = review.disturbed
            self._refit(review.standings, length if disturbed else kept + length)
            kept = 0 if disturbed else length + kept // 2
            best = self._fits[0][1]
            if turn + 1 >= len(_WINDOWS) and not disturbed and best.together and best.cost > _PROGRESS * cost:
                break
        return (self._total("evaluations") - before) / length

    def _close(self, length: int) -> None:
        """Tunes the step under the final metric, and shrinks it while trajectories come near to diverging."""
        chains = self._chains.states
        self._stage(WINDOW, length, ANY_DEPTH)
        self._share_steps()
        for members, fitted in self._fits:
            for index in members:
                if len(chains[index].metric.centre) and fitted.loss < _NORMAL_LOSS:
                    self._do_without_tree(chains[index], fitted.loss)
        # Tuning tries steps that are too long, so its rough trajectories only call for a trial.
        tolerated = self._most_rough * length * len(chains)
        for _ in range(_MOST_SHRINKS * (self._options.shrink_step and self._total("rough") > tolerated - 1)):
            self._stage(TRIAL, length)
            if self._total("rough") <= tolerated:
                break
            for chain in chains:
                chain.step["size"] *= _SHRINKAGE
                chain.tally["shrinks"] += 1
                chain.tally["depth"], chain.tally["substeps"] = ANY_DEPTH, 1

    def _do_without_tree(self, chain: Chain, loss: float) -> None:
        """A quarter of a period takes a normal to an independent point, so a few fixed steps will do."""
        # One step is accepted less often than two, which is worth it only to save a costly gradient.
        fewest = 1 if loss < 0.02 and self._operations > _COSTLY else 2 if loss < 0.15 else 3
        steps = max(fewest, math.ceil(_QUARTER / chain.step["size"][0] - 0.2))
        if steps <= 3:
            chain.tally["depth"], chain.tally["substeps"], chain.step["size"] = 1, steps, _QUARTER / steps

    def _stage(self, phase: int, length: int, depth: int | None = None, kept: int = 0) -> None:
        """Takes every chain `length` draws on, and adds them to the last `kept` of its record."""
        chains = self._chains.states
        for index, chain in enumerate(chains):
            trace, history = np.empty((2, kept + length, len(chain.position))), np.empty(kept + length)
            if kept:
                trace[:, :kept], history[:kept] = chain.trace[:, -kept:], chain.history[-kept:]
            tally = chain.tally[0]
            tally["phase"], tally["recorded"], tally["rough"] = phase, kept, 0
            tally["depth"] = depth or tally["depth"]
            chains[index] = chain._replace(trace=trace, history=history)
        self._chains.run(self._advance, length)

    def _review(self, count: int, patient: bool = False) -> _Review:
        """Compares the chains over their last `count` draws."""
        standings = standings_of(self._chains.states, count)
        if lost := lost_chains(standings, patient):
            rescue(self._chains.states, standings, lost)
        return _Review(standings, bool(lost), _any_climbs(standings))

    def _refit(self, standings: list[Standing], count: int) -> None:
        """Gives each company of chains the metric that suits their last `count` draws."""
        chains, self._fits = self._chains.states, []
        for members in companies(standings):
            traces = [chains[index].trace[:, -count:] for index in members]
            old_scale = chains[members[0]].metric.scale
            fitted = fit_metric(traces, old_scale, self._options.metric, self._operations)
            self._fits.append((members, fitted))
            dim = len(old_scale)
            near_normal = fitted.loss < (_LOSS_OF_EACH * dim if dim >= _MANY else _NORMAL_LOSS)
            split = self._integrator == "split" or (self._integrator == "auto" and near_normal)
            for index, centre in zip(members, fitted.centres, strict=True):
                chain = chains[index]
                chains[index] = chain._replace(
                    metric=fitted.metric._replace(centre=centre[: None if split else 0])
                )
                chain.step["largest"], chain.step["turns"] = _QUARTER if split else LARGEST_STEP, 0
                chain.step["size"] = np.minimum(chain.step["size"], chain.step["largest"])
        self._share_steps()

    def _share_steps(self) -> None:
        for members, fitted in self._fits:
            if fitted.together:
                steps = [self._chains.states[index].step[0] for index in members]
                size = math.exp(sum(math.log(max(step["size"], 1e-300)) for step in steps) / len(steps))
                for step in steps:
                    step["size"] = size

    def _total(self, name: str) -> int:
        return sum(int(chain.tally[0][name]) for chain in self._chains.states)
