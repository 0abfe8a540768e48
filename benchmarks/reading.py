"""Reading and binding a CSV file of a million rows and ten columns, beside polars reading it alone.

Exits with 1 if bmod takes more than twice polars' time plus half a second.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import bmod
from bmod.compiler import analyse
from bmod.data import bind_program
from bmod.grammar.source import Source

ROWS, REPEATS = 1_000_000, 7
MODEL = """
data {
  int N; int J;
  array[N] int<lower=1, upper=J> site;
  array[N] int<lower=0> visits;
  array[N] int<lower=0, upper=1> member;
  vector[N] a; vector[N] b; vector[N] c; vector[N] d; vector[N] e; vector[N] f; vector[N] y;
}
parameters { vector[J] level; }
model { y ~ normal(level[site], 1); }
"""


def write_table(path: Path) -> None:
    rng = np.random.default_rng(1)
    pl.DataFrame(
        {
            "site": "site " + pl.Series(rng.integers(1000, size=ROWS)).cast(pl.String),
            "visits": rng.poisson(5, ROWS),
            "member": rng.random(ROWS) < 0.5,
            **{name: rng.normal(size=ROWS).round(6) for name in "abcdefy"},
        }
    ).write_csv(path)


def main() -> int:
    program = analyse(Source("model", MODEL))
    with tempfile.TemporaryDirectory() as folder:
        write_table(path := Path(folder, "data.csv"))
        tasks = {
            "polars reads": lambda: pl.read_csv(path),
            "bmod reads and binds": lambda: bind_program(program, path),
            "bmod also compiles and checks": lambda: bmod.compile(MODEL, path),
        }
        times: dict[str, list[float]] = {name: [] for name in tasks}
        for _ in range(REPEATS):
            for name, task in tasks.items():
                began = time.perf_counter()
                task()
                times[name].append(time.perf_counter() - began)
        print(f"{ROWS:,} rows, {path.stat().st_size / 1e6:.0f} MB, median of {REPEATS}")
    medians = {name: statistics.median(each) for name, each in times.items()}
    limit = 2 * medians["polars reads"] + 0.5
    for name, seconds in {**medians, "limit for reading and binding": limit}.items():
        print(f"{name:30} {seconds:.2f} s")
    return int(medians["bmod reads and binds"] > limit)


if __name__ == "__main__":
    sys.exit(main())
