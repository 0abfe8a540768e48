"""When the signals that end a run take effect. Only the main thread has any say in that."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

# Windows has SIGBREAK, for Ctrl-Break, and no SIGHUP.
_ENDINGS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]


def unwinding(
    exception: Callable[[int], BaseException] = lambda number: SystemExit(128 + number),
) -> AbstractContextManager[None]:
    """A signal that would kill the process at once raises an exception instead."""

    def handler(number: int, _: object) -> None:
        raise exception(number)

    return _handled(handler, lambda present: present == signal.SIG_DFL)


@contextmanager
def undisturbed() -> Iterator[None]:
    """A signal that would raise an exception waits until the end."""
    waiting: list[int] = []
    try:
        with _handled(lambda number, _: waiting.append(number), callable):
            yield
    finally:
        for number in waiting[:1]:
            signal.raise_signal(number)


@contextmanager
def unheard_by_children() -> Iterator[None]:
    """A process that this thread starts has Ctrl-C blocked from its first instruction, if the system can."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _handled(handler: Callable[[int, Any], None], replaces: Callable[[object], bool]) -> Iterator[None]:
    numbers = _ENDINGS if threading.current_thread() is threading.main_thread() else ()
    before = {number: present for number in numbers if replaces(present := signal.getsignal(number))}
    try:
        for number in before:
            signal.signal(number, handler)
        yield
    finally:
        for number, present in before.items():
            signal.signal(number, present)
