"""From unconstrained points to the model's own variables, and back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bmod.grammar.errors import BmodError, DataError, EvaluationError

from . import pipeline
from .engines.entries import Vector
from .engines.native.context import padded
from .engines.native.prepared import Prepared, Routine
from .ir.cost import operations
from .lowering import Lowered, Variable

_WORTH_OPTIMISING = 5e6  # Operations in all, which take about as long as the optimiser does.


@dataclass(frozen=True, slots=True)
class Output:
    name: str
    block: str
    shape: tuple[int, ...]
    is_int: bool
    columns: slice  # Where it is in a row of all the outputs.


@dataclass(frozen=True, slots=True)
class Generated:
    """Every output for each draw. From the block that rejects a draw on, its values are NaN."""

    values: dict[str, Vector]
    failures: int
    first_failure: BmodError | None


class Outputs:
    def __init__(self, program: Lowered, prepared: Prepared, width: int) -> None:
        self._program, self._prepared, self._width = program, prepared, width
        self.dim, self._row_size = (int(prepared.scalar(b.shape[0])) for b in (program.position, program.row))
        self.variables = tuple(map(self._output, program.outputs))

    def _output(self, variable: Variable) -> Output:
        start, *shape = (int(self._prepared.scalar(each)) for each in (variable.offset, *variable.shape))
        symbol, columns = variable.symbol, slice(start, start + math.prod(shape))
        return Output(symbol.name, symbol.origin, tuple(shape), symbol.type.is_int, columns)

    def constrain(self, x: Vector) -> dict[str, Vector]:
        """The parameters and transformed parameters."""
        generated = self.generate(np.reshape(x, (1, self.dim)), None)
        if generated.first_failure:
            raise generated.first_failure
        kept = (each.name for each in self.variables if each.block != "generated quantities")
        return {name: generated.values[name][0] for name in kept}

    def unconstrain(self, values: Mapping[str, Vector]) -> Vector:
        row, x = np.zeros(self._row_size), np.zeros(self.dim)
        for output in (each for each in self.variables if each.block == "parameters"):
            value = values[output.name]
            if value.shape != output.shape and (value.size or math.prod(output.shape)):
                raise DataError(
                    f"'{output.name}' has the shape {output.shape}, but its value has {value.shape}"
                )
            row[output.columns] = value.ravel()
        routine, context = self._prepared.once(self._inverse), self._prepared.context()
        if status := routine.call(context.address, row.ctypes.data, x.ctypes.data):
            raise context.error(status, DataError)
        return x

    def generate(self, positions: Vector, rng: np.random.Generator | None) -> Generated:
        """Without `rng`, it stops before the generated quantities."""
        count, context = len(positions), self._prepared.context()
        routine = self._prepared.once(self._generation, count * self._operations > _WORTH_OPTIMISING)
        points, rows = (padded(count * size).reshape(count, size) for size in (self.dim, self._row_size))
        points[...] = positions
        if rng:
            context.use_random(rng)

        def run(start: int, stop: int, wanted: bool) -> tuple[int, BmodError | None]:
            """The row that was rejected and why, or else `stop`."""
            flag, left = np.array([wanted], np.int64), np.array([stop - start], np.int64)
            addresses = (each.ctypes.data for each in (points[start:], rows[start:], flag, left))
            status = routine.call(context.address, *addresses)
            if status < 0:
                raise context.error(status, EvaluationError)
            return stop - int(left[0]), context.error(status, EvaluationError) if status else None

        def run_all() -> tuple[int, BmodError | None]:
            failures, first = 0, None
            reached, failure = run(0, count, rng is not None)
            while failure:
                failures, first, rows[reached] = failures + 1, first or failure, np.nan
                run(reached, reached + 1, False)  # The earlier blocks' values, as far as they go.
                reached, failure = run(reached + 1, count, rng is not None)
            return failures, first

        outcome = context.interruptibly(run_all)
        return Generated(
            {v.name: rows[:, v.columns].reshape(count, *v.shape) for v in self.variables}, *outcome
        )

    @cached_property
    def _operations(self) -> float:
        return operations(self._program.generate, self._prepared.whole_numbers())

    def _generation(self, optimise: bool) -> Routine:
        program, known = self._program, self._prepared.whole_numbers()
        body = (
            pipeline.generation(program, known, self._width) if optimise else pipeline.plain(program.generate)
        )
        return self._prepared.compile(
            (program.position, program.row, program.wanted), body, optimise, by_rows=True
        )

    def _inverse(self) -> Routine:
        program = self._program
        return self._prepared.compile(
            (program.row, program.position), pipeline.plain(program.unconstrain), False
        )
