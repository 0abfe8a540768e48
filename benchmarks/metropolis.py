"""Effective draws per CPU second of `mh`, PyMC's Metropolis and emcee. Needs the `benchmark` extra.

Every figure is for one core, counts warm-up, and leaves out compilation. The ESS is ArviZ's bulk ESS of
the slowest parameter. Exits with 1 unless `mh` is ten times as fast as both, and all three agree.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy: idle threads would count as CPU time.

import json
import logging
import sys
import time
import warnings
from pathlib import Path

import arviz
import emcee
import numpy as np
import pymc as pm

import bmod

EXAMPLES = Path(__file__).parents[1] / "examples"
SEEDS = range(3)
WALKERS = 32


# Each model is in examples/. Here it is again for PyMC, and as a log density of all emcee's walkers at once.
# Both peers give draws of the same unconstrained vector as bmod's.


def line(data):
    x, y = data["x"], data["y"]
    with pm.Model() as model:
        intercept, slope = pm.Normal("intercept", 0, 10), pm.Normal("slope", 0, 10)
        pm.Normal("y", intercept + slope * x, pm.Exponential("noise", 1), observed=y)

    def log_density(points):
        intercept, slope, log_noise = points.T
        squares = np.square(y - intercept[:, None] - slope[:, None] * x).sum(axis=1)
        prior = -(intercept**2 + slope**2) / 200 - np.exp(log_noise) + log_noise
        return prior - len(y) * log_noise - squares * np.exp(-2 * log_noise) / 2

    return model, log_density, lambda fit: [fit["intercept"], fit["slope"], np.log(fit["noise"])]


def logistic(data):
    X, y = data["X"], data["y"]
    with pm.Model() as model:
        alpha, beta = pm.Normal("alpha", 0, 2.5), pm.Normal("beta", 0, 2.5, shape=X.shape[1])
        pm.Bernoulli("y", logit_p=alpha + X @ beta, observed=y)

    def log_density(points):
        logit = points[:, :1] + points[:, 1:] @ X.T
        return logit @ y - np.logaddexp(0, logit).sum(axis=1) - np.square(points).sum(axis=1) / 12.5

    return model, log_density, lambda fit: [fit["alpha"], fit["beta"]]


def eight_schools(data):
    y, sigma = data["y"], data["sigma"]
    with pm.Model() as model:
        mu, tau, z = pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 5), pm.Normal("z", shape=len(y))
        pm.Normal("y", mu + tau * z, sigma, observed=y)

    def log_density(points):
        mu, tau, z = points[:, :1], np.exp(points[:, 1:2]), points[:, 2:]
        squares = np.square((y - mu - tau * z) / sigma) + z * z
        return points[:, 1] - (mu**2 + tau**2)[:, 0] / 50 - squares.sum(axis=1) / 2

    def unconstrained(fit):
        mu, tau = np.asarray(fit["mu"]), np.asarray(fit["tau"])
        z = fit["z"] if "z" in fit else (fit["theta"] - mu[..., None]) / tau[..., None]
        return [mu, np.log(tau), z]

    return model, log_density, unconstrained


def data_of(problem):
    values = json.loads((EXAMPLES / f"{problem.__name__}.json").read_text())
    return {name: np.array(value) for name, value in values.items()}


def samplers(problem):
    """For each tool, a function from a seed to draws of the shape (chain, draw, dim), and its overhead."""
    ours = bmod.load(EXAMPLES / f"{problem.__name__}.stan")
    theirs, log_density, unconstrained = problem(data_of(problem))
    step = pm.CompoundStep([pm.Metropolis([variable], model=theirs) for variable in theirs.value_vars])

    def run_mh(seed):
        return np.dstack(unconstrained(ours.sample("mh", seed=seed, threads=1, progress=False)))

    def run_pymc(seed, draws=2000):
        quiet = {"progressbar": False, "compute_convergence_checks": False}
        trace = pm.sample(
            draws, tune=draws // 5, chains=4, cores=1, step=step, model=theirs, random_seed=seed, **quiet
        )
        return np.dstack(unconstrained(trace.posterior))

    def run_emcee(seed):
        sampler = emcee.EnsembleSampler(WALKERS, ours.dim, log_density, vectorize=True)
        sampler.random_state = np.random.RandomState(seed).get_state()
        sampler.run_mcmc(np.random.default_rng(seed).normal(size=(WALKERS, ours.dim)), 4000)
        return sampler.get_chain(discard=1000).swapaxes(0, 1)

    run_mh(0), run_pymc(0, draws=20)  # Whatever is compiled at first use.
    # PyMC rebuilds some functions in every run. That is compilation too.
    return [(run_mh, 0), (run_pymc, timed(run_pymc, 0, 5)[1]), (run_emcee, 0)]


def timed(run, *arguments):
    began = time.process_time()
    return run(*arguments), time.process_time() - began


def measure(run, overhead):
    """The median effective draws per second, and the draws of every seed."""
    rates, kept = [], []
    for seed in SEEDS:
        draws, seconds = timed(run, seed)
        rates.append(
            min(float(arviz.ess(draws[..., i])) for i in range(draws.shape[2])) / (seconds - overhead)
        )
        kept.append(draws.reshape(-1, draws.shape[2]))
    return np.median(rates), np.concatenate(kept)


def main():
    logging.getLogger("pymc").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    print(f"PyMC {pm.__version__}, emcee {emcee.__version__}\n")
    print("| Model | `mh` | PyMC | emcee | `mh` / PyMC | `mh` / emcee | Largest gap in a mean, in sd |")
    print("|---|---|---|---|---|---|---|")
    passed = True
    for problem in (line, logistic, eight_schools):
        (rate, draws), *peers = (measure(*sampler) for sampler in samplers(problem))
        ratios = [rate / theirs for theirs, _ in peers]
        gap = max(np.max(abs(theirs.mean(0) - draws.mean(0)) / draws.std(0)) for _, theirs in peers)
        figures = [f"{figure:,.0f}" for figure in (rate, *(theirs for theirs, _ in peers), *ratios)]
        print(f"| {problem.__name__} | {' | '.join(figures)} | {gap:.2f} |", flush=True)
        passed &= min(ratios) >= 10 and gap < 0.15
    return not passed


if __name__ == "__main__":
    sys.exit(int(main()))
