"""The conformance check must fail backends that are wrong."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from bmod.plugins import Backend, Batch, Report, discover
from bmod.testing import ConformanceError, check_backend


@dataclass
class NoOptions:
    pass


class Walk:
    heat = 1.0

    def __init__(self, target, options):
        self.target = target

    def init(self, start, rng):
        return {"x": start, "lp": np.array(self.target.value(start))}

    def steps(self, n, rng):
        return (rng.normal(size=self.target.dim) for _ in range(n))

    def advance(self, state, n, rng):
        positions = []
        for step in self.steps(n, rng):
            value = self.target.value(state["x"] + step)
            if value - state["lp"] > -self.heat * rng.exponential():
                state.update(x=state["x"] + step, lp=np.array(value))
            positions.append(state["x"])
        return Batch(np.array(positions))


class TooHot(Walk):
    heat = 1.3


class Drifting(Walk):
    """An asymmetric proposal, without Hastings's correction."""

    def steps(self, n, rng):
        return (step + 0.1 for step in super().steps(n, rng))


class DrawsPerCall(Walk):
    def steps(self, n, rng):
        return rng.normal(size=(n, self.target.dim))


class OwnGenerator(Walk):
    def steps(self, n, rng):
        return super().steps(n, np.random.default_rng())


class TunedOutsideItsState(Walk):
    def warm_up(self, chains, n):
        self.heat = 1.3


def check(sampler, draws=6000):
    check_backend(Backend("walk", "", NoOptions, sampler, draws=draws), threads=1)


def test_a_sound_sampler_passes():
    check(Walk)


@pytest.mark.parametrize(
    ("sampler", "draws", "fault"),
    [
        (TooHot, 6000, "wrong variance"),
        (Drifting, 6000, "wrong mean"),
        (DrawsPerCall, 20, "one seed gave different draws"),
        (OwnGenerator, 20, "one seed gave different draws"),
        (TunedOutsideItsState, 20, "a resumed run gave different draws"),
        (Walk, 100, "take more draws"),
    ],
)
def test_a_faulty_sampler_fails(sampler, draws, fault):
    with pytest.raises(ConformanceError, match=fault):
        check(sampler, draws)


def test_an_approximation_that_is_narrow_and_says_nothing_fails():
    laplace = discover().backend("laplace")

    class Narrow:
        def __init__(self, target, options):
            self.method = laplace.load(target, options)

        def fit(self, draws, rng):
            fitted = self.method.fit(draws, rng)
            centre = fitted.positions.mean(axis=0)
            return replace(fitted, positions=centre + 0.7 * (fitted.positions - centre), report=Report())

    with pytest.raises(ConformanceError, match=r"correlated normal: a has the sd(.|\n)*skewed"):
        check_backend(replace(laplace, load=Narrow))
