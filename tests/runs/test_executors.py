import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from running import NONE, assert_same_draws

import bmod
from bmod.cli import cli
from bmod.plugins import Approximated, Backend, Batch
from bmod.runs.processes import local_workers
from bmod.sampling import spread

SETTINGS = {"chains": 2, "draws": 60, "warmup": 70, "seed": 1, "progress": False}


def fragile(marker):
    """A third party's sampler, as a notebook would define it. The first worker that is halfway dies."""
    home = os.getpid()

    class Walk:
        def __init__(self, target, options):
            self.target = target

        def init(self, start, rng):
            return {"x": start, "made": np.zeros(1)}

        def advance(self, state, n, rng):
            positions = np.empty((n, self.target.dim))
            for draw in range(n):
                proposal = rng.normal(state["x"], 0.3)
                if self.target.value(proposal) - self.target.value(state["x"]) > -rng.exponential():
                    state["x"] = proposal
                positions[draw] = state["x"]
                state["made"] += 1
                if state["made"] == 100 and os.getpid() != home:
                    try:
                        marker.touch(exist_ok=False)
                    except FileExistsError:
                        continue
                    os.kill(os.getpid(), signal.SIGKILL)
            return Batch(positions)

    return Backend("walk", "", NONE, Walk, gradient=False)


@contextmanager
def two_workers(folder):
    """A scheduler and worker processes on loopback. Nothing restarts a worker, and nothing times out."""
    import dask
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    flags = "--no-nanny --nthreads 1 --memory-limit 0 --no-dashboard"
    flags += " --host 127.0.0.1 --dashboard-address 127.0.0.1:0"
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.comm.timeouts.connect": "600s"}))
        cluster = stack.enter_context(
            LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **local)
        )
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            *flags.split(),
        ]
        patient = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "600s"}
        for _ in range(2):
            worker = subprocess.Popen([*command, "--local-directory", folder], env=patient)
            stack.callback(worker.wait)
            stack.callback(worker.kill)
        yield stack.enter_context(Client(cluster, set_as_default=False))


def test_a_dask_cluster_gives_the_same_draws_though_a_worker_is_killed(files, schools, monkeypatch):
    """One test, since a cluster is slow to start."""
    monkeypatch.setattr("bmod.sampling.remote._CONNECT_SECONDS", 600)
    Path("g.csv").write_text("site,y\na,1\na,2\nb,5\n")
    Path("g.bmod").write_text("data y\nmu ~ normal(0, 9)\ny ~ normal(mu, 1)")
    backend = fragile(files / "died")
    expected = schools.sample(backend, **SETTINGS), schools.sample(**SETTINGS)
    groups = bmod.sample_by("g.bmod", "g.csv", "site", **SETTINGS)
    with two_workers(files) as client:
        assert_same_draws(schools.sample(backend, executor=client, **SETTINGS), expected[0])
        assert Path("died").exists()
        assert_same_draws(bmod.sample_by("g.bmod", "g.csv", "site", executor=client, **SETTINGS), groups)
        flags = f"--cluster {client.scheduler.address} --json"
        done = CliRunner().invoke(cli, f"sample m.stan --chains 2 --draws 60 --warmup 70 --seed 1 {flags}")

    assert_same_draws(fit := bmod.open_fit(json.loads(done.stdout)["output"]), expected[1])
    assert fit.gradient_evaluations == expected[1].gradient_evaluations


def test_a_pool_that_breaks_leaves_a_run_that_can_be_resumed(folder, schools, monkeypatch):
    monkeypatch.setattr("bmod.sampling.turns.PIECE_VALUES", 10)
    monkeypatch.setattr("bmod.sampling.journal._COST_SHARE", 1e9)
    backend = fragile(folder / "died")
    with pytest.raises(bmod.BmodError, match="the executor failed"), local_workers(1) as pool:
        schools.sample(backend, executor=pool, output="a.nc", **SETTINGS)

    assert_same_draws(
        bmod.resume("a.nc", backend=backend, progress=False), schools.sample(backend, **SETTINGS)
    )


def test_any_executor_takes_the_tasks_of_an_approximation(schools):
    class Members:
        def __init__(self, target, options):
            self.target = target

        def fit(self, draws, rng):
            starts = rng.normal(size=(draws, self.target.dim))
            return Approximated(
                np.array(self.target.map(lambda own, x: x + own.value_and_grad(x)[1] / 99, starts))
            )

    backend = Backend("members", "", NONE, Members, draws=5)
    with ThreadPoolExecutor(2) as pool:
        fits = [schools.sample(backend, seed=1, progress=False, executor=each) for each in (None, pool)]

    assert_same_draws(*fits)
    assert [fit.gradient_evaluations for fit in fits] == [5, 5]


def test_a_fault_on_a_worker_is_the_models_own():
    model = bmod.compile("parameters { real x; } model { x ~ normal({0, 1}[1 + 2 * (abs(x) > 2)], 1); }")
    with ThreadPoolExecutor(1) as pool, pytest.raises(bmod.BmodError, match=r"model:1:\d+: .*index"):
        model.sample(executor=pool, seed=1, progress=False)


@pytest.mark.parametrize("executor", [None, ThreadPoolExecutor])
def test_results_come_in_order_up_to_the_first_exception(executor):
    results = spread(lambda item: 6 // item, [3, 2, 1, 0, 1], executor and executor(2), threads=2)

    assert [next(results) for _ in range(3)] == [2, 3, 6]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_a_missing_extra_prints_its_install_line(files, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = CliRunner().invoke(cli, "sample m.stan --cluster tcp://127.0.0.1:0")

    assert done.exit_code == 1
    assert "pip install 'bmod[dask]'" in done.stderr
