"""advi beside pymc.fit, both with their defaults, on ten posteriordb posteriors.

The corpus folder has NAME.stan, NAME.json and NAME.reference, which maps each element to the mean and sd of
the reference draws. A time is CPU time from the model's text or function to 2,000 draws, with imports done
and PyTensor's cache warm. An error is the largest of any mean or sd, in reference sds. Both are medians.
"""

import argparse
import json
import logging
import os
import re
import time
import warnings
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Idle BLAS threads spin, which would count as work.

import numpy as np
import pymc as pm

import bmod

DRAWS = 2000


def regression(y, columns, sigma=None):
    """With flat priors, unless `sigma` is given."""
    beta = pm.Flat("beta", shape=len(columns) + 1)
    sigma = pm.HalfFlat("sigma") if sigma is None else sigma
    pm.Normal("y", np.column_stack([np.ones(len(y)), *columns]) @ beta, sigma, observed=y)


def autoregression(data):
    y, order = data["y"], data["K"]
    lags = np.column_stack([y[order - lag : -lag] for lag in range(1, order + 1)])
    mu = pm.Normal("alpha", 0, 10) + lags @ pm.Normal("beta", 0, 10, shape=int(order))
    pm.Normal("y", mu, pm.HalfCauchy("sigma", 2.5), observed=y[order:])


def earnings(data):
    regression(np.log(data["earn"]), [data["height"]])


def eight_schools(data):
    offsets = pm.Normal("theta_trans", 0, 1, shape=int(data["J"]))
    theta = pm.Deterministic("theta", pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * offsets)
    pm.Normal("y", theta, data["sigma"], observed=data["y"])


def gaussian_process(data):
    rho, alpha, sigma = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2), pm.HalfNormal("sigma", 1)
    squares, size = np.subtract.outer(data["x"], data["x"]) ** 2, int(data["N"])
    covariance = alpha**2 * pm.math.exp(-squares / (2 * rho**2)) + sigma * np.eye(size)
    pm.MvNormal("y", np.zeros(size), covariance, observed=data["y"])


def kid_scores(data):
    regression(data["kid_score"], [data["mom_iq"]], sigma=pm.HalfCauchy("sigma", 2.5))


def temperatures(data):
    alpha = pm.Normal("alpha", data["pmualpha"], data["psalpha"])
    beta = pm.Normal("beta", data["pmubeta"], data["psbeta"])
    pm.Normal("y", alpha + beta * data["x"], pm.HalfFlat("sigma"), observed=data["y"])


def mixture(data):
    mu = pm.Normal("mu", 0, 2, shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
    sigma, theta = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
    pm.NormalMixture("y", pm.math.stack([theta, 1 - theta]), mu, sigma, observed=data["y"])


def mesquite(data):
    regression(np.log(data["weight"]), [np.log(data["diam1"] * data["diam2"] * data["canopy_height"])])


def election(data):
    ages = [data["age_discrete"] == group for group in (2, 3, 4)]
    columns = [data["real_ideo"], data["race_adj"], *ages, data["educ1"], data["gender"], data["income"]]
    regression(data["partyid7"], columns)


def correlated_predictors(data):
    mu = data["X"] @ pm.Normal("beta", 0, 10, shape=int(data["D"]))
    pm.Normal("y", mu, pm.HalfNormal("sigma", 10), observed=data["y"])


TWINS = {
    "arK-arK": autoregression,
    "earnings-logearn_height": earnings,
    "eight_schools-eight_schools_noncentered": eight_schools,
    "gp_pois_regr-gp_regr": gaussian_process,
    "kidiq-kidscore_momiq": kid_scores,
    "kilpisjarvi_mod-kilpisjarvi": temperatures,
    "low_dim_gauss_mix-low_dim_gauss_mix": mixture,
    "mesquite-logmesquite_logvolume": mesquite,
    "nes2000-nes": election,
    "sblrc-blr": correlated_predictors,
}


def with_bmod(program, data, seed):
    return bmod.compile(program.read_text(), data).sample("advi", draws=DRAWS, seed=seed, progress=False)


def with_pymc(program, data, seed):
    with pm.Model():
        TWINS[program.stem]({name: np.array(value) for name, value in data.items()})
        posterior = pm.fit(random_seed=seed, progressbar=False).sample(DRAWS, random_seed=seed).posterior
    return {name: values.to_numpy() for name, values in posterior.items()}


def measure(tool, program, seed):
    data = json.loads(program.with_suffix(".json").read_text())
    began = time.process_time()
    draws = tool(program, data, seed)
    seconds, errors = time.process_time() - began, []
    for element, (mean, sd) in json.loads(program.with_suffix(".reference").read_text()).items():
        name, *index = re.findall(r"\w+", element)
        column = draws[name][(..., *(int(i) - 1 for i in index))]
        errors += abs(column.mean() - mean) / sd, abs(column.std() - sd) / sd
    return seconds, max(errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.getLogger("pymc").setLevel(logging.ERROR)

    print("| Posterior | advi, s | pymc.fit, s | Times sooner | advi's error | pymc.fit's error |")
    print("|---" * 6 + "|")
    holds = True
    for name in TWINS:
        program = args.corpus / f"{name}.stan"
        # The first run of each fills its caches, and is not counted.
        (ours, our_error), (theirs, their_error) = (
            np.median([measure(tool, program, seed) for seed in range(args.seeds + 1)][1:], axis=0)
            for tool in (with_bmod, with_pymc)
        )
        figures = f"{ours:.3f} | {theirs:.2f} | {theirs / ours:.0f} | {our_error:.2f} | {their_error:.2f}"
        print(f"| {name} | {figures} |", flush=True)
        holds &= theirs >= 10 * ours and our_error < their_error
    raise SystemExit(0 if holds else 1)


if __name__ == "__main__":
    main()
