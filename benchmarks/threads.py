"""One chain on one core and on several, for logistic regressions of a million rows. It needs idle cores.

python benchmarks/threads.py [THREADS]
"""

import sys
import time
import timeit
import warnings

import numpy as np

import bmod

ROWS, GROUPS = 10**6, 100
MODEL = """
data {{ int N; int K; int J; matrix[N, K] X; array[N] int group; array[N] int y; }}
parameters {{ real a; vector[K] b; vector[J] alpha; }}
model {{ a ~ normal(0, 2); b ~ normal(0, 2); alpha ~ normal(0, 1); y ~ bernoulli_logit({}); }}
"""
CASES = [  # The predictor, and the numbers of columns and of groups.
    ("a + b[1] * X[:, 1] + b[2] * X[:, 2]", 2, 0),
    ("a + X * b", 10, 0),
    ("a + X * b", 50, 0),
    ("alpha[group] + X * b", 3, GROUPS),
]


def regression(predictor, columns, groups, rows=ROWS):
    rng = np.random.default_rng(0)
    X, group = rng.normal(size=(rows, columns)), rng.integers(1, GROUPS + 1, rows)
    y = X @ rng.normal(size=columns) / columns + rng.logistic(size=rows) > 0
    data = {"N": rows, "K": columns, "J": groups, "X": X, "group": group, "y": y.astype(int)}
    return bmod.compile(MODEL.format(predictor), data=data)


def gradient_seconds(model, threads):
    native, x = model.native(), np.zeros(model.dim)
    native.use_threads(threads)
    return np.median(timeit.repeat(lambda: native.value_and_grad(x), number=1, repeat=100))


def run(model, threads):
    start = time.perf_counter()
    fit = model.sample(chains=1, warmup=100, draws=50, seed=1, threads=threads, progress=False)
    return time.perf_counter() - start, fit["b"]


def compared(one, many, unit=1):
    return f"{one * unit:.3g} | {many * unit:.3g} | {one / many:.2f}"


def main(threads=2):
    warnings.simplefilter("ignore", bmod.BmodWarning)  # So short a run is not to be trusted.
    run(regression(*CASES[0], rows=100), 1)  # Imports are not part of a run.
    on_more = f"On {threads} | Ratio"
    print(f"| Predictor | Columns | Gradient, ms | {on_more} | Run, s | {on_more} |\n|---|{'--:|' * 7}")
    for case in CASES:
        model = regression(*case)
        gradients = compared(*(gradient_seconds(model, count) for count in (1, threads)), unit=1e3)
        (one, draws), (many, again) = run(model, 1), run(model, threads)
        assert np.array_equal(draws, again)
        print(f"| `{case[0]}` | {case[1]} | {gradients} | {compared(one, many)} |", flush=True)
    print(f"\n| Rows | Gradient, ms | {on_more} |\n|{'--:|' * 4}")
    for rows in (30_000, 100_000, 300_000):
        model = regression(*CASES[-1], rows)
        print(f"| {rows:,} | {compared(*(gradient_seconds(model, n) for n in (1, threads)), unit=1e3)} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
