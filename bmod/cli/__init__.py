"""The command line: a thin layer over the Python API, and the only part of bmod that prints results.

Each command imports what it needs when it runs, so that `bmod --help` is instant.
"""

import atexit
import gc
import io
import os
import sys

from . import commands, editing, prediction, sampling, sharing  # noqa: F401  Each adds its commands.
from .group import cli


def main() -> None:
    # Chains are the parallel work. A pool of BLAS threads only spins beside them, from NumPy's import on.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)  # Imports and the compiler make many objects, and hardly any garbage.
    atexit.register(gc.freeze)  # Collecting garbage on the way out takes a tenth of a short run.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may have letters that the output cannot show.
        sys.stdout.reconfigure(errors="backslashreplace")
    cli(prog_name="bmod")
