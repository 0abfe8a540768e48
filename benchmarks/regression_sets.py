"""Test scores of examples/neural_regression.bmod on the UCI regression sets, with default options.

For each set, the folder has NAME.csv with the outcome last, and NAME.splits.json with the test rows of each
split, from 0. A split's number is its seed. Each figure is a mean over the splits, with its standard error.
"""

import argparse
import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np

import bmod

MODEL = Path(__file__).parents[1] / "examples" / "neural_regression.bmod"


def scores(table, is_test, backend, seed):
    known, new = ({"X": part[:, :-1], "y": part[:, -1]} for part in (table[~is_test], table[is_test]))
    began = time.process_time()
    fit = bmod.load(MODEL, known).sample(backend, seed=seed, progress=False)
    seconds, y, truth = time.process_time() - began, fit.predict(new)["y"], new["y"]
    inside = (y.lower <= truth) & (truth <= y.upper)
    return -y.log_density.mean(), np.sqrt(np.mean((y.mean - truth) ** 2)), 100 * inside.mean(), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+", metavar="NAME.csv")
    parser.add_argument("--backend", default="ensemble")
    parser.add_argument("--splits", type=int, default=20)
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    print("| Set | NLL | RMSE | 94% interval covers, % | CPU seconds a fit |\n|---|---|---|---|---|")
    for path in args.tables:
        table, found = np.loadtxt(path, delimiter=",", skiprows=1), []
        for seed, rows in enumerate(json.loads(path.with_suffix(".splits.json").read_text())[: args.splits]):
            found.append(scores(table, np.isin(np.arange(len(table)), rows), args.backend, seed))
            print(path.stem, seed, *(f"{each:.3f}" for each in found[-1]), file=sys.stderr)
        means, errors = np.mean(found, axis=0), np.std(found, axis=0) / np.sqrt(max(len(found) - 1, 1))
        cells = (f"{mean:.2f} ± {error:.2f}" for mean, error in zip(means, errors, strict=True))
        print(f"| {path.stem} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
