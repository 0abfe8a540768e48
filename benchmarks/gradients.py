"""One gradient in bmod beside the faster of stanli's two modes, for each NAME.stan with its NAME.json.

python benchmarks/gradients.py FOLDER
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy loads: every figure is for one core.

import ctypes
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import stanli
from native_clock import seconds_per_call

import bmod


def finite_point(peer):
    rng = np.random.default_rng(1)
    for _ in range(200):
        x = rng.uniform(-0.5, 0.5, peer.n_unconstrained)
        try:
            value, gradient = peer.log_prob_grad(x)
        except RuntimeError:
            continue
        if np.isfinite([value, *gradient]).all():
            return x, gradient
    return None, None


def measure(program):
    data = program.with_suffix(".json")
    start = time.process_time()
    native = bmod.load(program, data=data).native()
    build = time.process_time() - start
    peers = [stanli.Model(stan_file=program, data=data, fast_math=fast) for fast in (False, True)]
    x, expected = finite_point(peers[0])
    if x is None:
        return None
    difference = np.abs(native.value_and_grad(x)[1] - expected).max() / max(1, np.abs(expected).max())
    entry = ctypes.cast(stanli._lib.stanli_grad, ctypes.c_void_p)
    theirs = min(seconds_per_call(entry, peer._m, x) for peer in peers)
    return seconds_per_call(native.function, native.context, x), theirs, build, difference


def main(folder):
    bmod.compile("parameters { real x; } model { x ~ normal(0, 1); }").native()  # Imports are not build time.
    print("| Program | bmod, µs | stanli, µs | Ratio | Build, s | Gradients differ by |")
    print("|---|--:|--:|--:|--:|--:|")
    ratios, builds = [], []
    for program in sorted(Path(folder).glob("*.stan")):
        if not (figures := measure(program)):
            print(f"| {program.stem} | | no finite point | | | |")
            continue
        ours, theirs, build, difference = figures
        ratios.append(theirs / ours)
        builds.append(build)
        cells = f"{ours * 1e6:.3g} | {theirs * 1e6:.3g} | {ratios[-1]:.2f} | {build:.2f} | {difference:.0e}"
        print(f"| {program.stem} | {cells} |", flush=True)
    least, low, median, high = np.quantile(ratios, (0, 0.05, 0.5, 0.95))
    print(f"\nRatio over {len(ratios)} programs: geometric mean {statistics.geometric_mean(ratios):.2f},")
    print(f"least {least:.2f}, 5% {low:.2f}, median {median:.2f}, 95% {high:.2f}.")
    print(f"Build: median {statistics.median(builds):.2f} s, most {max(builds):.2f} s.")


if __name__ == "__main__":
    main(sys.argv[1])
