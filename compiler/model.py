"""A checked program bound to its data. Each routine is compiled when it is first needed."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bmod.grammar.errors import BmodError, EvaluationError
from bmod.grammar.nesting import room_to_recurse
from bmod.grammar.processor import Processor, host

from . import binding, pipeline
from .batched_model import BatchedModel, Minibatch
from .checking import typed
from .engines.entries import AutogradEntry, Entry, NativeEntry, Vector
from .engines.native.prepared import Prepared, Routine
from .hierarchies import WEIGHTS, Hierarchies, Maps, find_layers
from .ir.analysis import Name, free
from .ir.cost import operations
from .ir.statements import Block
from .lowering import Lowered, lower
from .outputs import Outputs
from .passes import prune, specialise_sizes

_NO_WEIGHTS: Mapping[Name, Any] = {WEIGHTS: np.empty(0)}
if TYPE_CHECKING:
    from .engines.jax import Density


class CompiledModel:
    def __init__(
        self,
        program: typed.Program,
        data: binding.Arrays,
        seed: int = 0,
        *,
        jacobian: bool = True,
        processor: Processor | None = None,
        ranges: Mapping[str, tuple[int, int]] | None = None,
        like: CompiledModel | None = None,
    ) -> None:
        """`data` has an array of the right kind and rank for each declaration; its sizes are checked here.

        Given `ranges` for its integers, the code is general: it serves any data within them. A model that
        is `like` such a one, with the same program, compiles nothing that the other has.
        """
        self._data, self._seed, self._processor = data, seed, processor or host()
        self._checked, self._width = program, self._processor.width
        self._maps: dict[object, Maps] = like._maps if like else {}
        self._program: Lowered
        self._late: Block
        self._prepared: Prepared
        if like:
            self._program, self._late = like._program, like._late
            inputs = {**binding.inputs(self._program, data), **_NO_WEIGHTS}
            self._prepared = like._prepared.again(inputs, np.random.default_rng(seed))
        else:
            with room_to_recurse():
                self._program = lower(program, ranges or binding.ranges(program, data), jacobian)
                early, self._late = pipeline.split_log_joint(self._program)
                self._prepared = self._prepare(early, self._late, _NO_WEIGHTS, general=ranges is not None)
        outputs = Outputs(self._program, self._prepared, self._width)
        self.dim, self.outputs, self.row_size = outputs.dim, outputs.variables, outputs.row_size
        self.constrain, self.unconstrain = outputs.constrain, outputs.unconstrain
        self.generate, self.generation = outputs.generate, outputs.generation

    def log_joint(self, x: Any, poll: Callable[[], None] = lambda: None) -> Any:
        """On the reference engine, which autograd can differentiate."""
        # Deferred with autograd, which the default engine does without.
        from .engines.reference import evaluate

        program = self._program
        return evaluate(program.log_joint, self._reference_inputs, program.position, x, program.target, poll)

    def native(self, engine: str = "native", gradient: bool = True) -> Entry:
        """Without `gradient`, the function gives only the value, and leaves its last argument alone."""
        if engine == "autograd":
            return AutogradEntry(self.dim, self.log_joint, gradient)
        if engine == "jax":
            return self.jax_density().entry(gradient, self.explain)
        routine = self._prepared.once(self._density, gradient)
        entry = NativeEntry(self.dim, routine.address, self._prepared.context(), self.explain)
        entry.operations = routine.operations
        return entry

    def jax_density(self) -> Density:
        """It raises if JAX cannot express the model."""
        return self._prepared.once(self._jax_density)

    def minibatch(self, size: int, engine: str = "native") -> Minibatch:
        """The prior plus the likelihood of `size` weighted rows. It raises if that does not factorise."""
        with room_to_recurse():
            return self._prepared.once(self._batched).minibatch(size, engine, self.explain)

    def hierarchies(self) -> Hierarchies:
        """It raises if there are none."""
        if not (found := self._prepared.once(self._hierarchies)).variables:
            raise BmodError("no parameter has a location-scale prior that depends on other parameters")
        return found

    def explain(self, x: Vector) -> BmodError | None:
        """Which statement rejects `x` or fails there, and why."""
        routine, context = self._prepared.once(self._explanation), self._prepared.context()
        point = np.array(x, float)
        status = context.interruptibly(lambda: routine.call(context.address, point.ctypes.data))
        return context.error(status, EvaluationError) if status else None

    @cached_property
    def _reference_inputs(self) -> dict[Name, Any]:
        names = set(free(self._program.log_joint)) - {self._program.position, self._program.target}
        return {name: self._prepared[name] for name in names}

    def _prepare(
        self, early: Block, late: Block, more_inputs: Mapping[Name, Any], general: bool = False
    ) -> Prepared:
        program, rng = self._program, np.random.default_rng(self._seed)
        exports, inputs = (
            binding.exports(program, late),
            {**binding.inputs(program, self._data), **more_inputs},
        )
        prepare = pipeline.plain(prune(program.prepare + early, exports))
        return Prepared(prepare, inputs, exports, self._processor, rng, general)

    def _density(self, gradient: bool) -> Routine:
        known, late = self._prepared.whole_numbers(), specialise_sizes(self._late, self._prepared.values)
        arguments, body = pipeline.density(
            self._program, late, known, self._width, gradient, self._prepared.values
        )
        routine = self._prepared.compile(arguments, body)
        routine.operations = operations(body)
        return routine

    def _jax_density(self) -> Density:
        from .engines.jax import Density  # Deferred: JAX is an extra.

        position, target = self._program.position, self._program.target
        return Density(pipeline.silent(self._late, {}, [target]), self._prepared, position, target, {})

    def _hierarchies(self) -> Hierarchies:
        shapes = {each.name: each.shape for each in self.outputs}
        if (key := tuple(shapes.values())) not in self._maps:
            self._maps[key] = Maps(self._checked, find_layers(self._checked), self._program.data, shapes)
        return Hierarchies(self._maps[key], self._prepared, self._width)

    def _batched(self) -> BatchedModel:
        return BatchedModel(self._program, self._prepared.integer, self._prepare, self._width)

    def _explanation(self) -> Routine:
        return self._prepared.compile([self._program.position], pipeline.explanation(self._program), False)
