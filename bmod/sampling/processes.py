"""Worker processes on this machine, for work that is too much Python for threads to share."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

_GC_THRESHOLDS = 20_000, 10, 10  # Imports and fits make many objects, and little garbage.
_MOST_WORKERS = 61 if sys.platform == "win32" else sys.maxsize  # There, `ProcessPoolExecutor` refuses more.


@contextmanager
def local_workers(count: int) -> Iterator[ProcessPoolExecutor]:
    """They end with the block or with this process, even in the middle of a task."""
    context = multiprocessing.get_context("spawn")
    theirs, ours = context.Pipe(duplex=False)
    with ProcessPoolExecutor(min(count, _MOST_WORKERS), context, _follow, (theirs,)) as pool, theirs:
        try:
            yield pool
        except BaseException:
            ours.close()
            raise
    ours.close()


def _follow(parent: Connection) -> None:
    def leave_with_it() -> None:
        with suppress(EOFError):
            parent.recv_bytes()
        os._exit(1)

    gc.set_threshold(*_GC_THRESHOLDS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal sends it to all, and the parent answers it.
    threading.Thread(target=leave_with_it, daemon=True).start()
