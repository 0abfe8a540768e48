"""Gradients per effective draw with `--centring centred` and `auto`: the median over seeds.

Give it Stan programs, each with its data in a JSON file of the same name.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

import bmod

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("programs", nargs="+", type=Path)
parser.add_argument("--seeds", type=int, default=5)
arguments = parser.parse_args()
warnings.simplefilter("ignore")


def cost(model, centring, seed):
    fit = model.sample(draws=1000, seed=seed, centring=centring, progress=False, threads=1)
    return fit.gradient_evaluations / np.nanmin([row.ess for row in fit.summary().judged()])


for program in arguments.programs:
    model = bmod.load(program, data=program.with_suffix(".json"))
    costs = [[cost(model, each, seed) for seed in range(arguments.seeds)] for each in ("centred", "auto")]
    print(program.stem, *(f"{np.median(each):.0f}" for each in costs), flush=True)
