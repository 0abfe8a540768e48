"""Wall time of the whole `bmod sample` command, beside a script that does the same with stanli.

python benchmarks/command.py NAME.stan...        (each with its NAME.json)
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PEER = """
import sys, stanli
model = stanli.Model(stan_file=sys.argv[1], data=sys.argv[2], fast_math=True)
print(model.sample(seed=1, refresh=0).summary())
"""


def seconds(*command):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([sys.executable, *command], cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - start


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Users have cached bytecode; the first round writes it.
    print("| Program | bmod, s | stanli, s | Ratio |\n|---|--:|--:|--:|")
    for program in (Path(name).resolve() for name in sys.argv[1:]):
        data = program.with_suffix(".json")
        rounds = [
            (
                seconds("-m", "bmod", "sample", program, "--data", data, "--seed", "1"),
                seconds("-c", PEER, program, data),
            )
            for _ in range(8)
        ]
        ours, theirs = map(statistics.median, zip(*rounds[1:], strict=True))
        print(f"| {program.stem} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.2f} |")
