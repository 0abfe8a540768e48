"""Minibatch advi beside default NUTS, on a simulated logistic regression. Times are CPU time."""

import argparse
import os
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Idle BLAS threads spin, which would count as work.

import numpy as np

import bmod

MODEL = """
data {
  int N;
  int K;
  matrix[N, K] X;
  array[N] int<lower=0, upper=1> y;
}
parameters {
  real alpha;
  vector[K] beta;
}
model {
  alpha ~ normal(0, 2.5);
  beta ~ normal(0, 2.5);
  y ~ bernoulli_logit(alpha + X * beta);
}
"""


def simulate(rows, predictors):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, predictors)) + 0.5 * rng.normal(size=(rows, 1))  # Correlations of 0.2.
    logit = X @ rng.normal(0, 0.3, predictors) - 0.5
    return {"N": rows, "K": predictors, "X": X, "y": (rng.logistic(size=rows) < logit).astype(int)}


def timed(data, backend, **options):
    began = time.process_time()
    fit = bmod.compile(MODEL, data).sample(backend, seed=1, threads=1, progress=False, **options)
    seconds = time.process_time() - began
    print(
        f"{backend}: {seconds:.1f} s, trustworthy: {fit.trustworthy}",
        *fit.run.findings,
        sep="\n  ",
        flush=True,
    )
    draws = np.concatenate([fit["alpha"][..., None], fit["beta"]], axis=-1)
    return seconds, draws.mean(axis=(0, 1)), draws.std(axis=(0, 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--predictors", type=int, default=20)
    parser.add_argument("--batch-size", type=int, default=1000)
    args = parser.parse_args()

    for backend in ("advi", "nuts"):  # Loads the kernels, which are compiled once for each machine.
        bmod.compile(MODEL, simulate(100, 2)).sample(backend, seed=1, progress=False)
    data = simulate(args.rows, args.predictors)
    seconds, mean, sd = timed(data, "advi", batch_size=args.batch_size)
    nuts_seconds, nuts_mean, nuts_sd = timed(data, "nuts")
    share, gap = seconds / nuts_seconds, np.abs((mean - nuts_mean) / nuts_sd).max()
    print(f"advi took {share:.1%} of the time of NUTS")
    print(f"largest difference of a mean: {gap:.3f} sd; of an sd: {np.abs(sd / nuts_sd - 1).max():.1%}")
    raise SystemExit(0 if share < 0.1 and gap < 0.25 else 1)


if __name__ == "__main__":
    main()
