import threading
from dataclasses import dataclass

import numpy as np
import pytest
from toy_targets import ToyTarget, sample, standard_normal

from bmod.grammar.errors import EvaluationError
from bmod.plugins import Approximated, Backend, Doubt, OptionError, Report


def test_draws_depend_on_the_seed_but_not_on_threads_or_on_the_clock(monkeypatch):
    target = ToyTarget(standard_normal, 50, fast=True)
    one, three, other = sample(target), sample(target, threads=3), sample(target, seed=2)
    monkeypatch.setattr("bmod.sampling.turns._PIECE_SECONDS", 0)
    piecemeal = sample(target, threads=2)

    for again in (three, piecemeal):
        np.testing.assert_array_equal(again.positions, one.positions)
        np.testing.assert_equal(again.stats, one.stats)
        assert again.gradient_evaluations == one.gradient_evaluations
    assert len(np.unique([one.positions[:, -1, 0], other.positions[:, -1, 0]])) == 8


def test_a_run_without_a_seed_can_be_repeated_from_the_one_it_drew():
    target = ToyTarget(standard_normal, 50, fast=True)
    first = sample(target, seed=None, draws=5)

    np.testing.assert_array_equal(sample(target, seed=first.seed, draws=5).positions, first.positions)


def test_every_gradient_is_counted():
    target = ToyTarget(standard_normal, 2)
    draws = sample(target, chains=2, warmup=150, draws=30)

    assert draws.positions.shape == (2, 30, 2)
    assert {values.shape for values in draws.stats.values()} == {(2, 30)}
    assert draws.gradient_evaluations == target.calls


def test_a_model_without_parameters_runs():
    draws = sample(ToyTarget(lambda x, gradient: -2.5, 0), draws=7)

    assert draws.positions.shape == (4, 7, 0)
    assert np.all(draws.stats["lp"] == -2.5)


def nan_gradient(x, gradient):
    gradient[:] = np.nan
    return 0.0


@pytest.mark.parametrize(
    ("density", "dim", "reason"),
    [
        (lambda x, gradient: -np.inf, 2, "the toy rejects"),
        (lambda x, gradient: -np.inf, 0, "the toy rejects"),
        (lambda x, gradient: np.nan, 2, "the log density is nan"),
        (nan_gradient, 2, "the gradient is not finite"),
    ],
)
def test_the_lack_of_a_starting_point_is_explained(density, dim, reason):
    with pytest.raises(EvaluationError, match=f"no starting point works: {reason}"):
        sample(ToyTarget(density, dim), threads=2)


def test_a_support_far_from_zero_is_found():
    def density(x, gradient):
        return standard_normal(x - 60, gradient) if x[0] > 50 else -np.inf

    assert sample(ToyTarget(density, 1), warmup=100, draws=50).positions.mean() == pytest.approx(60, abs=1)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_fault_stops_every_chain_and_is_raised_with_its_position(threads, monkeypatch):
    def density(x, gradient):
        if x[0] > 3:
            raise EvaluationError("index out of range")
        return standard_normal(x, gradient)

    monkeypatch.setattr("bmod.sampling.workers._GRACE_SECONDS", 600)
    target, before = ToyTarget(density, 1), set(threading.enumerate())
    with pytest.raises(EvaluationError, match="index out of range"):
        sample(target, threads=threads, draws=10**6)

    assert all(native.cancelled.is_set() for native in target.natives)
    assert threads > 1 or target.faulted_at[0] > 3
    assert "bmod-worker" not in [thread.name for thread in set(threading.enumerate()) - before]


@pytest.mark.parametrize(
    "setting", [{"chains": 0}, {"draws": 0}, {"draws": 1.5}, {"warmup": -1}, {"seed": -1}, {"threads": 0}]
)
def test_settings_out_of_range_are_refused(setting):
    with pytest.raises(OptionError, match=f"{next(iter(setting))} must be"):
        sample(ToyTarget(standard_normal, 1), **setting)


@dataclass
class NoOptions:
    pass


class NewtonStep:
    def __init__(self, target, options):
        self.target = target

    def fit(self, draws, rng):
        mode = 1 + self.target.value_and_grad(np.ones(2))[1]
        report = Report((Doubt("only a guess", severe=True),), {"steps": 1})
        return Approximated(rng.normal(mode, 1, (draws, 2)), report, {"mode": mode})


def test_an_approximation_gives_one_chain_and_its_own_verdict():
    draws = sample(ToyTarget(standard_normal, 2), Backend("newton", "A toy", NoOptions, NewtonStep, draws=12))

    assert draws.positions.shape == (1, 12, 2)
    assert not draws.markov
    assert draws.doubts == (Doubt("only a guess", severe=True),)
    assert (draws.choices, draws.gradient_evaluations) == ({"steps": 1}, 1)
    assert draws.extras["mode"].tolist() == [0, 0]
