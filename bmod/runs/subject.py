"""A program on its data, as the driver takes it. It pickles as source and data, and compiles on arrival."""

import threading
from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bmod.analysis import restore
from bmod.compiler import CompiledModel
from bmod.compiler.checking.typed import Program
from bmod.compiler.outputs import Generated, Generation
from bmod.data import Bound, bind_program
from bmod.data.stan_json import read_json
from bmod.elements import Axes
from bmod.extras import import_extra
from bmod.grammar.errors import DataError
from bmod.grammar.source import Source
from bmod.inits import InitSource, read_init
from bmod.own_rows import OwnRows
from bmod.plugins import Array
from bmod.plugins.target import Init
from bmod.results import FitFileError, open_fit
from bmod.target import Engine, ModelTarget

from .reuse import SharedCode

_TYPICAL_DRAWS = 4000  # Whatever the real number, or a resumed run could round differently.


class Subject:
    def __init__(
        self,
        source: Source,
        program: Program,
        bound: Bound,
        seed: int,
        shared: Callable[..., CompiledModel] | None = None,
    ) -> None:
        """`shared` takes the place of `CompiledModel`, and gives code that other data sets use too."""
        self.is_general, compile = shared is not None, shared or CompiledModel
        self.source, self.program, self.bound, self.seed = source, program, bound, int(seed)
        try:
            self.compiled = compile(program, bound.arrays, seed)
        except DataError as error:
            raise bound.located(error) from None
        self.without_jacobian = cache(partial(compile, program, bound.arrays, seed, jacobian=False))
        self.own_rows = OwnRows(program, bound.arrays, self.seed, self.compiled)

    @staticmethod
    def restored(
        source: Source,
        arrays: Mapping[str, NDArray[Any]],
        axes: Mapping[str, Axes],
        labels: Mapping[str, tuple[str, ...]],
        seed: int,
        general: bool,
    ) -> Subject:
        analysed = restore(source, arrays, axes, labels)
        shared = partial(SharedCode().compile, None, ()) if general else None
        return Subject(source, analysed.program, bind_program(analysed.program, analysed.data), seed, shared)

    def __reduce__(self) -> tuple[Any, ...]:
        bound = self.bound
        return Subject.restored, (
            self.source,
            bound.arrays,
            bound.axes,
            bound.labels,
            self.seed,
            self.is_general,
        )


class Points(NamedTuple):
    """The unconstrained points at which the chains of a run started, in place of its initial values."""

    rows: Array

    def choose(self, _: Array, rng: Generator) -> Array:
        return np.array(rng.choice(self.rows))


class SubjectTarget(ModelTarget):
    def __init__(self, subject: Subject, engine: Engine, init: InitSource | Points | None = None) -> None:
        if engine == "jax":
            import_extra("jax", "jax", "the JAX engine")
        starts: Init | None = init.choose if isinstance(init, Points) else None
        if init is not None and not isinstance(init, Points):
            starts = read_init(init, subject.program.parameters, subject.compiled, subject.bound.axes)
        super().__init__(
            subject.compiled, engine, subject.without_jacobian, subject.bound, starts, subject.own_rows
        )
        self._arguments = subject, engine, init

    def __reduce__(self) -> tuple[Any, ...]:
        subject, engine, init = self._arguments
        return SubjectTarget, (subject, engine, without_file(init))


def without_file(init: InitSource | Points | None) -> InitSource | Points | None:
    """The same initial values, for a worker that may not have their file."""
    if not isinstance(init, str | PathLike):
        return init
    try:
        return open_fit(init)
    except FitFileError:
        return read_json(Path(init))


class KeptOutputs:
    """The model's own variables, but for those that are `dropped`."""

    def __init__(self, subject: Subject, dropped: Collection[str]) -> None:
        self._subject, self._dropped, self.width = subject, dropped, subject.compiled.row_size
        outputs = (each for each in subject.compiled.outputs if each.name not in dropped)
        self.kept = {each.name: (each.shape, int if each.is_int else float) for each in outputs}
        self._idle: list[Generation] = []
        self._all: list[Generation] = []
        self._cancelled = threading.Event()

    def __reduce__(self) -> tuple[Any, ...]:
        return KeptOutputs, (self._subject, self._dropped)

    def generate(self, positions: Array, rng: Generator) -> Generated:
        try:
            generation = self._idle.pop()
        except IndexError:
            self._all.append(generation := self._subject.compiled.generation(_TYPICAL_DRAWS))
        if self._cancelled.is_set():
            generation.context.cancel()
        generated = generation.run(positions, rng)
        self._idle.append(generation)
        return generated

    def cancel(self) -> None:
        self._cancelled.set()
        for generation in self._all:
            generation.context.cancel()
