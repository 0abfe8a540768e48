"""Worker processes on this machine, for work that is too much Python for threads to share."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from typing import Any, cast

from .signals import undisturbed, unheard_by_children

_GC_THRESHOLDS = 20_000, 10, 10  # Imports and fits make many objects, and little garbage.
_MOST_WORKERS = 61 if sys.platform == "win32" else sys.maxsize  # There, `ProcessPoolExecutor` refuses more.


class _Pool(ProcessPoolExecutor):
    def submit[T](self, function: Callable[..., T], /, *arguments: Any, **named: Any) -> Future[T]:
        """It may start a worker, which Ctrl-C must neither reach nor leave half told what to do."""
        with undisturbed(), unheard_by_children():
            return super().submit(function, *arguments, **named)


@contextmanager
def local_workers(count: int) -> Iterator[ProcessPoolExecutor]:
    """They end with the block or with this process, even in the middle of a task."""
    with _Pool(min(count, _MOST_WORKERS), multiprocessing.get_context("spawn"), _follow) as pool:
        try:
            yield pool
        except BaseException:
            pool.kill_workers()
            raise


def _follow() -> None:
    def leave_with_it() -> None:
        cast(BaseProcess, multiprocessing.parent_process()).join()
        os._exit(1)

    gc.set_threshold(*_GC_THRESHOLDS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal sends it to all, and the parent answers it.
    threading.Thread(target=leave_with_it, daemon=True).start()
