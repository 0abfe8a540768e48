"""The target as a backend gets it: safe on any thread, counted, and cancellable."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from bmod.grammar.errors import BmodError
from bmod.plugins import Array, Layer, Minibatch, Native, Target
from bmod.plugins.target import Hierarchies, native_per_thread

from .remote import Executor
from .tasks import spread

T = TypeVar("T")
R = TypeVar("R")


class SupervisedTarget:
    def __init__(self, target: Target, threads: int = 1, executor: Executor | None = None) -> None:
        """`threads` and `executor` are for `map`. With an executor, `target` must pickle."""
        self._threads, self._executor = threads, executor
        self.dim, self.init = target.dim, target.init
        self.evaluations = 0
        self._target = target
        self._natives: list[Native] = []
        self._cancelled = False
        self._lock = threading.Lock()
        self._own_native = native_per_thread(self)
        self._own_value = native_per_thread(self, gradient=False)

    def value(self, x: Array) -> float:
        # Only a native call can be stopped halfway.
        return self._own_value().value_and_grad(x)[0]

    def value_and_grad(self, x: Array) -> tuple[float, Array]:
        with self._lock:
            self.evaluations += 1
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

    def hierarchies(self) -> Hierarchies:
        return self._target.hierarchies()

    def recentred(self, weights: Array) -> Native:
        return self._watched(self._target.recentred(weights))

    def map(self, function: Callable[[Target, T], R], items: Iterable[T]) -> list[R]:
        if self._executor is None:
            return list(spread(lambda item: function(self, item), items, None, self._threads, self._poll))
        target = self._target

        def counted(item: T) -> tuple[R, int]:
            own = SupervisedTarget(target)
            return function(own, item), own.evaluations

        outcomes = list(spread(counted, items, self._executor, poll=self._poll))
        with self._lock:
            self.evaluations += sum(evaluations for _, evaluations in outcomes)
        return [result for result, _ in outcomes]

    def _poll(self) -> None:
        if self._cancelled:
            raise CancelledError

    def _watched(self, native: Native) -> Native:
        with self._lock:
            self._poll()
            self._natives.append(native)
        return native

    def explain(self, x: Array) -> BmodError | None:
        return self._target.explain(x)

    def cancel(self) -> None:
        """Make every evaluation, running or yet to come, fail."""
        with self._lock:
            self._cancelled = True
        for native in self._natives:
            native.cancel()
