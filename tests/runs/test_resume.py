import math
import os
import threading
from dataclasses import dataclass, make_dataclass
from pathlib import Path

import arviz
import h5py
import numpy as np
import pytest
from running import NONE, assert_same_draws

import bmod
from bmod import resume
from bmod.plugins import Backend, Batch, OptionError
from bmod.sampling import chains

QUIET = {"threads": 1, "progress": False}


@pytest.fixture
def moves(monkeypatch):
    """Counts iterations, a few at a time with a snapshot after each, and stops a run after `limit`."""
    monkeypatch.setattr("bmod.sampling.turns.PIECE_VALUES", 150)
    monkeypatch.setattr("bmod.sampling.journal._COST_SHARE", math.inf)
    monkeypatch.setattr("bmod.sampling.chains._UNRECORDED_SECONDS", -1)
    counter, move = make_dataclass("Counter", ["count", "limit"])(0, math.inf), chains.move
    lock = threading.Lock()

    def counted(chain, n, *others):
        if counter.count >= counter.limit:
            counter.limit = math.inf
            raise KeyboardInterrupt
        with lock:
            counter.count += n
        return move(chain, n, *others)

    monkeypatch.setattr(chains, "move", counted)
    return counter


@dataclass(slots=True)
class Walker:
    x: np.ndarray
    learnt: dict


class Walk:
    """Its state is replaced, grown and changed in place, and warm-up holds on to it."""

    def __init__(self, target, options):
        self.target = target

    def init(self, start, rng):
        return Walker(start, {"lp": np.float64(self.target.value(start)), "taken": 0})

    def warm_up(self, chains, n):
        held = list(chains.states)
        for _ in range(3):
            chains.run(self.advance, n // 3)
            for state in held:
                state.learnt["width"] = [np.full(self.target.dim, 1 + state.learnt["taken"] / n)]

    def advance(self, state, n, rng):
        positions = np.empty((n, self.target.dim))
        for draw in range(n):
            proposal = rng.normal(state.x, state.learnt.get("width", [1])[0])
            if (lp := self.target.value(proposal)) - state.learnt["lp"] > -rng.exponential():
                state.x = proposal
                state.learnt.update(lp=np.float64(lp), taken=state.learnt["taken"] + 1)
            positions[draw] = state.x
        return Batch(positions)


class Opaque(Walk):
    def init(self, start, rng):
        state = super().init(start, rng)
        state.learnt["stranger"] = {1, 2}
        return state


WALK, OPAQUE = (Backend(kind.__name__, "", NONE, kind) for kind in (Walk, Opaque))


@pytest.mark.parametrize("backend", ["nuts", "hmc", "mh", WALK])
@pytest.mark.parametrize("share", [0.15, 0.9], ids=["in warm-up", "in sampling"])
def test_a_stopped_run_goes_on_to_the_same_draws_and_repeats_nothing(schools, folder, moves, backend, share):
    settings = {"chains": 2, "draws": 200, "warmup": 90, "thin": 3, "seed": 5, **QUIET}
    whole = schools.sample(backend, **settings)
    total, moves.count, moves.limit = moves.count, 0, share * moves.count
    with pytest.raises(KeyboardInterrupt):
        schools.sample(backend, **settings)
    (path,) = Path("fits").iterdir()
    if share < 0.5:
        with pytest.raises(bmod.BmodError, match="no draws yet"):
            bmod.open_fit(path)
    else:
        part = bmod.open_fit(path)
        assert 0 < part.run.draws < 67
        assert not part.trustworthy
        np.testing.assert_array_equal(part["fresh"], whole["fresh"][:, : part.run.draws])

    again = resume(path, backend=None if isinstance(backend, str) else backend, threads=2, progress=False)

    assert_same_draws(again, whole)
    assert (again.doubts, again.run.choices) == (whole.doubts, whole.run.choices)
    assert moves.count == total
    assert_same_draws(bmod.open_fit(path), whole)
    assert list(Path("fits").iterdir()) == [path]


def test_a_run_that_goes_on_by_itself_is_resumed_to_the_same_length(schools, folder, moves, monkeypatch):
    monkeypatch.setattr("bmod.sampling.turns.PIECE_VALUES", 5000)
    settings = {"chains": 2, "ess": 4000, "seed": 2, "init": {"mu": 3}, **QUIET}
    whole = schools.sample(**settings)
    assert whole.run.draws > 2000
    total, moves.count, moves.limit = moves.count, 0, 100
    with pytest.raises(KeyboardInterrupt):
        schools.sample(output="a.nc", **settings)
    moves.limit = total - 1000
    with pytest.raises(KeyboardInterrupt):
        resume("a.nc", **QUIET)

    assert_same_draws(resume("a.nc", **QUIET), whole)


def test_a_state_that_is_not_arrays_is_resumed_from_the_start(schools, folder, moves):
    settings = {"chains": 2, "draws": 50, "warmup": 9, "seed": 1, **QUIET}
    moves.limit = 80
    with pytest.raises(KeyboardInterrupt):
        schools.sample(OPAQUE, output="a.nc", **settings)
    assert bmod.open_fit("a.nc").run.draws > 0

    assert_same_draws(resume("a.nc", backend=OPAQUE, **QUIET), schools.sample(OPAQUE, **settings))


def test_a_finished_fit_is_taken_further(examples, folder):
    model = bmod.load(examples / "short" / "varying.bmod")
    short, long = (model.sample(draws=draws, seed=1, **QUIET) for draws in (100, 250))
    short.save("a.nc")

    for further in (resume(short, draws=250, **QUIET), resume("a.nc", draws=250, output="b.nc", **QUIET)):
        assert_same_draws(further, long)
        assert further.axes == long.axes
        assert further.gradient_evaluations == long.gradient_evaluations
    assert [bmod.open_fit(name).run.draws for name in ("a.nc", "b.nc")] == [100, 250]
    assert resume("b.nc", **QUIET).run.draws == 250
    assert min(row.ess for row in resume("b.nc", ess=1000, **QUIET).summary().judged()) > 900
    assert arviz.from_netcdf("b.nc").posterior.sizes["draw"] > 250
    with pytest.raises(OptionError, match="already has 100"):
        resume("a.nc", draws=50)


def test_a_large_checkpoint_grows_at_its_end_and_a_torn_record_costs_only_itself(
    schools, folder, moves, monkeypatch
):
    settings = {"chains": 2, "draws": 600, "seed": 1, **QUIET}
    whole = schools.sample(**settings)
    monkeypatch.setattr("bmod.runs.keeping._ALWAYS_REWRITTEN", 0)
    monkeypatch.setattr("bmod.runs.keeping.CHECKPOINT_SECONDS", 0)
    due, sizes, watchers, counted = [moves.count - left for left in (400, 300, 200)], [], [], chains.move
    monkeypatch.setattr("bmod.runs.keeping.Keeper._rescue", lambda *_: None)  # As after kill -9.
    watch = bmod.runs.keeping.Keeper.watch
    monkeypatch.setattr("bmod.runs.keeping.Keeper.watch", lambda *_: None)
    monkeypatch.setattr("bmod.runs.keeping.Keeper.expect", lambda keeper, *_: watchers.append(keeper))
    monkeypatch.setattr(chains.Chains, "begin", _noting(chains.Chains.begin, watchers))

    def watched(*arguments):
        if due and moves.count >= due[0]:
            del due[0]
            watch(*watchers[:2])
            sizes.append(Path("a.nc").stat().st_size)
        return counted(*arguments)

    monkeypatch.setattr(chains, "move", watched)
    moves.count, moves.limit = 0, moves.count - 100
    with pytest.raises(KeyboardInterrupt):
        schools.sample(output="a.nc", **settings)
    assert sizes[0] < sizes[1] < sizes[2] < 2 * sizes[0]
    os.truncate("a.nc", sizes[2] - 5)
    assert arviz.from_netcdf("a.nc").posterior.sizes["draw"] < 420
    moves.count = 0

    assert_same_draws(resume("a.nc", **QUIET), whole)
    assert 280 < moves.count <= 300


def _noting(method, objects):
    return lambda self, *arguments: objects.append(self) or method(self, *arguments)


def test_an_unfinished_run_never_replaces_an_earlier_fit(schools, folder, moves):
    earlier = schools.sample(draws=10, seed=1, output="a.nc", **QUIET).path.read_bytes()
    os.utime("a.nc", (1, 1))
    moves.count, moves.limit = 0, 50
    with pytest.raises(KeyboardInterrupt):
        schools.sample(draws=20, seed=2, output="a.nc", **QUIET)
    assert Path("a.nc").read_bytes() == earlier
    assert Path("a-unfinished-1.nc").exists()

    assert resume("a.nc", **QUIET).run.seed == bmod.open_fit("a.nc").run.seed == 2
    assert list(folder.iterdir()) == [folder / "a.nc"]


def test_what_cannot_be_resumed_says_why(schools, folder):
    with pytest.raises(bmod.BmodError, match="has no checkpoint"):
        resume(Path(__file__).parents[1] / "api" / "format-1.nc", draws=5000, output="a.nc")
    with pytest.raises(bmod.BmodError, match="laplace runs no chains"):
        resume(bmod.compile("x ~ normal(0, 1)").sample("laplace", seed=1, **QUIET), draws=5000)
    with h5py.File(schools.sample(draws=10, seed=1, **QUIET).save("a.nc"), "r+") as file:
        file["checkpoint/records"][500] ^= 1
    with pytest.raises(bmod.BmodError, match="checkpoint is damaged"):
        resume("a.nc", draws=20)
