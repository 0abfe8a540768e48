"""Every Python call and every command, on inputs that grow tenfold in each of four directions.

Each figure is wall seconds, with 4 chains of 250 draws. A call is timed after its imports; a command is
a whole process. "-" is a step that bmod refuses for that model, and ">" one that was stopped. "slow" is one
that was not run, since on the input before it took over a tenth of the limit. Unix only.
"""

import argparse
import contextlib
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import bmod

DRAWS = 250
SHOPS = """data price, promoted, shop, sold
base ~ normal(0, 2); elasticity ~ normal(0, 1); lift ~ normal(0, 1); spread ~ half_normal(1)
effect[shop] ~ normal(base, spread)
sold ~ poisson_log(effect[shop] + elasticity * log(price) + lift * promoted)
"""
GENES = """data { int N; vector[N] change; vector<lower=0>[N] error; }
parameters { real centre; real<lower=0> spread; vector[N] effect; }
model {
  centre ~ normal(0, 1); spread ~ normal(0, 2); effect ~ normal(centre, spread);
  change ~ student_t(7, effect, error);
}
"""


def shops(rng, rows, labels):
    shop, price, promoted = (
        rng.integers(labels, size=rows),
        rng.lognormal(0, 0.3, rows),
        rng.random(rows) < 0.3,
    )
    sold = rng.poisson(np.exp(rng.normal(1, 0.5, labels)[shop] - np.log(price) + 0.3 * promoted))
    table = pl.DataFrame({"price": price.round(5), "promoted": promoted, "shop": shop, "sold": sold})
    return SHOPS, table.with_columns(shop=pl.format("shop {}", "shop"))


def genes(rng, count):
    error = rng.uniform(0.2, 0.6, count)
    return GENES, pl.DataFrame(
        {"change": rng.normal(size=count) + error * rng.standard_t(7, count), "error": error}
    )


def stages(rng, lines):
    """As a program might write it: five lines for each stage of a process, with no loop."""
    each = range(1, lines // 5 + 1)
    declared = "".join(f"  real gain{k};\n  real<lower=0> loss{k};\n" for k in each)
    stated = "".join(
        f"  gain{k} ~ normal({f'0.5 * gain{k - 1}' if k > 1 else 0}, 1);\n"
        f"  loss{k} ~ gamma(4, {4 + k % 3});\n"
        f"  out{k} ~ normal(gain{k} * load, loss{k});\n"
        for k in each
    )
    outcomes = ", ".join(f"out{k}" for k in each)
    source = (
        f"data {{ int N; vector[N] load, {outcomes}; }}\nparameters {{\n{declared}}}\nmodel {{\n{stated}}}\n"
    )
    load = rng.normal(size=40)
    return source, pl.DataFrame({"load": load} | {f"out{k}": rng.normal(rng.normal() * load) for k in each})


INPUTS = {
    "rows": (partial(shops, labels=20), (10_000, 100_000, 1_000_000)),
    "labels": (lambda rng, labels: shops(rng, 10 * labels, labels), (100, 1000, 10_000)),
    "parameters": (genes, (1000, 10_000, 100_000)),
    "lines": (stages, (50, 500, 5000)),
}
NEEDED = ("load", "nuts", "save")  # By the other steps.
BACKENDS = ("hmc", "mh", "advi", "pathfinder", "laplace", "ensemble")
COMMANDS = {
    "check": "model.bmod",
    "expand": "model.bmod",
    "fmt": "model.bmod",
    "sample": f"model.bmod --draws {DRAWS} --seed 1 --output other.nc",
    "summary": "fit.nc",
    "export": "fit.nc --output draws.parquet",
    "predict": "fit.nc --data model.csv --output new.csv",
    "simulate": "model.bmod --seed 1",
    "compare": "fit.nc copy.nc",
    "report": "fit.nc",
    "resume": f"fit.nc --draws {DRAWS + 25} --output other.nc",
}


def steps():
    """Pairs of a name and what to time, which may use what earlier ones made."""
    made = {}

    def sample(backend):
        draws = None if backend == "ensemble" else DRAWS
        return made["model"].sample(backend, draws=draws, seed=1, progress=False, output=False)

    def copy():
        Path("copy.nc").hardlink_to(made["fit"].save("fit.nc"))

    def command(name):
        line = [sys.executable, "-m", "bmod", name, *COMMANDS[name].split()]
        if (done := subprocess.run(line, capture_output=True, text=True)).returncode not in (0, 3):
            raise bmod.BmodError(done.stderr)

    yield "load", lambda: made.update(model=bmod.load("model.bmod"))
    yield "nuts", lambda: made.update(fit=sample("nuts"))
    yield "save", copy
    yield "open_fit", lambda: made.update(fit=bmod.open_fit("fit.nc"))
    yield "summary", lambda: made["fit"].summary().to_polars()
    yield "export", lambda: made["fit"].export("draws.parquet")
    yield "predict", lambda: made["fit"].predict("model.csv").to_polars()
    yield "simulate", lambda: made["model"].simulate(seed=1)
    yield "compare", lambda: bmod.compare({"one": made["fit"], "other": made["fit"]})
    yield "report", lambda: made["fit"].report("fit.html")
    yield "to_arviz", lambda: made["fit"].to_arviz()
    yield "resume", lambda: bmod.resume(made["fit"], draws=DRAWS + 25, progress=False, output=False)
    yield from ((backend, partial(sample, backend)) for backend in BACKENDS)
    yield from ((f"bmod {name}", partial(command, name)) for name in COMMANDS)


def stop(*_):
    raise KeyboardInterrupt


def timed(step, limit):
    began = time.perf_counter()
    signal.alarm(limit)
    try:
        step()
    except KeyboardInterrupt:
        if time.perf_counter() - began < limit:
            raise
        return f">{limit}"
    except bmod.BmodError as error:
        print(error, file=sys.stderr)
        return "-"
    finally:
        signal.alarm(0)
    return f"{time.perf_counter() - began:.2f}"


def column(name, size, only, limit, before):
    source, table = INPUTS[name][0](np.random.default_rng(size), size)
    times = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("model.bmod").write_text(source)
        table.write_csv("model.csv")
        for title, step in steps():
            if title in NEEDED:
                times[title] = timed(step, 10 * limit)
            elif not only or title in only:
                earlier = before.get(title, "-")
                is_slow = earlier == "slow" or (earlier != "-" and float(earlier.lstrip(">")) > limit / 10)
                times[title] = "slow" if is_slow else timed(step, limit)
            print(f"{size:,} {name}, {title}: {times.get(title, '')}", file=sys.stderr)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", nargs="+", default=list(INPUTS), choices=list(INPUTS))
    parser.add_argument("--sizes", nargs="+", type=int, default=[0, 1, 2], choices=[0, 1, 2])
    parser.add_argument("--steps", nargs="+", help="such as predict, or 'bmod predict'")
    parser.add_argument("--limit", type=int, default=120, help="seconds for one step")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, stop)
    calls = [title for title, _ in steps() if " " not in title]
    column("labels", 5, arguments.steps or calls, 600, {})  # Imports, and compiles the samplers.
    columns = {}
    for name in arguments.inputs:
        times = {}
        for size in (INPUTS[name][1][each] for each in arguments.sizes):
            columns[f"{size:,} {name}"] = times = column(name, size, arguments.steps, arguments.limit, times)
    print("| Step |", " | ".join(columns), "|\n|---|" + "--:|" * len(columns))
    for title in times:
        print(f"| `{title}` |", " | ".join(each[title] for each in columns.values()), "|")


if __name__ == "__main__":
    main()
