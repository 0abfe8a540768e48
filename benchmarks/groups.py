"""Many small groups under `bmod sample --by`, beside a stanli loop, and on one and two Dask workers.

    python benchmarks/groups.py [GROUPS]

Each time is the wall time of a whole process, with 4 chains of 1,000 draws and a summary for each group.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from distributed import LocalCluster

BLOCKS = """
data { int N; vector[N] x; vector[N] y; }
parameters { real a; real b; real<lower=0> s; }
model { a ~ normal(0, 5); b ~ normal(0, 5); s ~ exponential(1); y ~ normal(a + b * x, s); }
"""
SHORT = "data x, y\na ~ normal(0, 5); b ~ normal(0, 5); s ~ exponential(1)\ny ~ normal(a + b * x, s)"
STANLI = """
import sys, polars, stanli
mir = stanli.stan_to_mir(open("line.stan").read())
for _, rows in polars.read_csv("line.csv").group_by("site"):
    data = {"N": len(rows), "x": rows["x"].to_numpy(), "y": rows["y"].to_numpy()}
    model = stanli.Model(mir=mir, data=data, fast_math=True)
    model.sample(refresh=0, parallel_chains=int(sys.argv[1])).summary()
"""


def write_files(folder, groups):
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(groups), rng.integers(10, 50, groups))
    x = rng.normal(size=len(site))
    y = rng.normal(size=groups)[site] + x + rng.normal(size=len(site))
    pl.DataFrame({"site": [f"site{k}" for k in site], "x": x, "y": y}).write_csv(folder / "line.csv")
    (folder / "line.stan").write_text(BLOCKS)
    (folder / "line.bmod").write_text(SHORT)


def seconds(folder, *arguments):
    began = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 3):
        raise SystemExit(done.stderr)
    return time.perf_counter() - began


def by_site(folder, model, *flags):
    return seconds(
        folder, "-m", "bmod", "sample", model, "--by", "site", "--seed", "1", "--output", "fit.nc", *flags
    )


def main(groups=1000):
    with tempfile.TemporaryDirectory() as name:
        write_files(folder := Path(name), 2)
        by_site(folder, "line.stan")  # Compiles the sampler, if this machine has not.
        write_files(folder, int(groups))
        print("| Cores | stanli loop | `--by` | Short form | `--cluster` | `--by` over stanli |")
        print("|--:|--:|--:|--:|--:|--:|")
        for cores in ("1", "2"):
            theirs = seconds(folder, "-c", STANLI, cores)
            ours, short = (by_site(folder, model, "--threads", cores) for model in ("line.stan", "line.bmod"))
            local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            with LocalCluster(n_workers=int(cores), threads_per_worker=1, **local) as cluster:
                remote = by_site(folder, "line.stan", "--cluster", cluster.scheduler_address)
            times = [f"{each:.1f} s" for each in (theirs, ours, short, remote)]
            print("|", " | ".join([cores, *times, f"{ours / theirs:.2f}"]), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
