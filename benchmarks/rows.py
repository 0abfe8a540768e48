"""How a hierarchical logistic regression scales from ten thousand rows to ten million.

python benchmarks/rows.py
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from native_clock import seconds_per_call

import bmod

MODEL = """
data { int N; int J; array[N] int<lower=1, upper=J> group; matrix[N, 3] X; array[N] int<lower=0, upper=1> y; }
parameters { real mu; real<lower=0> tau; vector<offset=mu, multiplier=tau>[J] alpha; vector[3] beta; }
model {
  mu ~ normal(0, 2);
  tau ~ normal(0, 1);
  alpha ~ normal(mu, tau);
  beta ~ normal(0, 2);
  y ~ bernoulli_logit(alpha[group] + X * beta);
}
"""


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(rows):
    bmod.compile("parameters { real x; } model { x ~ normal(0, 1); }").native()
    idle, rng = peak_megabytes(), np.random.default_rng(0)
    data = {"N": rows, "J": 100, "group": rng.integers(1, 101, rows), "X": rng.normal(size=(rows, 3))}
    data["y"] = rng.integers(0, 2, rows)
    start = time.process_time()
    model = bmod.compile(MODEL, data=data)
    loaded = time.process_time()
    native = model.native()
    generated = time.process_time()
    gradient = seconds_per_call(native.function, native.context, rng.uniform(-0.5, 0.5, model.dim))
    building = f"{loaded - start:.2f} | {generated - loaded:.2f}"
    running = f"{gradient * 1e3:.3g} | {gradient / rows * 1e9:.1f} | {peak_megabytes() - idle:.0f}"
    return f"| {rows:,} | {building} | {running} |"


if __name__ == "__main__":
    print("| Rows | Load, s | Generate code, s | Gradient, ms | Per row, ns | Peak memory, MB |")
    print("|--:|--:|--:|--:|--:|--:|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for line in fresh.map(measure, (10**4, 10**5, 10**6, 10**7)):
            print(line, flush=True)
