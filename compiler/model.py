"""A checked program bound to its data. Each routine is compiled when it is first needed."""

import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.grammar.errors import BmodError, DataError, EvaluationError
from bmod.grammar.nesting import room_to_recurse

from . import pipeline
from .batched_model import BatchedModel, Minibatch
from .checking import typed
from .engines.entries import AutogradEntry, Entry, NativeEntry, Vector
from .engines.native.context import padded
from .engines.native.jit import Processor, host
from .engines.native.prepared import Prepared, Routine
from .hierarchies import WEIGHTS, Hierarchies, Maps, find_layers
from .ir import Const
from .ir.analysis import Name, free, with_arguments
from .ir.cost import operations
from .ir.statements import Block
from .library.arrays import SMALL
from .lowering import Lowered, lower
from .passes import prune, specialise_sizes

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True, slots=True)
class Output:
    name: str
    block: str
    shape: tuple[int, ...]
    is_int: bool
    columns: slice  # Where it is in a row of all the outputs.


@dataclass(frozen=True, slots=True)
class Generated:
    """Every output for each draw. Where the generated quantities rejected a draw, they are NaN."""

    values: dict[str, Vector]
    failures: int
    first_failure: BmodError | None


class CompiledModel:
    def __init__(
        self,
        program: typed.Program,
        data: Arrays,
        seed: int = 0,
        *,
        jacobian: bool = True,
        processor: Processor | None = None,
    ) -> None:
        """`data` has an array of the right kind and rank for each declaration; its sizes are checked here."""
        self._data, self._seed, self._processor = data, seed, processor or host()
        self._width, self._lock = self._processor.width, threading.Lock()
        self._routines: dict[str, Routine] = {}
        with room_to_recurse():
            self._program = lowered = lower(program, _ranges(program, data), jacobian)
            early, self._late = pipeline.split_log_joint(lowered)
            self._prepared = self._prepare(early, self._late, {WEIGHTS: np.empty(0)})

        known = self._prepared.scalar
        self.dim, self._row_size = int(known(lowered.position.shape[0])), int(known(lowered.row.shape[0]))
        outputs = []
        for variable in lowered.outputs:
            symbol, start = variable.symbol, int(known(variable.offset))
            shape = tuple(int(known(size)) for size in variable.shape)
            outputs.append(
                Output(
                    symbol.name,
                    symbol.origin,
                    shape,
                    symbol.type.is_int,
                    slice(start, start + math.prod(shape)),
                )
            )
        self.outputs = tuple(outputs)
        self._reference_inputs: dict[Name, Any] | None = None
        self._batched: BatchedModel | None = None
        self._hierarchies: Hierarchies | None = None
        self._checked = program

    def _prepare(self, early: Block, late: Block, more_inputs: Mapping[Name, Any]) -> Prepared:
        program, rng = self._program, np.random.default_rng(self._seed)
        exports, inputs = _exports(program, late), {**_inputs(program, self._data), **more_inputs}
        prepare = pipeline.plain(prune(program.prepare + early, exports))
        return Prepared(prepare, inputs, exports, self._processor, rng)

    def log_joint(self, x: Any, poll: Callable[[], None] = lambda: None) -> Any:
        """On the reference engine, which autograd can differentiate."""
        # Deferred with autograd, which the default engine does without.
        from .engines.reference import evaluate

        program = self._program
        if self._reference_inputs is None:
            names = set(free(program.log_joint)) - {program.position, program.target}
            self._reference_inputs = {name: self._prepared[name] for name in names}
        return evaluate(program.log_joint, self._reference_inputs, program.position, x, program.target, poll)

    def native(self, engine: str = "native", gradient: bool = True) -> Entry:
        """Without `gradient`, the function gives only the value, and leaves its last argument alone."""
        if engine == "autograd":
            return AutogradEntry(self.dim, self.log_joint, gradient)
        routine = self._routine(self._gradient if gradient else self._value)
        entry = NativeEntry(self.dim, routine.address, self._prepared.context(), self.explain)
        entry.operations = routine.operations
        return entry

    def minibatch(self, size: int, engine: str = "native") -> Minibatch:
        """The prior plus the likelihood of `size` weighted rows. It raises if that does not factorise."""
        with self._lock, room_to_recurse():
            if self._batched is None:
                self._batched = BatchedModel(
                    self._program, self._prepared.integer, self._prepare, self._width
                )
            return self._batched.minibatch(size, engine, self.explain)

    def hierarchies(self) -> Hierarchies:
        """It raises if there are none."""
        with self._lock, room_to_recurse():
            if self._hierarchies is None:
                shapes = {each.name: each.shape for each in self.outputs}
                maps = Maps(self._checked, find_layers(self._checked), self._program.data, shapes)
                self._hierarchies = Hierarchies(maps, self._prepared, self._width)
        if not self._hierarchies.variables:
            raise BmodError("no parameter has a location-scale prior that depends on other parameters")
        return self._hierarchies

    def explain(self, x: Vector) -> BmodError | None:
        """Which statement rejects `x` or fails there, and why."""
        routine, context, point = (
            self._routine(self._explanation),
            self._prepared.context(),
            np.array(x, float),
        )
        status = context.interruptibly(lambda: routine.call(context.address, point.ctypes.data))
        return context.error(status, EvaluationError) if status else None

    def constrain(self, x: Vector) -> dict[str, Vector]:
        """The parameters and transformed parameters."""
        generated = self._generate(np.reshape(x, (1, self.dim)), None)
        if generated.first_failure:
            raise generated.first_failure
        return {
            each.name: generated.values[each.name][0]
            for each in self.outputs
            if each.block != "generated quantities"
        }

    def unconstrain(self, values: Arrays) -> Vector:
        row, x = np.zeros(self._row_size), np.zeros(self.dim)
        for output in (each for each in self.outputs if each.block == "parameters"):
            value = values[output.name]
            if value.shape != output.shape and (value.size or math.prod(output.shape)):
                raise DataError(
                    f"'{output.name}' has the shape {output.shape}, but its value has {value.shape}"
                )
            row[output.columns] = value.ravel()
        routine, context = self._routine(self._inverse), self._prepared.context()
        if status := routine.call(context.address, row.ctypes.data, x.ctypes.data):
            raise context.error(status, DataError)
        return x

    def generate(self, positions: Vector, rng: np.random.Generator) -> Generated:
        return self._generate(positions, rng)

    def _generate(self, positions: Vector, rng: np.random.Generator | None) -> Generated:
        routine, context, count = self._routine(self._generation), self._prepared.context(), len(positions)
        points = padded(count * self.dim).reshape(count, self.dim)
        rows = padded(count * self._row_size).reshape(count, self._row_size)
        points[...] = positions
        wanted, left = np.array([rng is not None], np.int64), np.array([count], np.int64)
        if rng:
            context.use_random(rng)
        failures: list[BmodError] = []

        def run() -> int:
            failed = 0
            while (done := count - left[0]) < count:
                status = routine.call(
                    context.address, *(a.ctypes.data for a in (points[done:], rows[done:], wanted, left))
                )
                if status < 0:
                    raise context.error(status, EvaluationError)
                if status:
                    failures[1:] = [context.error(status, EvaluationError)]
                    for output in (each for each in self.outputs if each.block == "generated quantities"):
                        rows[count - left[0], output.columns] = np.nan
                    left[0], failed = left[0] - 1, failed + 1
            return failed

        failed = context.interruptibly(run)
        values = {each.name: rows[:, each.columns].reshape(count, *each.shape) for each in self.outputs}
        return Generated(values, failed, failures[0] if failures else None)

    def _routine(self, build: Callable[[], Routine]) -> Routine:
        with self._lock:
            if build.__name__ not in self._routines:
                with room_to_recurse():
                    self._routines[build.__name__] = build()
            return self._routines[build.__name__]

    def _gradient(self) -> Routine:
        return self._density(gradient=True)

    def _value(self) -> Routine:
        return self._density(gradient=False)

    def _density(self, gradient: bool) -> Routine:
        known, late = (
            self._prepared.whole_numbers(),
            specialise_sizes(self._late, self._prepared.values),
        )
        arguments, body = pipeline.density(self._program, late, known, self._width, gradient)
        routine = self._prepared.compile(arguments, body)
        routine.operations = operations(body)
        return routine

    def _explanation(self) -> Routine:
        return self._prepared.compile(
            [self._program.position], pipeline.explanation(self._program), optimise=False
        )

    def _generation(self) -> Routine:
        arguments = self._program.position, self._program.row, self._program.wanted
        return self._prepared.compile(
            arguments, pipeline.generation(self._program, self._width), by_rows=True
        )

    def _inverse(self) -> Routine:
        arguments = self._program.row, self._program.position
        return self._prepared.compile(arguments, pipeline.plain(self._program.unconstrain), optimise=False)


def _ranges(program: typed.Program, data: Arrays) -> dict[str, tuple[int, int]]:
    """Small integers are compiled in. Of a larger one, the code knows only that it is not small."""
    scalars = {
        node.symbol.name for node in program.data if node.symbol.type.is_int and not node.symbol.type.rank
    }
    values = {name: int(data[name]) for name in scalars}
    return {name: (n, n) if n <= SMALL else (SMALL + 1, max(n, 2**31)) for name, n in values.items()}


def _inputs(program: Lowered, data: Arrays) -> dict[Name, Any]:
    inputs: dict[Name, Any] = {}
    for each in program.inputs:
        value = data[each.symbol.name]
        value = (
            value.reshape(value.shape + (0,) * (len(each.given_shape) - value.ndim))
            if not value.size
            else value
        )
        inputs.update(zip(each.given_shape, value.shape, strict=True))
        inputs[each.value] = value.swapaxes(-1, -2) if each.symbol.type.base == "matrix" else value
    return {name: value for name, value in inputs.items() if not isinstance(name, Const)}


def _exports(program: Lowered, late: Block) -> list[Name]:
    """What the other routines, and Python, need of `prepare`."""
    names = [
        name
        for block in (late, program.log_joint, program.generate, program.unconstrain)
        for name in free(block)
    ]
    names += (size for each in program.outputs for size in (*each.shape, each.offset))
    names += (*program.position.shape, *program.row.shape)
    arguments = {program.position, program.target, program.row, program.wanted}
    # Folding may use the arguments of an operation in place of its result.
    return [name for name in with_arguments(names) if name not in arguments and not isinstance(name, Const)]
