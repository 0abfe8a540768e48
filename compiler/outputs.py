"""From unconstrained points to the model's own variables, and back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bmod.grammar.errors import BmodError, DataError, EvaluationError

from . import pipeline
from .engines.entries import Vector
from .engines.native.context import Context, padded, view
from .engines.native.layout import REGIONS, Field
from .engines.native.prepared import Prepared, Routine
from .ir.cost import runs_to_repay_optimising
from .lowering import Lowered, Variable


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
    fatal: bool = False  # Whether that is a fault in the model, and more than a rejection.


class Outputs:
    def __init__(self, program: Lowered, prepared: Prepared, width: int) -> None:
        self._program, self._prepared, self._width = program, prepared, width
        self.dim, self.row_size = (int(prepared.scalar(b.shape[0])) for b in (program.position, program.row))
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
        row, x = np.zeros(self.row_size), np.zeros(self.dim)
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
        """Without `rng`, it stops before the generated quantities. A fatal fault is raised."""
        generation = self.generation(len(positions))
        generated = generation.context.interruptibly(lambda: generation.run(positions, rng, patient=False))
        if generated.fatal and generated.first_failure:
            raise generated.first_failure
        return generated

    def generation(self, count: int) -> Generation:
        """For one thread. `count` is roughly the draws to come; the last bits of a value depend on it."""
        optimise = self._prepared.general or count > self._repaid_after
        return Generation(self, self._prepared.once(self._generation, optimise), self._prepared.context())

    @cached_property
    def _repaid_after(self) -> float:
        return runs_to_repay_optimising(self._program.generate, self._prepared.whole_numbers())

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


class Generation:
    def __init__(self, outputs: Outputs, routine: Routine, context: Context) -> None:
        self._outputs, self._routine, self.context = outputs, routine, context

    def run(self, positions: Vector, rng: np.random.Generator | None, patient: bool = True) -> Generated:
        """If `patient`, even a fatal fault costs only its own draw."""
        count, outputs = len(positions), self._outputs
        points, rows = (padded(count * size).reshape(count, size) for size in (outputs.dim, outputs.row_size))
        points[...] = positions
        before, room = rng and rng.bit_generator.state, self._room()
        if rng:
            self.context.use_random(rng)
        failures, first, fatal, done = 0, None, False, 0
        while (outcome := self._rows(points[done:], rows[done:], rng is not None))[1]:
            done, status = done + outcome[0], outcome[1]
            failure = self.context.error(status, EvaluationError)
            if self.context.cancelled:
                raise failure
            if not failures or (status < 0 and not fatal):
                first, fatal = failure, status < 0
            failures, rows[done] = failures + 1, np.nan
            if fatal and not patient:
                break
            # The earlier blocks' values, as far as they go.
            if again := self._rows(points[done : done + 1], rows[done : done + 1], False)[1]:
                self.context.error(again, EvaluationError)  # Takes what the model said for it.
            done += 1
        if rng and before and self._room() != room:
            # A draw that ran out of scratch memory began again, and so took other random numbers.
            rng.bit_generator.state = before
            return self.run(positions, rng, patient)
        values = {v.name: rows[:, v.columns].reshape(count, *v.shape) for v in outputs.variables}
        return Generated(values, failures, first, fatal)

    def _room(self) -> list[int]:
        fields = view(self.context.address, int, [Field.COUNT])
        return [fields[region + 1] - fields[region] for region in REGIONS]

    def _rows(self, points: Vector, rows: Vector, wanted: bool) -> tuple[int, int]:
        """How many were made before one failed, and its status."""
        flag, left = np.array([wanted], np.int64), np.array([len(points)], np.int64)
        status = self._routine.call(
            self.context.address, *(each.ctypes.data for each in (points, rows, flag, left))
        )
        return len(points) - int(left[0]), status
