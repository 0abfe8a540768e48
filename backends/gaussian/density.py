"""A log density, evaluated at many points in one call of machine code."""

import numpy as np
from numpy.typing import NDArray

from bmod.plugins import Array, Native
from bmod.plugins.kernels import Kernel, Model, evaluate


class Density:
    def __init__(self, native: Native) -> None:
        self._native, self._model = native, Model(native.function, native.context)
        self.evaluations = 0

    def at(self, x: Array) -> tuple[float, Array]:
        """The value is -inf wherever the gradient is not finite."""
        self.evaluations += 1
        value, gradient = self._native.value_and_grad(x)
        return (value if np.isfinite(gradient).all() else -np.inf), gradient

    def at_each(self, points: Array) -> tuple[Array, Array]:
        """The same for each row. Where the value is -inf, the gradient is zero."""
        self.evaluations += len(points)
        values = self._call(points, gradients := np.zeros(points.shape))
        unusable = ~(np.isfinite(values) & np.isfinite(gradients).all(axis=1))
        values[unusable], gradients[unusable] = -np.inf, 0
        return values, gradients

    def values(self, points: Array) -> Array:
        return self._call(points, np.zeros((1, points.shape[1])))

    def _call(self, points: Array, gradients: Array) -> Array:
        points, values, last = np.ascontiguousarray(points), np.empty((len(points), 1)), np.zeros(1, np.int64)
        if fault := _evaluate_each(self._model, points, values, gradients, last):
            self._native.raise_fault(fault, points[last[0]])
        return values[:, 0]


@Kernel
def _evaluate_each(
    model: Model, points: Array, values: Array, gradients: Array, last: NDArray[np.int64]
) -> int:
    for i in range(len(points)):
        last[0] = i
        code = evaluate(model, points[i], values[i], gradients[min(i, len(gradients) - 1)])
        if code < 0:
            return code
    return 0
