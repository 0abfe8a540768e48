"""The JAX engine beside the native one, on each NAME.stan in a folder that has a NAME.json.

python benchmarks/jax_engine.py FOLDER [PATTERN]
"""

import statistics
import sys
import time
import timeit
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import jax
import numpy as np
from native_clock import seconds_per_call

import bmod

TOLERANCE = 1e-8


def finite_points(model, wanted=2):
    rng, found = np.random.default_rng(0), []
    for width in np.repeat([0.5, 2, 8], 100):
        x = rng.uniform(-width, width, model.dim)
        value, gradient = model.value_and_grad(x)
        if np.isfinite([value, *gradient]).all():
            found.append((x, value, gradient))
        if len(found) == wanted:
            break
    return found


def distance(ours, theirs):
    return np.max(np.abs(ours - theirs)) / max(1.0, np.max(np.abs(theirs)))


def measure(program):
    """The worst relative error, the seconds to compile, and those of a gradient in JAX and in native code."""
    jax.config.update("jax_enable_x64", True)
    warnings.simplefilter("ignore", bmod.BmodWarning)
    model = bmod.load(program, data=program.with_suffix(".json"))
    if not (points := finite_points(model)):
        return "no finite point was found"
    x, start = points[0][0], time.process_time()
    try:
        evaluate = jax.jit(jax.value_and_grad(model.jax_log_joint)).lower(x).compile()
    except bmod.BmodError as error:
        return f"refused at line {error.span.line}: {error.message}"
    build = time.process_time() - start
    errors = [distance(a, b) for y, *native in points for a, b in zip(evaluate(y), native, strict=True)]
    timer = timeit.Timer(lambda: jax.block_until_ready(evaluate(x)), timer=time.process_time)
    native = model.native()
    return (
        np.max(errors),
        build,
        min(timer.repeat(3, 5)) / 5,
        seconds_per_call(native.function, native.context, x),
    )


def main(folder, pattern="*"):
    programs, agreeing = sorted(Path(folder).glob(f"{pattern}.stan")), []
    print("| Program | Differs by | Compile, s | JAX, µs | Native, µs |\n|---|--:|--:|--:|--:|")
    with ProcessPoolExecutor(1, max_tasks_per_child=20) as fresh:  # JAX keeps what it has compiled.
        for program, result in zip(programs, fresh.map(measure, programs), strict=True):
            if isinstance(result, str):
                print(f"| {program.stem} | {result} | | | |", flush=True)
                continue
            error, build, ours, native = result
            figures = f"{error:.0e} | {build:.1f} | {ours * 1e6:.0f} | {native * 1e6:.3g}"
            print(f"| {program.stem} | {figures} |", flush=True)
            agreeing += [result] * bool(error <= TOLERANCE)
    print(f"\n{len(agreeing)} of {len(programs)} agree to {TOLERANCE}.")
    _, builds, ours, natives = np.transpose(agreeing)
    print(f"Compiling takes {np.median(builds):.1f} s at the median, and at most {builds.max():.0f} s.")
    print(f"A gradient takes {np.median(ours) * 1e6:.0f} µs at the median, ", end="")
    print(f"and {statistics.geometric_mean(ours / natives):.0f} times as long as a native one.")


if __name__ == "__main__":
    main(*sys.argv[1:])
