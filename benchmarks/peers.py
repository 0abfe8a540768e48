"""Effective draws per CPU second of the default NUTS of bmod, CmdStan, PyMC and NumPyro.

Needs the `benchmark` extra, and a CmdStan that cmdstanpy finds. Every figure is for four chains of 1,000
draws, counts warm-up, and leaves out compilation. Exits with 1 unless all agree on every mean.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy: idle threads would count as CPU time.

import logging
import resource
import shutil
import sys
import tempfile
import warnings

import cmdstanpy
import jax
import numpy as np
import numpyro
import pymc as pm
from metropolis import EXAMPLES, SEEDS, data_of, eight_schools, line, logistic, timed
from numpyro import distributions as dist

import bmod
from bmod.plugins.diagnostics import diagnose


def numpyro_line(x, y, **_):
    intercept, slope = (numpyro.sample(name, dist.Normal(0, 10)) for name in ("intercept", "slope"))
    numpyro.sample(
        "y", dist.Normal(intercept + slope * x, numpyro.sample("noise", dist.Exponential())), obs=y
    )


def numpyro_logistic(X, y, **_):
    alpha = numpyro.sample("alpha", dist.Normal(0, 2.5))
    beta = numpyro.sample("beta", dist.Normal(0, 2.5).expand(X.shape[1:]))
    numpyro.sample("y", dist.Bernoulli(logits=alpha + X @ beta), obs=y)


def numpyro_eight_schools(y, sigma, **_):
    mu, tau = numpyro.sample("mu", dist.Normal(0, 5)), numpyro.sample("tau", dist.HalfNormal(5))
    numpyro.sample(
        "y", dist.Normal(mu + tau * numpyro.sample("z", dist.Normal().expand(y.shape)), sigma), obs=y
    )


PROBLEMS = {line: numpyro_line, logistic: numpyro_logistic, eight_schools: numpyro_eight_schools}


# Each of these compiles a model, and returns a function from a seed to the draws and their CPU seconds.


def with_bmod(problem, path):
    model = bmod.load(path)

    def run(seed):
        return model.sample(draws=1000, seed=seed, threads=1, progress=False)

    run(0)
    return lambda seed: timed(run, seed)


def with_cmdstan(problem, path):
    model = cmdstanpy.CmdStanModel(stan_file=path)

    def run(seed):
        """Only CmdStan's own processes count, not the reading of their files."""
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        fit = model.sample(data_of(problem), chains=4, parallel_chains=1, seed=seed, show_progress=False)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        return {name: x.reshape(4, 1000, *x.shape[1:]) for name, x in fit.stan_variables().items()}, seconds

    return run


def with_pymc(problem, path):
    model, quiet = problem(data_of(problem))[0], {"progressbar": False, "compute_convergence_checks": False}

    def run(seed, draws=1000):
        return pm.sample(
            draws, tune=draws, chains=4, cores=1, model=model, random_seed=seed, **quiet
        ).posterior

    run(0, 2)
    overhead = timed(run, 0, 2)[1]  # PyMC rebuilds some functions in every run. That is compilation too.

    def without_overhead(seed):
        draws, seconds = timed(run, seed)
        return draws, seconds - overhead

    return without_overhead


def with_numpyro(problem, path):
    @jax.jit
    def chain(key):
        kernel = numpyro.infer.NUTS(PROBLEMS[problem])
        mcmc = numpyro.infer.MCMC(kernel, num_warmup=1000, num_samples=1000, progress_bar=False)
        mcmc.run(key, **data_of(problem))
        return mcmc.get_samples()

    def run(seed):
        chains = [chain(key) for key in jax.random.split(jax.random.key(seed), 4)]
        return {name: np.array([own[name] for own in chains]) for name in chains[0]}

    run(0)
    return lambda seed: timed(run, seed)


TOOLS = {"bmod": with_bmod, "CmdStan": with_cmdstan, "PyMC": with_pymc, "NumPyro": with_numpyro}


def measure(run, unconstrained):
    """The median over the seeds of the least bulk or tail ESS for each second, and the last figures."""
    rates = []
    for draws, seconds in map(run, SEEDS):
        figures = diagnose(np.dstack(unconstrained(draws)))
        rates.append(np.min([figures.ess_bulk, figures.ess_tail]) / seconds)
    return np.median(rates), figures


def main(folder):
    warnings.simplefilter("ignore")
    logging.disable()
    numpyro.enable_x64()
    print(f"CmdStan {cmdstanpy.cmdstan_version()}, PyMC {pm.__version__}, NumPyro {numpyro.__version__}\n")
    print(f"| Model | {' | '.join(TOOLS)} | Largest gap in a mean, sd |\n|---|{'--:|' * (len(TOOLS) + 1)}")
    gaps = []
    for problem in PROBLEMS:
        for suffix in (".json", ".stan"):  # CmdStan builds beside the program.
            path = shutil.copy(EXAMPLES / f"{problem.__name__}{suffix}", folder)
        unconstrained = problem(data_of(problem))[2]
        rates, found = zip(
            *(measure(tool(problem, path), unconstrained) for tool in TOOLS.values()), strict=True
        )
        gaps.append(max(np.max(abs(theirs.mean - found[0].mean) / found[0].sd) for theirs in found))
        cells = " | ".join(f"{rate:,.0f}" for rate in rates)
        print(f"| `{problem.__name__}` | {cells} | {gaps[-1]:.2f} |", flush=True)
    return max(gaps) > 0.15


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(int(main(scratch)))
