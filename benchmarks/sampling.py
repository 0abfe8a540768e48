"""Effective draws per CPU second in bmod and in stanli, for each NAME.stan with its NAME.json.

python benchmarks/sampling.py NAME.stan...
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy loads: every figure is for one core.

import statistics
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import stanli

import bmod
from bmod.plugins.diagnostics import diagnose

SEEDS = (1, 2, 3)


def run_bmod(program, seed):
    model = bmod.load(program, data=program.with_suffix(".json"))
    model.native()
    built = time.process_time()
    return built, model.sample(draws=1000, seed=seed, threads=1, progress=False).__getitem__


def run_stanli(program, seed):
    model = stanli.Model(stan_file=program, data=program.with_suffix(".json"), fast_math=True)
    built = time.process_time()
    return built, model.sample(seed=seed, chains=4, parallel_chains=1, refresh=0).draws


def rates(run, program, names):
    """Median effective draws per second of sampling, and per second from the source."""
    found = []
    for seed in SEEDS:
        start = time.process_time()
        built, draws = run(program, seed)
        end = time.process_time()
        figures = diagnose(np.concatenate([np.reshape(draws(name), (4, 1000, -1)) for name in names], axis=2))
        ess = np.nanmin([figures.ess_bulk, figures.ess_tail])
        found.append((ess / (end - built), ess / (end - start)))
    return np.median(found, axis=0)


def main(programs):
    warnings.simplefilter("ignore")
    print("| Program | bmod, per s | stanli, per s | Ratio | Ratio from source |\n|---|--:|--:|--:|--:|")
    ratios = []
    for program in programs:
        fit = bmod.load(program, data=program.with_suffix(".json")).sample(
            draws=10, warmup=10, progress=False
        )
        names = [name for name, block in fit.blocks.items() if block == "parameters"]
        ours, theirs = (rates(run, program, names) for run in (run_bmod, run_stanli))
        ratios.append(ratio := ours / theirs)
        print(
            f"| {program.stem} | {ours[0]:,.0f} | {theirs[0]:,.0f} | {ratio[0]:.1f} | {ratio[1]:.1f} |",
            flush=True,
        )
    sampling, from_source = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"| Geometric mean | | | {sampling:.1f} | {from_source:.1f} |")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
