"""The time and peak memory of `bmod predict` on a CSV file of many rows. Unix only."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import bmod

PRIORS = "a ~ normal(0, 1); b ~ normal(0, 1); s ~ exponential(1); u[g] ~ normal(0, s);"
ETA = "a + b * (x - mean(x)) + u[g]"
MODELS = {
    "normal": f"data x, g, y; {PRIORS} y ~ normal({ETA}, s)",
    "logistic": f"data x, g, yes; {PRIORS} yes ~ bernoulli_logit({ETA})",
    "poisson": f"data x, g, yes; {PRIORS} yes ~ poisson_log({ETA})",
}


def table(rows: int, groups: int, rng: np.random.Generator) -> pl.DataFrame:
    x, g = rng.normal(size=rows), rng.integers(groups, size=rows)
    y = x + np.sin(g) + rng.normal(size=rows)
    return pl.DataFrame({"x": x, "g": g, "y": y, "yes": (y > 0).astype(int)}).with_columns(
        pl.format("g{}", "g").alias("g")
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", type=int, default=1_000_000)
parser.add_argument("--models", nargs="+", default=list(MODELS), choices=list(MODELS))
arguments, rng = parser.parse_args(), np.random.default_rng(1)
with tempfile.TemporaryDirectory() as name:
    fit, new = Path(name, "fit.nc"), Path(name, "new.csv")
    table(arguments.rows, 55, rng).select("x", "g").write_csv(new)
    for model in arguments.models:
        bmod.compile(MODELS[model], table(2000, 50, rng)).sample(draws=1000, seed=1, progress=False).save(fit)
        began = time.perf_counter()
        command = [sys.executable, "-m", "bmod", "predict", fit, "--data", new]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        assert status == 0
        seconds, megabytes = time.perf_counter() - began, usage.ru_maxrss / 1024
        print(f"{model}: {seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU s, {megabytes:.0f} MB")
