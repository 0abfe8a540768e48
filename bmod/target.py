"""The model as a backend sees it."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np
from numpy.random import Generator

from .compiler import CompiledModel
from .data import Bound
from .grammar.errors import BmodError
from .own_rows import OwnRows
from .plugins import Array, Layer, Minibatch, Native, Target
from .plugins.target import Hierarchies, Init, Predictive, native_per_thread

Engine = Literal["native", "autograd", "jax"]


class ModelTarget:
    """A `Target` on one engine."""

    def __init__(
        self,
        compiled: CompiledModel,
        engine: Engine,
        without_jacobian: Callable[[], CompiledModel],
        bound: Bound,
        init: Init | None,
        own_rows: OwnRows,
    ) -> None:
        self._own_rows = own_rows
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
        shapes, places, start = {each.name: each.shape for each in self._compiled.outputs}, {}, 0
        for name in self._bound.weights:
            end = start + math.prod(shapes[name])
            places[name], start = np.arange(start, end).reshape(shapes[name], order="F"), end
        return {
            name: [Layer(places[weights], places[biases]) for weights, biases in layers]
            for name, layers in self._bound.networks.items()
        }

    def predictive(self, x: Array, samples: int, rng: Generator) -> dict[str, Predictive]:
        return self._own_rows.at(x, samples, rng)

    def map[T, R](self, function: Callable[[Target, T], R], items: Iterable[T]) -> list[R]:
        return [function(self, item) for item in items]

    def hierarchies(self) -> Hierarchies:
        return self._compiled.hierarchies()

    def recentred(self, weights: Array) -> Native:
        return self._compiled.hierarchies().recentred(weights, self._compiled.native(self._engine))

    def explain(self, x: Array) -> BmodError | None:
        return (cause := self._compiled.explain(x)) and self._bound.located(cause)
