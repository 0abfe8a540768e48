"""Keeps OpenBLAS to one thread while chains run. On busy cores its pool makes a small solve far slower.

threadpoolctl would not do: it lets only one thread resize a pool, and runs begin and end on any.
"""

import ctypes
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

# NumPy and SciPy each bring a library of their own. One that is not imported yet is not in use.
_LINKED_MODULES = ("numpy.linalg._umath_linalg", "scipy.linalg.cython_blas")
_SYMBOLS = [
    f"{prefix}openblas_{{}}_num_threads{suffix}" for prefix in ("scipy_", "") for suffix in ("64_", "")
]


class _Pool(NamedTuple):
    size: Callable[[], int]
    resize: Callable[[int], object]


_lock = threading.Lock()
_runs: list[None] = []  # Several may be under way, and the last to end restores the sizes.
_sizes: list[tuple[_Pool, int]] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _lock:
        _runs.append(None)
    hold_new_pools()
    try:
        yield
    finally:
        with _lock:
            _runs.pop()
            while _sizes and not _runs:
                pool, size = _sizes.pop()
                pool.resize(size)


def hold_new_pools() -> None:
    """Compiling a model may import SciPy's library while a run is under way."""
    with _lock:
        for pool in filter(None, (_pool_of(name) for name in _LINKED_MODULES if name in sys.modules)):
            if _runs and (size := pool.size()) > 1:
                _sizes.append((pool, size))
                pool.resize(1)


@cache
def _pool_of(module: str) -> _Pool | None:
    # Windows looks for a symbol only in the file that is named, and not in those that it links to.
    package = sys.modules[module.partition(".")[0]].__path__[0]
    file = next(Path(f"{package}.libs").glob("*openblas*.dll"), sys.modules[module].__file__)
    library = ctypes.CDLL(str(file))
    found = (name for name in _SYMBOLS if hasattr(library, name.format("set")))
    return next((_Pool(library[name.format("get")], library[name.format("set")]) for name in found), None)
