"""A model's prior plus the likelihood of a batch of weighted rows, on either engine."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bmod.grammar.errors import BmodError

from . import pipeline
from .batches import Known
from .engines.entries import AutogradEntry, Entry, NativeEntry, Vector
from .engines.native.prepared import Prepared, Routine
from .ir.analysis import Name, free
from .ir.statements import Block
from .lowering import Lowered

if TYPE_CHECKING:
    from .engines.jax import Density

# An entry, the rows and the weights that it reads, and the number of rows in the data.
Minibatch = tuple[Entry, NDArray[np.int64], Vector, int]


class BatchedModel:
    def __init__(
        self,
        program: Lowered,
        known: Known,
        prepare: Callable[[Block, Block, Mapping[Name, Any]], Prepared],
        width: int,
    ) -> None:
        self._program, self._width = program, width
        self._batch, early, self._late = pipeline.split_batched(program, known)
        self._prepared = prepare(early, self._late, self._batch.inputs(1))

    def minibatch(self, size: int, engine: str, explain: Callable[[Vector], BmodError | None]) -> Minibatch:
        """Each has rows and weights of its own. One compilation serves every size."""
        batch, context = self._batch, self._prepared.context(self._batch.inputs(size))
        dim = int(self._prepared.scalar(self._program.position.shape[0]))
        rows, weights = context.inputs[batch.rows], context.inputs[batch.weights]
        if engine == "autograd":
            log_joint = self._reference({batch.size: size, batch.rows: rows, batch.weights: weights})
            return AutogradEntry(dim, log_joint, True), rows, weights, batch.total
        if engine == "jax":
            return (
                self._prepared.once(self._trace, size).entry(True, explain, rows, weights),
                rows,
                weights,
                batch.total,
            )
        return NativeEntry(dim, self._gradient.address, context, explain), rows, weights, batch.total

    @cached_property
    def _gradient(self) -> Routine:
        return self._prepared.compile(*pipeline.density(self._program, self._late, {}, self._width, True))

    def _trace(self, size: int) -> "Density":
        from .engines.jax import Density  # Deferred: JAX is an extra.

        position, target = self._program.position, self._program.target
        block = pipeline.silent(self._late, {}, [target])
        return Density(block, self._prepared, position, target, self._batch.inputs(size))

    def _reference(self, own: Mapping[Name, Any]) -> Callable[[Any, Callable[[], None]], Any]:
        from .engines.reference import evaluate  # Deferred with autograd.

        block, position, target = self._batch.block, self._program.position, self._program.target
        names = set(free(block)) - {position, target}
        inputs = {name: own[name] if name in own else self._prepared[name] for name in names}
        return lambda x, poll: evaluate(block, inputs, position, x, target, poll)
