"""The target as a backend gets it: safe on any thread, counted, and cancellable."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any
from weakref import WeakSet

from numpy.random import Generator

from bmod.grammar.errors import BmodError
from bmod.plugins import Array, Layer, Minibatch, Native, Target
from bmod.plugins.target import Hierarchies, Predictive, native_per_thread

from .blas import hold_new_pools
from .progress import Progress
from .remote import Executor
from .tasks import spread
from .workers import usable_cores


class SupervisedTarget:
    def __init__(
        self,
        target: Target,
        threads: int = 1,
        executor: Executor | None = None,
        progress: Progress | None = None,
    ) -> None:
        """The others are for `map`. With an executor, `target` must pickle."""
        self._threads, self._executor, self._progress = threads, executor, progress or Progress()
        self.dim, self.init = target.dim, target.init
        self.evaluations = 0
        self._target = target
        self._natives: WeakSet[Native] = WeakSet()
        self._cancelled, self._threads_each = False, 1
        self._lock = threading.Lock()
        self._own_native = native_per_thread(self)
        self._own_value = native_per_thread(self, gradient=False)

    def value(self, x: Array) -> float:
        # Only a native call can be stopped halfway.
        return self._own_value().value_and_grad(x)[0]

    def value_and_grad(self, x: Array) -> tuple[float, Array]:
        self.count(1)
        return self._own_native().value_and_grad(x)

    def log_joint(self, x: Any) -> Any:
        self._poll()
        return self._target.log_joint(x)

    def native(self, gradient: bool = True) -> Native:
        return self._watched(self._target.native(gradient))

    def without_jacobian(self) -> Native:
        return self._watched(self._target.without_jacobian())

    def minibatch(self, size: int) -> Minibatch:
        batch = self._target.minibatch(size)
        self._watched(batch.native)
        return batch

    def networks(self) -> Mapping[str, Sequence[Layer]]:
        return self._target.networks()

    def predictive(self, x: Array, samples: int, rng: Generator) -> Mapping[str, Predictive]:
        self._poll()
        return self._target.predictive(x, samples, rng)

    def hierarchies(self) -> Hierarchies:
        return self._target.hierarchies()

    def recentred(self, weights: Array) -> Native:
        return self._watched(self._target.recentred(weights))

    def map[T, R](self, function: Callable[[Target, T], R], items: Iterable[T]) -> list[R]:
        items = list(items)
        if self._executor is None:
            self.share_cores(max(1, len(items)))
            try:
                return self._progress.through(
                    len(items), spread(partial(function, self), items, None, self._threads, self._poll)
                )
            finally:
                self.share_cores(1)
        target = self._target

        def counted(item: T) -> tuple[R, int]:
            own = SupervisedTarget(target)
            return function(own, item), own.evaluations

        outcomes = self._progress.through(len(items), spread(counted, items, self._executor, poll=self._poll))
        self.count(sum(evaluations for _, evaluations in outcomes))
        return [result for result, _ in outcomes]

    def count(self, evaluations: int) -> None:
        with self._lock:
            self.evaluations += evaluations

    def share_cores(self, users: int) -> None:
        """Entries that are made from now on split large loops among the cores that `users` leave over."""
        self._threads_each = max(1, min(self._threads, usable_cores()) // users)

    def _poll(self) -> None:
        if self._cancelled:
            raise CancelledError

    def _watched(self, native: Native) -> Native:
        with self._lock:
            self._poll()
            self._natives.add(native)
        hold_new_pools()
        native.use_threads(self._threads_each)
        return native

    def explain(self, x: Array) -> BmodError | None:
        return self._target.explain(x)

    def cancel(self) -> None:
        """Make every evaluation, running or yet to come, fail."""
        with self._lock:
            self._cancelled, natives = True, list(self._natives)
        for native in natives:
            native.cancel()
