"""Each fault happens for real, to the command in a process of its own."""

import json
import re
import shutil
import signal
import sys
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from made_up import made_up_fit, noise
from running import NONE, assert_same_draws, finished, started, wait_for

import bmod
from bmod import resume
from bmod.cli import cli
from bmod.plugins import Backend, Batch, OptionError
from bmod.runs.place import Place

OFTEN = "from bmod.runs import keeping; keeping.CHECKPOINT_SECONDS = 0.05"
ENDLESS = "sample m.stan --seed 3 --chains 2 --threads 1 --draws 100000000 --thin 1000"
QUIET = {"threads": 1, "progress": False}

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def draws_in(path):
    with suppress(bmod.BmodError):
        return bmod.open_fit(path).run.draws
    return 0


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_a_signal_leaves_a_run_that_can_be_resumed(files, schools, number, status):
    with started(ENDLESS, OFTEN) as process:
        seen = wait_for(lambda: draws_in("fits/m-1.nc"), process)
        process.send_signal(number)
        errors = process.communicate()[1]
    assert process.returncode == status
    assert ("To go on: bmod resume fits/m-1.nc" in errors) == (number != signal.SIGKILL)
    saved = draws_in("fits/m-1.nc")
    assert saved >= seen

    done = CliRunner().invoke(cli, f"resume fits/m-1.nc --json --draws {1000 * (saved + 5)}")

    assert json.loads(done.stdout)["output"] == "fits/m-1.nc"
    whole = schools.sample(seed=3, chains=2, draws=1000 * (saved + 5), thin=1000, **QUIET)
    assert_same_draws(bmod.open_fit("fits/m-1.nc"), whole)


def test_sigterm_saves_the_draws_of_a_python_script_before_any_checkpoint(files):
    script = """
import os, signal, threading, time, bmod
from bmod.runs import keeping
from bmod.sampling.journal import Journal
keeping.CHECKPOINT_SECONDS, note, once = 1e9, Journal.note_draws, threading.Lock()
def note_and_signal(journal, *arguments):
    note(journal, *arguments)
    if min(chain["done"] for chain in journal.chains) > 1000 and once.acquire(blocking=False):
        os.kill(os.getpid(), signal.SIGTERM)
Journal.note_draws = note_and_signal
bmod.load("m.stan").sample(draws=10**8, thin=1000, seed=1, threads=1)
"""
    status, _, errors = finished("", script)

    assert status == 128 + signal.SIGTERM
    assert "bmod resume fits/m-1.nc" in errors
    assert draws_in("fits/m-1.nc") > 0


def test_a_full_disk_stops_neither_the_run_nor_its_checkpoint_from_serving(files, schools):
    earlier = schools.sample(draws=10, output="a.nc", seed=1, **QUIET).path.read_bytes()
    before = f"""{OFTEN}
from bmod.results import storage
store = storage.store_unfinished
def fill_disk_afterwards(*arguments):
    path = store(*arguments)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    return path
storage.store_unfinished = fill_disk_afterwards"""
    with started(f"{ENDLESS} --output a.nc", before) as process:
        assert any("The run goes on, but without a new checkpoint" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "could not all be saved" in process.stderr.read()
        assert process.wait() == 130
    assert Path("a.nc").read_bytes() == earlier
    assert sorted(path.name for path in files.iterdir()) == ["a-unfinished-1.nc", "a.nc", "m.json", "m.stan"]
    draws = draws_in("a-unfinished-1.nc") + 1
    assert resume("a-unfinished-1.nc", draws=1000 * draws, **QUIET).run.draws == draws


@pytest.mark.parametrize("flags", ["", "--output new/a.nc", "--by g"])
def test_a_run_that_the_disk_has_no_room_for_is_refused_before_it_samples(folder, monkeypatch, flags):
    Path("m.bmod").write_text("data y; m ~ normal(0, 1); y ~ normal(m, 1)")
    Path("m.csv").write_text("g,y\na,1\nb,2\n")
    nearly_full = shutil.disk_usage(folder)._replace(free=6 * 10**6)
    monkeypatch.setattr("shutil.disk_usage", lambda _: nearly_full)
    line = f"sample m.bmod --seed 1 {flags} --draws"

    refused = CliRunner().invoke(cli, f"{line} 10000")

    assert refused.exit_code == 1
    assert "the fit and its checkpoint" in refused.stderr  # The draws alone would have room.
    assert re.search("it will take [78] MB, and the disk has 6 MB free", refused.stderr)
    assert sorted(path.name for path in folder.iterdir()) == ["m.bmod", "m.csv"]
    assert CliRunner().invoke(cli, f"{line} 1000").exit_code == 0


def test_a_fit_that_cannot_be_saved_at_the_end_is_still_shown(files):
    status, output, errors = finished(
        "sample m.stan --seed 1 --output a.nc", "resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))"
    )
    assert status == 1
    assert "cannot save the fit as a.nc: File too large" in errors
    assert "theta[4]" in output
    assert not Path("a.nc").exists()


def test_a_fit_whose_folder_goes_missing_is_saved_elsewhere(schools, folder, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    monkeypatch.setattr("bmod.runs.keeping.Keeper.expect", lambda *_: Path("out").touch())
    with pytest.raises(bmod.BmodError, match="instead") as caught:
        schools.sample(draws=10, output="out/a.nc", seed=1, **QUIET)
    (path,) = folder.glob("bmod-*/model.nc")
    assert_same_draws(bmod.open_fit(path), caught.value.fit)


def test_a_fault_in_generated_quantities_costs_no_draws(folder):
    source = "parameters { real x; } model { x ~ std_normal(); }"
    Path("m.stan").write_text(source + "\ngenerated quantities { int k = {7}[1 + (x > 1)]; }")
    done = CliRunner().invoke(cli, "sample m.stan --seed 1 --draws 200")

    assert done.exit_code == 1
    assert "m.stan:2" in done.stderr
    assert "saved in fits/m-1.nc" in done.stderr
    fit = bmod.open_fit("fits/m-1.nc")
    np.testing.assert_array_equal(fit["x"], bmod.compile(source).sample(seed=1, draws=200, **QUIET)["x"])
    np.testing.assert_array_equal(fit["k"], np.where(fit["x"] > 1, np.nan, 7))
    assert not fit.trustworthy


def test_two_runs_at_once_keep_their_own_checkpoints(files):
    first, second = (f"{ENDLESS} --output a.nc --seed {seed}" for seed in (1, 2))
    with started(first, OFTEN) as one, started(second, OFTEN) as two:
        wait_for(lambda: draws_in("a.nc") and draws_in("a-unfinished-1.nc"), one)
        for process in (one, two):
            process.terminate()
        assert [process.wait() for process in (one, two)] == [130, 130]
    assert {bmod.open_fit(path).run.seed for path in files.glob("*.nc")} == {1, 2}


@pytest.mark.parametrize("step", ["bmod.grammar.files.flush", "bmod.results.storage.append"])
def test_a_checkpoint_spares_a_fit_that_took_its_name_meanwhile(folder, monkeypatch, step):
    ours, theirs, place = made_up_fit({"ours": noise()}), made_up_fit({"theirs": noise()}), Place("a.nc")
    own = place.write(ours)

    def finish_another(*_):
        monkeypatch.setattr(step, lambda *_: None)
        theirs.save("a.nc")

    monkeypatch.setattr(step, finish_another)
    if step.endswith("append"):
        place.append(own, [b"news"])

    assert list(bmod.open_fit(place.write(ours))) == ["ours"]
    assert list(bmod.open_fit("a.nc")) == ["theirs"]


WIDE = """
parameters { real x; }
model { x ~ std_normal(); }
generated quantities { vector[12000] wide = rep_vector(x, 12000); }
"""
CAP = """
import bmod.model, bmod.results.netcdf, gc
bmod.compile("x ~ normal(0, 1)").sample(draws=10, seed=1, threads=1)
gc.collect()
used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used + 600 * 10**6,) * 2)
"""


@linux
def test_draws_that_exceed_a_memory_cap_are_refused_with_remedies_that_work(folder):
    Path("m.stan").write_text(WIDE)
    line = "sample m.stan --threads 1 --seed 1 --draws 3000"
    status, _, errors = finished(line, CAP)

    assert status == 2
    assert "take 1.2 GB" in errors
    assert "--keep ('wide' has 12,000 values a draw)" in errors
    assert finished(f"{line} {re.search(r'--thin [0-9]+', errors)[0]} --output thin.nc", CAP)[0] in (0, 3)
    assert finished(f"{line} --keep x", CAP)[0] == 0
    fit = bmod.open_fit("fits/m-1.nc")
    assert (list(fit), fit.run.dropped, fit["x"].shape) == (["x"], ["wide"], (4, 3000))


def test_a_run_and_its_saving_hold_little_more_than_the_draws(folder, monkeypatch):
    monkeypatch.setattr("bmod.runs.keeping.CHECKPOINT_SECONDS", 1e9)
    model = bmod.compile(WIDE.replace("12000", "4000"))
    model.sample(draws=10, output="a.nc", seed=1, **QUIET)
    tracemalloc.start()
    try:
        fit = model.sample(draws=1000, output="a.nc", seed=1, **QUIET)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    scratch = 3 * 3 * 2**24  # Of the entries and of `generate`, reserved but never touched.
    assert peak - scratch < 1.3 * fit["wide"].nbytes


def test_thinning_and_keeping_choose_among_the_same_draws(schools):
    whole = schools.sample(draws=60, seed=1, **QUIET)
    part = schools.sample(draws=60, thin=4, keep=["tau,mu"], seed=1, **QUIET)

    assert list(part) == ["mu", "tau"]
    np.testing.assert_array_equal(part["tau"], whole["tau"][:, 3::4])
    np.testing.assert_array_equal(part.stats["lp"], whole.stats["lp"][:, 3::4])
    with pytest.raises(OptionError, match="did you mean 'theta'"):
        schools.sample(keep="thetas")
    with pytest.raises(OptionError, match="thin is for chains"):
        schools.sample("laplace", thin=2)


def test_chains_that_disagree_only_in_a_dropped_parameter_are_not_trusted():
    class Lazy:
        """It draws `a` exactly, and hardly moves `b`."""

        def __init__(self, target, options):
            self.target = target

        def init(self, start, rng):
            return start

        def advance(self, state, n, rng):
            positions = rng.normal([0, state[1]], [1, 1e-6], (n, 2))
            return Batch(positions, {"lp": np.array([self.target.value(x) for x in positions])})

    model, backend = bmod.compile("a ~ normal(0, 1); b ~ normal(1, 0.01)"), Backend("lazy", "", NONE, Lazy)
    fit = model.sample(backend, keep="a", warmup=0, draws=500, seed=1, **QUIET)

    assert not fit.trustworthy
    assert "keep b" in fit.warnings[0]
