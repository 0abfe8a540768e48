"""The model as a backend sees it."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from .compiler import CompiledModel
from .data import Bound
from .grammar.errors import BmodError
from .plugins import Array, Layer, Minibatch, Native
from .plugins.target import Hierarchies, Init, native_per_thread

Engine = Literal["native", "autograd", "jax"]


class ModelTarget:
    """A `Target` on one engine."""

    def __init__(
        self,
        compiled: CompiledModel,
        engine: Engine,
        without_jacobian: Callable[[], CompiledModel],
        bound: Bound,
        init: Init | None = None,
    ) -> None:
        self.dim, self.init, self._bound = compiled.dim, init, bound
        self._compiled, self._engine, self._without_jacobian = compiled, engine, without_jacobian
        self._own_native = native_per_thread(self)

    def value(self, x: Array) -> float:
        return self.value_and_grad(x)[0]

    def value_and_grad(self, x: Array) -> tuple[float, Array]:
        return self._own_native().value_and_grad(x)

    def log_joint(self, x: Any) -> Any:
        return self._compiled.log_joint(x)

    def native(self, gradient: bool = True) -> Native:
        return self._compiled.native(self._engine, gradient)

    def without_jacobian(self) -> Native:
        return self._without_jacobian().native(self._engine)

    def minibatch(self, size: int) -> Minibatch:
        return Minibatch(*self._compiled.minibatch(size, self._engine))

    def networks(self) -> dict[str, list[Layer]]:
        shapes, start = {each.name: each.shape for each in self._compiled.outputs}, 0
        places = {}
        for name in self._bound.weights:
            size = math.prod(shapes[name])
            places[name], start = (
                np.arange(start, start + size).reshape(shapes[name], order="F"),
                start + size,
            )
        return {
            name: [Layer(places[weights], places[biases]) for weights, biases in layers]
            for name, layers in self._bound.networks.items()
        }

    def hierarchies(self) -> Hierarchies:
        return self._compiled.hierarchies()

    def recentred(self, weights: Array) -> Native:
        return self._compiled.hierarchies().recentred(weights, self._compiled.native(self._engine))

    def explain(self, x: Array) -> BmodError | None:
        return (cause := self._compiled.explain(x)) and self._bound.located(cause)
