import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import sys, threading, time
from dataclasses import make_dataclass
from bmod.plugins import Backend
from bmod.sampling import workers
from toy_targets import ToyTarget, sample, standard_normal

if sys.argv[1] != "deaf":
    workers._GRACE_SECONDS = 600  # On a busy machine, a thread that does stop may take long to.

def announce():
    print("running", flush=True)

def hangs_later(x, gradient):
    if target.calls > 200 and not target.seconds_per_call:
        target.seconds_per_call = 3600
        announce()
    return standard_normal(x, gradient)

def deaf(target, options):
    announce()
    while True:
        pass

target = ToyTarget(hangs_later, 2)
try:
    backend = Backend("deaf", "", make_dataclass("Options", []), deaf) if sys.argv[1] == "deaf" else "nuts"
    sample(target, backend, threads=int(sys.argv[2]))
except KeyboardInterrupt:
    print("interrupted with", threading.active_count() - 1, "left")
"""


@pytest.mark.parametrize(("backend", "threads", "left"), [("nuts", 1, 0), ("nuts", 2, 0), ("deaf", 1, 1)])
def test_ctrl_c_stops_work_that_would_never_end(backend, threads, left):
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT, backend, str(threads)],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
        # A test run in the background of a shell would pass on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stdout.readline() == "running\n"
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=600) == 0
            assert f"interrupted with {left} left" in process.stdout.read()
        finally:
            process.kill()


ENDLESS = """
parameters { real x; }
model {
  x ~ std_normal();
  if (abs(x) > 2.5) {  // Beyond every starting point.
    real y = x;
    print("looping");
    while (y < 1e9) y = sin(y);
    target += y;
  }
}
"""


@pytest.mark.parametrize(
    ("backend", "engine"),
    [
        ("nuts", "native"),
        ("hmc", "native"),
        ("mh", "native"),
        ("mh", "autograd"),
        ("advi", "native"),
        ("pathfinder", "native"),
        ("laplace", "autograd"),
    ],
)
def test_ctrl_c_stops_an_endless_loop_in_a_compiled_model(backend, engine, tmp_path):
    (tmp_path / "endless.stan").write_text(ENDLESS)
    script = f"""
import threading, bmod.sampling.workers
bmod.sampling.workers._GRACE_SECONDS = 600
try:
    bmod.load("endless.stan").sample("{backend}", engine="{engine}", threads=2, seed=1, progress=False)
except KeyboardInterrupt:
    print("interrupted with", threading.active_count() - 1, "left")
"""
    with subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert any("looping" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=600) == 0
            assert "interrupted with 0 left" in process.stdout.read()
        finally:
            process.kill()
