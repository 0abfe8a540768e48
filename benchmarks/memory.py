"""The peak memory of whole commands beside the size of their draws. It fails above twice that plus 300 MB.

python benchmarks/memory.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

PARAMETERS = "parameters { vector[10000] x; } model { x ~ std_normal(); }"
WIDE = PARAMETERS.replace("10000", "30000")
GENERATED = """parameters { real x; } model { x ~ std_normal(); }
generated quantities { array[25000] int k = bernoulli_rng(rep_vector(0.5, 25000)); }"""
RUNS = {
    "10,000 parameters": "sample parameters.stan --draws 1000",
    "30,000 parameters, 250 draws": "sample wide.stan --draws 250",
    "25,000 generated quantities": "sample generated.stan --draws 1000",
    "The same, resumed for 100 more draws": "resume fit.nc --draws 1100",
    "The same, with `--keep x`": "sample generated.stan --draws 1000 --keep x",
}


def peak_megabytes(folder, line):
    command = [sys.executable, "-m", "bmod", *line.split(), "--output", "fit.nc"]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        raise SystemExit(f"bmod {line} failed")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


with tempfile.TemporaryDirectory() as name:
    folder, holds = Path(name), True
    (folder / "parameters.stan").write_text(PARAMETERS)
    (folder / "wide.stan").write_text(WIDE)
    (folder / "generated.stan").write_text(GENERATED)
    peak_megabytes(
        folder, "sample generated.stan --draws 10"
    )  # Compiles the sampler, if this machine has not.
    print("| Run | Fit file | Peak memory |\n|---|--:|--:|")
    for title, line in RUNS.items():
        peak, size = peak_megabytes(folder, line), (folder / "fit.nc").stat().st_size / 1e6
        holds &= peak < 2 * size + 300
        print(f"| {title} | {size:,.0f} MB | {peak:,.0f} MB |")
sys.exit(not holds)
