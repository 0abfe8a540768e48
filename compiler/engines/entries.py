"""The log joint behind a C function, which is all that a compiled sampler needs of either engine.

The function is `int32 (void *context, const double *x, double *value, double *gradient)`. It returns 0,
or a positive status if the point is rejected, or a negative one if the run must stop.
"""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from bmod.grammar.errors import BmodError, EvaluationError

from .native.context import Context, view
from .native.layout import CANCELLED

Vector = NDArray[np.float64]

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4)


class Entry(ABC):
    """For one thread at a time, except `cancel`."""

    operations = 1e4  # Roughly what a call takes. This guess is for an entry whose code was not counted.

    def __init__(self, dim: int, function: int, context: int) -> None:
        self.function, self.context = function, context
        self._call = _SIGNATURE(function)
        self._x, self._value, self._gradient = np.zeros(dim), np.zeros(1), np.zeros(dim)
        self._addresses = [array.ctypes.data for array in (self._x, self._value, self._gradient)]

    def value_and_grad(self, x: Vector) -> tuple[float, Vector]:
        """A rejected point has the value -inf, and a gradient of zeros."""
        self._x[:] = x
        status = self._call(self.context, *self._addresses)
        if status < 0:
            self.raise_fault(status, x)
        return self._value.item(), np.zeros_like(self._x) if status else self._gradient.copy()

    def use_threads(self, count: int) -> None:  # noqa: B027
        """Let each call share its long loops among `count` threads, if the engine can. No result changes."""

    @abstractmethod
    def cancel(self) -> None: ...

    @abstractmethod
    def raise_fault(self, code: int, x: Vector) -> NoReturn: ...


class NativeEntry(Entry):
    def __init__(
        self, dim: int, function: int, context: Context, explain: Callable[[Vector], BmodError | None]
    ) -> None:
        """`explain` words a fault, which the optimised function does not. It also keeps that code alive."""
        super().__init__(dim, function, context.address)
        self._context, self._explain = context, explain

    def use_threads(self, count: int) -> None:
        self._context.use_threads(count)

    def cancel(self) -> None:
        self._context.cancel()

    def raise_fault(self, code: int, x: Vector) -> NoReturn:
        if self._context.cancelled:
            raise EvaluationError(CANCELLED.message)
        raise self._explain(x) or self._context.error(code, EvaluationError)


class PythonEntry(Entry):
    """Calls back to `evaluate(x, poll)`, which gives the value, and with `gradient` the gradient too."""

    def __init__(
        self, dim: int, evaluate: Callable[[Vector, Callable[[], None]], Any], gradient: bool
    ) -> None:
        self._evaluate, self._has_gradient, self._cancelled = evaluate, gradient, False
        self._fault: BaseException = EvaluationError(CANCELLED.message)
        self._callback = _SIGNATURE(self._called)
        super().__init__(dim, ctypes.cast(self._callback, ctypes.c_void_p).value or 0, 0)

    def _called(self, _: int, x: int | None, value: int, gradient: int | None) -> int:
        result = ctypes.c_double.from_address(value)
        result.value = -np.inf
        try:
            point, slope = (view(address or value, float, self._x.shape) for address in (x, gradient))
            with np.errstate(all="ignore"):
                found = self._evaluate(point.copy(), self._poll)
            if self._has_gradient:
                found, slope[:] = found
            result.value = found
        except BaseException as fault:  # ctypes would swallow it, even Ctrl-C.
            self._fault = fault
            return -1
        return int(result.value == -np.inf)

    def _poll(self) -> None:
        if self._cancelled:
            raise EvaluationError(CANCELLED.message)

    def cancel(self) -> None:
        self._cancelled = True

    def raise_fault(self, code: int, x: Vector) -> NoReturn:
        raise self._fault


class AutogradEntry(PythonEntry):
    operations = 1e6  # The interpreter takes that long for the smallest model.

    def __init__(self, dim: int, log_joint: Callable[[Any, Callable[[], None]], Any], gradient: bool) -> None:
        import autograd

        super().__init__(dim, autograd.value_and_grad(log_joint) if gradient else log_joint, gradient)
