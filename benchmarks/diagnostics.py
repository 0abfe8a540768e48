"""The share of programs whose default run passes its diagnostics, in bmod and in stanli.

python benchmarks/diagnostics.py FOLDER RESULTS.jsonl [--tools bmod,stanli] [--seconds 20]

FOLDER has each NAME.stan with its NAME.json. Every run is added to RESULTS, and is not made again.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy loads: idle threads would count as CPU time.

import argparse
import json
import multiprocessing
import signal
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import stanli

import bmod
from bmod.plugins.diagnostics import diagnose

OUTCOMES = ("Passes", "Doubtful", "Not to be trusted", "Out of time", "Error")


def run_bmod(program):
    fit = bmod.load(program, data=program.with_suffix(".json")).sample(seed=1, threads=1, progress=False)
    return fit.__getitem__, fit.stats["diverging"].sum()


def run_stanli(program):
    model = stanli.Model(stan_file=program, data=program.with_suffix(".json"), fast_math=True)
    fit = model.sample(seed=1, parallel_chains=1, refresh=0)
    return fit.draws, np.sum(fit.divergences)


TOOLS = {"bmod": run_bmod, "stanli": run_stanli}


def measure(tool, program, seconds, pipe):
    """The timer's signal ends the process, even inside native code."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    draws, divergences = TOOLS[tool](program)
    signal.setitimer(signal.ITIMER_PROF, 0)
    spent, names = time.process_time(), [each.symbol.name for each in bmod.load(program)._program.parameters]
    x = np.concatenate([np.reshape(own, (*own.shape[:2], -1)) for own in map(draws, names)], axis=2)
    figures = diagnose(x[..., x.std(axis=(0, 1)) > 1e-12 * np.abs(x).max(axis=(0, 1))])
    ess, divergent = np.min([figures.ess_bulk, figures.ess_tail]), divergences / np.prod(x.shape[:2])
    pipe.send({"seconds": spent, "r_hat": figures.r_hat.max(), "ess": ess, "divergent": divergent})


def isolated(tool, program, seconds):
    ours, theirs = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=measure, args=(tool, program, seconds, theirs))
    child.start()
    child.join()
    return ours.recv() if ours.poll() else {"late": child.exitcode == -signal.SIGPROF}


def outcome(run):
    if "late" in run:
        return "Out of time" if run["late"] else "Error"
    if run["r_hat"] <= 1.01 and run["ess"] >= 400 and not run["divergent"]:
        return "Passes"
    is_usable = run["r_hat"] <= 1.05 and run["ess"] >= 100 and run["divergent"] <= 0.01
    return "Doubtful" if is_usable else "Not to be trusted"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--tools", default=",".join(TOOLS))
    parser.add_argument("--seconds", type=float, default=20, help="CPU time for one run, from the source")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    bmod.compile("parameters { real x; } model { x ~ normal(0, 1); }").sample(threads=1, progress=False)
    arguments.results.touch()
    runs = {(run["tool"], run["program"]): run for run in map(json.loads, arguments.results.open())}
    programs = sorted(arguments.folder.glob("*.stan"))
    print(f"| Of {len(programs)} | {' | '.join(OUTCOMES)} |\n|---|{'--:|' * len(OUTCOMES)}", flush=True)
    for tool in arguments.tools.split(","):
        for program in (each for each in programs if (tool, each.stem) not in runs):
            run = {"tool": tool, "program": program.stem, **isolated(tool, program, arguments.seconds)}
            runs[tool, program.stem] = run
            with arguments.results.open("a") as results:
                print(json.dumps(run), file=results)
        counts = Counter(outcome(runs[tool, program.stem]) for program in programs)
        cells = (f"{counts[each]} ({counts[each] / len(programs):.0%})" for each in OUTCOMES)
        print(f"| {tool} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
