"""Calls of one function on the workers of a Dask client or a `concurrent.futures` executor."""

import logging
import secrets
import threading
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any, Protocol, cast

from bmod.extras import import_extra
from bmod.grammar.errors import BmodError
from bmod.plugins import OptionError

from .blas import one_blas_thread

_POLL_SECONDS = 0.1
_CONNECT_SECONDS = 10
_MOST_KEPT = 4  # Functions on a worker, each perhaps with a compiled model and its data.


class Executor(Protocol):
    """A Dask client, or any `concurrent.futures` executor."""

    @property
    def submit(self) -> Callable[..., Any]: ...


class WorkerError(BmodError):
    """The executor failed, whatever its work would have given."""


@contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    """A client of the Dask scheduler at `address`, if there is one."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask", "--cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        hint = "give the address that `dask scheduler` prints, such as tcp://HOST:8786"
        raise WorkerError(f"cannot reach the Dask scheduler at {address}: {error}", hint=hint) from None
    with client:
        if not client.nthreads():
            logging.getLogger("bmod").warning("Waiting for a worker to join the cluster at %s", address)
        yield client


class Remote[T, R]:
    """A worker unpacks the function once, so a model that it refers to is compiled once on each."""

    def __init__(self, function: Callable[[T], R], executor: Executor) -> None:
        if not hasattr(executor, "submit"):
            raise OptionError(f"executor must be a Dask client or an Executor, but is {executor!r}")
        self._key, self._executor = secrets.token_hex(16), executor
        with _blamed_on_executor():
            self._function: object = _packed(function)
        if hasattr(executor, "get_executor"):
            # Dask sends a result to each worker once. Unlike scattered data, it outlives a lost worker.
            self._executor = executor.get_executor(pure=False)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._function = executor.submit(bytes, self._function, key=f"bmod-{self._key}")

    def submit(self, item: T) -> Future[bytes]:
        with _blamed_on_executor():
            packed = _packed(item)
            return cast(Future[bytes], self._executor.submit(bmod_task, self._key, self._function, packed))

    def result(self, future: Future[bytes], poll: Callable[[], None]) -> R:
        """What the function returned or raised. `poll` is called while waiting, and may raise."""
        while not wait([future], _POLL_SECONDS).done and not future.cancelled():
            poll()
        with _blamed_on_executor():
            packed = future.result()
        value, error = _unpacked(packed)
        if error:
            raise error
        return cast(R, value)


@contextmanager
def _blamed_on_executor() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise WorkerError(
            f"the executor failed: {type(error).__name__}: {error}",
            hint="check that its workers are running, and have bmod, the same plugins and enough memory",
        ) from None


_functions: OrderedDict[str, Callable[[Any], Any]] = OrderedDict()
_unpacking = threading.Lock()


def bmod_task(key: str, function: bytes, item: bytes) -> bytes:
    """Runs on a worker. Dask's dashboard shows its name."""
    try:
        with _unpacking:
            _functions[key] = known = _functions.pop(key, None) or _unpacked(function)
            if len(_functions) > _MOST_KEPT:
                _functions.popitem(last=False)
        with one_blas_thread():
            return _packed((known(_unpacked(item)), None))
    except Exception as error:
        return _packed((None, error))


def _packed(value: object) -> bytes:
    import cloudpickle  # Unlike pickle, it takes closures, and a backend that is defined in a notebook.

    return cast(bytes, cloudpickle.dumps(value))


def _unpacked(content: bytes) -> Any:
    import pickle

    return pickle.loads(content)
