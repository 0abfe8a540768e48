"""The command in a process of its own, for faults that only a process can suffer."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import make_dataclass

import numpy as np

HIERARCHY = """
data { int J; vector[J] y; vector[J] s; }
parameters { real mu; real<lower=0> tau; vector[J] theta; }
model { mu ~ normal(0, 5); tau ~ normal(0, 5); theta ~ normal(mu, tau); y ~ normal(theta, s); }
generated quantities { real fresh = normal_rng(mu, tau); int count = poisson_rng(3); }
"""
SCHOOLS = {"y": [28.0, 8, -3, 7], "s": [15.0, 10, 16, 11]}
NONE = make_dataclass("Options", [])  # For a backend that has no options.


@contextmanager
def started(line, before=""):
    """`before` is Python that the process runs first. It writes no bytecode, which a size limit would cut."""
    script = f"import resource\n{before}\nfrom bmod.cli import main\nmain()"
    with subprocess.Popen(
        [sys.executable, "-B", "-c", script, *line.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=_hear_signals,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(line, before=""):
    with started(line, before) as process:
        output, errors = process.communicate()
    assert "Traceback" not in errors, errors
    return process.returncode, output, errors


def _hear_signals():
    """A test run in the background, or under nohup, would pass on ignored ones."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def wait_for(condition, process=None):
    deadline = time.monotonic() + 600
    while not (result := condition()):
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def assert_same_draws(fit, other):
    assert list(fit) == list(other)
    assert list(fit.stats) == list(other.stats)
    for ours, theirs in ((fit, other), (fit.stats, other.stats)):
        for name in ours:
            np.testing.assert_array_equal(ours[name], theirs[name], err_msg=name, strict=True)
