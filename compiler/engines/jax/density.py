"""A log density that is traced once, and then compiled, batched and differentiated by JAX."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bmod.grammar.errors import BmodError, EvaluationError

from ...ir import statements as ir
from ...ir.analysis import Name, free
from ...ir.values import Buffer
from ..entries import Entry, PythonEntry, Vector
from ..native.prepared import Prepared
from .control import explicit
from .tracing import Tracer


class Density:
    """What a block adds to its target: -inf at a rejected point, and NaN after a fatal fault."""

    def __init__(
        self, block: ir.Block, prepared: Prepared, position: Buffer, target: Buffer, own: Mapping[Name, Any]
    ) -> None:
        """`own` has other values for some inputs. Its arrays are examples of those that each entry brings."""
        dim, names = int(prepared.scalar(position.shape[0])), set(free(block)) - {position, target}
        inputs = {name: own[name] if name in own else prepared[name] for name in names}
        varying = {name: array for name, array in own.items() if isinstance(name, Buffer)}

        def trace(x: Any, *arrays: Any) -> Any:
            return Tracer(block).density(
                inputs | dict(zip(varying, arrays, strict=True)), position, x, target
            )

        with jax.enable_x64():
            # As constants, the data would make compiling slower with every row.
            self._function, data = explicit(trace, np.zeros(dim), *varying.values())
            with jax.ensure_compile_time_eval():  # The caller may be tracing.
                self._data = jax.device_put(data)
        self._dim, self._value = dim, jax.jit(self._function)

    def __call__(self, x: Any) -> Any:
        if np.shape(x) != (self._dim,):
            raise BmodError(f"x must be a vector of {self._dim} values, but has the shape {np.shape(x)}")
        if isinstance(x, jax.core.Tracer) and jax.dtypes.canonicalize_dtype(float) != np.float64:
            raise BmodError(
                "jax_log_joint works in float64, but JAX is tracing in its default mode of 32 bits",
                hint='call jax.config.update("jax_enable_x64", True), or use `with jax.enable_x64():`',
            )
        with jax.enable_x64():
            return self._value(self._data, jnp.asarray(x, float))

    def entry(self, gradient: bool, explain: Callable[[Vector], BmodError | None], *arrays: Any) -> Entry:
        """It reads the varying `arrays` afresh at each call. `explain` words a fault."""
        function = self._value_and_grad if gradient else self._value

        def evaluate(x: Vector, poll: Callable[[], None]) -> Any:
            poll()
            with jax.enable_x64():  # For this thread alone.
                found = np.asarray(function(self._data, x, *arrays))
            if np.isnan(found.flat[0]):
                raise explain(x) or EvaluationError("the model failed in JAX, though not in native code")
            return (found[0], found[1:]) if gradient else found

        return PythonEntry(self._dim, evaluate, gradient)

    @cached_property
    def _value_and_grad(self) -> Any:
        """In one array, since each comes back from the device by itself."""
        return jax.jit(lambda *arguments: jnp.hstack(jax.value_and_grad(self._function, 1)(*arguments)))
