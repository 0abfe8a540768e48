"""Independent tasks, spread over this machine's threads or an executor's workers."""

from collections.abc import Callable, Generator, Iterable

from .blas import one_blas_thread
from .remote import Executor, Remote
from .workers import Workers, usable_cores


def spread[T, R](
    function: Callable[[T], R],
    items: Iterable[T],
    executor: Executor | None = None,
    threads: int | None = None,
    poll: Callable[[], None] = lambda: None,
) -> Generator[R]:
    """Like `map`: the results in order, and the first exception in its place.

    `function` may be a closure, and may run on several threads at once, or again after a worker is lost.
    `poll` is called while waiting. When the caller stops, tasks that have not begun are dropped.
    """
    if executor is None:
        with one_blas_thread():
            yield from Workers(threads or usable_cores()).stream(function, items, poll)
        return
    remote = Remote(function, executor)
    futures = [remote.submit(item) for item in items][::-1]
    try:
        while futures:
            yield remote.result(futures[-1], poll)
            futures.pop()
    finally:
        for future in futures:
            future.cancel()
