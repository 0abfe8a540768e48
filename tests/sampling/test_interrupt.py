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
from toy_targets import ToyTarget, sample, standard_normal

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
            assert process.wait(timeout=20) == 0
            assert f"interrupted with {left} left" in process.stdout.read()
        finally:
            process.kill()
