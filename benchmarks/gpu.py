"""The JAX engine on its default device beside native code, for tall logistic regressions.

It needs idle cores, and room for several copies of a 4 GB matrix.

python benchmarks/gpu.py [gradients] [batches] [runs]
"""

import os
import sys
import time
import timeit
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import numpy as np
from jax_engine import TOLERANCE, distance
from threads import CASES, gradient_seconds, regression

import bmod
from bmod.sampling.blas import one_blas_thread

CORES = os.process_cpu_count()
BATCH_ROWS, RUN_ROWS = 10**5, 10**6


def seconds(work):
    work()
    return np.median(timeit.repeat(work, number=1, repeat=20))


def table(*titles):
    print(f"\n| Predictor | Columns | {' | '.join(titles)} |\n|---|--:|{'--:|' * len(titles)}")


def row(case, size, *figures):
    print(f"| `{case[0]}` | {case[1]} | {size:,} | {' | '.join(f'{x:.3g}' for x in figures)} |", flush=True)


@one_blas_thread()
def gradients():
    """One point at a time, as `--engine jax` takes them."""
    table("Rows", "Native, ms", f"On {CORES} threads", "JAX, ms", "Compiling it, s")
    for case in CASES[1:]:
        for rows in (10**4, 10**5, 10**6, 10**7):
            model, start = regression(*case, rows), time.perf_counter()
            x = np.random.default_rng(0).normal(size=model.dim) / 10
            evaluate = partial(model._compiled.native("jax").value_and_grad, x)
            found, build = evaluate(), time.perf_counter() - start
            assert max(map(distance, found, model.value_and_grad(x), strict=True)) < TOLERANCE
            natives = [1e3 * gradient_seconds(model, threads) for threads in (1, CORES)]
            row(case, rows, *natives, 1e3 * seconds(evaluate), build)


@one_blas_thread()
def batches():
    """A gradient for every chain: under `vmap`, and in native code with the chains shared among the cores."""
    table("Chains", f"Native on {CORES} threads, ms", "`vmap`, ms")
    for case in CASES[1:]:
        model = regression(*case, BATCH_ROWS)
        natives = [model.native() for _ in range(CORES)]
        batched = jax.jit(jax.vmap(jax.value_and_grad(model.jax_log_joint)))
        for chains in (16, 128, 1024):
            points = np.random.default_rng(0).normal(size=(chains, model.dim)) / 10
            on_device = partial(_finished, batched, jax.device_put(points))
            with ThreadPoolExecutor(CORES) as pool:
                on_cores = partial(_shared, pool, natives, points)
                assert distance(on_device()[1], on_cores()) < TOLERANCE
                row(case, chains, 1e3 * seconds(on_cores), 1e3 * seconds(on_device))


def _finished(function, points):
    return jax.block_until_ready(function(points))


def _shared(pool, natives, points):
    def share(native, own):
        return [native.value_and_grad(x)[1] for x in own]

    return np.array(
        [each for part in pool.map(share, natives, np.array_split(points, CORES)) for each in part]
    )


def runs():
    """Whole runs of four chains, with the compilation of the model."""
    table("Rows", f"Native on {CORES} threads, s", "`--engine jax`, s")
    regression(*CASES[0], rows=100).sample(progress=False)  # Compiles the sampler, if this machine has not.
    for case in CASES[1:]:
        model = regression(*case, RUN_ROWS)
        run = partial(model.sample, draws=1000, seed=1, progress=False)
        row(case, RUN_ROWS, *(timeit.timeit(partial(run, engine=e), number=1) for e in ("native", "jax")))


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    warnings.simplefilter("ignore", bmod.BmodWarning)
    print(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}, Python {sys.version.split()[0]}")
    for part in (gradients, batches, runs):
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
