"""A model's prior plus the likelihood of a batch of weighted rows, on either engine."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bmod.grammar.errors import BmodError

from . import pipeline
from .batches import Known
from .engines.entries import AutogradEntry, Entry, NativeEntry, Vector
from .engines.native.prepared import Prepared, Routine
from .ir import Buffer
from .ir.analysis import Name, free
from .ir.statements import Block
from .lowering import Lowered
from .passes import simplify

if TYPE_CHECKING:
    from .engines.jax import Density

# An entry, the rows and the weights that it reads, the number of rows in the data, and those rows' terms.
Minibatch = tuple[Entry, NDArray[np.int64], Vector, int, Callable[[Vector], Vector]]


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
        self._held = Buffer("held", float, program.position.shape)  # The position, where it is an input.
        self._prepared = prepare(early, self._late, {**self._batch.inputs(1), self._held: np.zeros(1)})
        self._dim = int(self._prepared.scalar(program.position.shape[0]))

    def minibatch(self, size: int, engine: str, explain: Callable[[Vector], BmodError | None]) -> Minibatch:
        """Each has rows and weights of its own. One compilation serves every size."""
        batch, once = self._batch, self._prepared.once
        context = self._prepared.context({**batch.inputs(size), self._held: np.zeros(self._dim)})
        rows, weights, held = (context.inputs[each] for each in (batch.rows, batch.weights, self._held))

        def log_likelihoods(x: Vector) -> Vector:
            held[:] = x
            by_weights = NativeEntry(
                size, once(self._slope_in_weights).address, context, lambda _: explain(x)
            )
            value, slopes = by_weights.value_and_grad(np.ones(size))
            return slopes if np.isfinite(value) else np.full(size, -np.inf)

        entry: Entry
        if engine == "autograd":
            log_joint = self._reference({batch.size: size, batch.rows: rows, batch.weights: weights})
            entry = AutogradEntry(self._dim, log_joint, True)
        elif engine == "jax":
            entry = once(self._trace, size).entry(True, explain, rows, weights)
        else:
            entry = NativeEntry(self._dim, once(self._gradient).address, context, explain)
        return entry, rows, weights, batch.total, log_likelihoods

    def _gradient(self) -> Routine:
        return self._prepared.compile(*pipeline.density(self._program, self._late, {}, self._width, True))

    def _slope_in_weights(self) -> Routine:
        """The derivative with respect to a row's weight is that row's log likelihood."""
        late = simplify(self._late, {}, {self._program.position: self._held})
        program = replace(self._program, position=self._batch.weights)
        return self._prepared.compile(*pipeline.density(program, late, {}, self._width, True))

    def _trace(self, size: int) -> Density:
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
