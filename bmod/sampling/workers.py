"""Threads that do the work, so that the main one is always free to answer Ctrl-C."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue

_REFRESH_SECONDS = 0.1
_GRACE_SECONDS = 0.5  # How long cancelled work may take to end before it is left behind.
_AHEAD = 4  # Tasks for each thread.


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = os.process_cpu_count() or 1
    with suppress(OSError, ValueError):  # No such file, or the quota "max".
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


class Workers:
    """The threads of one run. They are daemons, so a backend that ignores `cancel` cannot hold up exit."""

    def __init__(self, count: int, cancel: Callable[[], None] = lambda: None) -> None:
        self.count, self._cancel = count, cancel
        self._stopped = False
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def conduct[R](self, work: Callable[[Workers], R], refresh: Callable[[], None] | None) -> R:
        """The result of `work`, calling `refresh` while waiting. Any exception stops every thread."""
        if not refresh and self.count == 1 and threading.current_thread() is not threading.main_thread():
            return work(self)  # There is nothing to show, and no Ctrl-C to answer.
        # One more thread for the work itself, which sleeps during `map`.
        with self._running(self.count + 1 if self.count > 1 else 1):
            return _awaited(self._submit(partial(work, self)), refresh or (lambda: None))

    def stream[T, R](
        self, function: Callable[[T], R], items: Iterable[T], refresh: Callable[[], None]
    ) -> Iterator[R]:
        """The results in order. Few are made ahead of the caller, since each may be large."""
        results: deque[Future[R]] = deque()
        with self._running(self.count):
            for item in items:
                results.append(self._submit(partial(function, item)))
                if len(results) > _AHEAD * self.count:
                    yield _awaited(results.popleft(), refresh)
            while results:
                yield _awaited(results.popleft(), refresh)

    def map[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """For use inside `work`. It raises the first exception without waiting for the other items."""
        if self.count == 1:
            return [function(item) for item in items]
        results = [self._submit(partial(function, item)) for item in items]
        finished = wait(results, return_when="FIRST_EXCEPTION").done
        return [result.result() for result in results if result in finished]

    def raise_if_stopped(self) -> None:
        if self._stopped:
            raise CancelledError

    def _submit[R](self, function: Callable[[], R]) -> Future[R]:
        result: Future[R] = Future()

        def job() -> None:
            try:
                self.raise_if_stopped()
                result.set_result(function())
            except BaseException as error:
                result.set_exception(error)

        self._jobs.put(job)
        return result

    def _serve(self) -> None:
        while job := self._jobs.get():
            job()

    @contextmanager
    def _running(self, size: int) -> Iterator[None]:
        threads = []
        try:
            for _ in range(size):
                thread = threading.Thread(target=self._serve, name="bmod-worker", daemon=True)
                thread.start()
                threads.append(thread)
            yield
        except BaseException:
            self._stopped = True
            self._cancel()
            raise
        finally:
            for _ in range(size):
                self._jobs.put(None)
            deadline = time.monotonic() + _GRACE_SECONDS
            for thread in threads:
                thread.join(max(0, deadline - time.monotonic()))


def _awaited[R](result: Future[R], refresh: Callable[[], None]) -> R:
    while not wait([result], _REFRESH_SECONDS).done:
        refresh()
    return result.result()
