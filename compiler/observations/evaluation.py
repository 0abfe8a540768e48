"""A draft, compiled to run for many draws in one call: on the rows of the fit, or on new ones."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.grammar.errors import EvaluationError
from bmod.grammar.nesting import room_to_recurse
from bmod.grammar.processor import host

from .. import pipeline
from ..engines.native.context import padded
from ..engines.native.prepared import Prepared, Routine
from ..ir import Buffer, Const, Expr, loop
from ..ir import statements as ir
from ..ir.analysis import Name, defined, free, with_arguments
from ..ir.builder import building, emit
from ..ir.cost import runs_to_repay_optimising
from ..passes import drop_explanations, prune
from .measuring import Draft

Arrays = Mapping[str, NDArray[Any]]

_MOST_TRIES = 2000  # For each draw that is kept.


class Evaluation:
    """Any number of threads may run one."""

    def __init__(
        self,
        early: ir.Block,
        draft: Draft,
        inputs: Mapping[Name, Any],
        seed: int,
        varying: Collection[Name] = (),
    ) -> None:
        """`early` is the same for every draw. Each run has values of its own for the `varying` inputs."""
        self._results, self._is_pooled = draft.results, draft.is_pooled
        self._late = prune(draft.block, draft.results.values())
        read = set(free(self._late))
        self.given = {name: buffer for name, buffer in draft.given.items() if buffer in read}
        arguments = [*self.given.values(), *self._results.values()]
        sizes = [size for buffer in arguments for size in buffer.shape]
        once, self._early = _apart(prune(early, _uses(self._late, sizes)), varying)
        later = defined(self._early) | set(arguments)
        exports = [name for name in _uses(self._early + self._late, sizes) if name not in later]
        known = defined(once) | inputs.keys()
        exports = [name for name in exports if name in known]
        by_draw = self.given.values() if self._is_pooled else arguments
        self._every = {each: Buffer(each.name, float, (Const(2**31), *each.shape)) for each in by_draw}
        # They are inputs, since a C function cannot be called with thousands of arguments.
        self._lent = [self._every.get(each, each) for each in arguments]
        inputs = {**inputs, **dict.fromkeys(self._lent, ())}
        self._prepared = Prepared(pipeline.plain(once), inputs, exports, host(), np.random.default_rng(seed))
        self._routine, self._repaid_after = cache(self._compile), cache(self._runs_to_repay)

    def size(self, result: str) -> int:
        """How many values it has for each draw, on the rows of the fit."""
        return math.prod(self._shape(self._results[result], {}))

    @property
    def width(self) -> int:
        """The same for all the results together."""
        return sum(map(self.size, self._results))

    def bind(self, given: Arrays) -> Arrays:
        """Copies of those that are read, which machine code may use. The first axis is that of the draws."""
        copies = {name: _filled(given[name].shape, 0.0) for name in self.given}
        for name, copy in copies.items():
            copy[...] = given[name]
            if copy.shape[1:] != (shape := self._shape(self.given[name], {})):
                raise EvaluationError(f"'{name}' has the shape {shape}, but its draws have {copy.shape[1:]}")
        return copies

    def run(
        self,
        count: int,
        given: Arrays,
        rng: np.random.Generator,
        own: Mapping[Name, Any] | None = None,
        *,
        in_all: float = 0,
        retry: bool = False,
    ) -> dict[str, NDArray[np.float64]]:
        """`given` is from `bind`. With `retry`, a draw that the model rejects is made again.

        `in_all` is about how many such draws this and other calls will make.
        """
        sizes = tuple((name, Const(size)) for name, size in (own or {}).items() if isinstance(size, int))
        is_large = max(count, in_all) > self._repaid_after(sizes)
        leading, fill = ((), 0.0) if self._is_pooled else ((count,), math.nan)
        results = {
            name: _filled((*leading, *self._shape(each, own or {})), fill)
            for name, each in self._results.items()
        }
        arrays = [*(given[name] for name in self.given), *results.values()]
        context = self._prepared.context(own, dict(zip(self._lent, arrays, strict=True)))
        reach = np.array([0, count], np.int64)
        context.use_random(rng)

        def call(routine: Routine) -> int:
            return routine.call(context.address, reach.ctypes.data)

        def work() -> int:
            routine, failures = self._routine(is_large), 0
            while (status := call(routine)) > 0 and retry and failures < _MOST_TRIES * (reach[0] + 5):
                failures += 1
            if status and is_large:  # Only the plain code can word a fault.
                return call(self._routine(False)) or status
            return status

        if status := context.interruptibly(work):
            error = context.error(status, EvaluationError)
            opening = "nearly every draw from the prior is rejected: " * (retry and status > 0)
            raise EvaluationError(opening + error.message, error.span, error.hint)
        return results

    def _runs_to_repay(self, sizes: tuple[tuple[Any, Expr], ...]) -> float:
        return runs_to_repay_optimising(self._late, {**self._prepared.whole_numbers(), **dict(sizes)})

    def _shape(self, buffer: Buffer, own: Mapping[Name, Any]) -> tuple[int, ...]:
        return tuple(int(own[size] if size in own else self._prepared.scalar(size)) for size in buffer.shape)

    @room_to_recurse()
    def _compile(self, optimise: bool) -> Routine:
        results, late = [*self._results.values()], self._late
        if optimise:
            late = pipeline.measurement(late, results, host().width)
        else:
            late = pipeline.plain(drop_explanations(late, values_too=False))
        reach = Buffer("reach", int, (Const(2),))  # The draw to start at, and then how far it got; the end.
        with building() as body:
            emit(*pipeline.plain(self._early))
            first = reach[0]
            for k in loop(reach[1] - first):
                reach[0] = draw = first + k

                def of_draw(statement: ir.Statement, draw: Expr = draw) -> ir.Block:
                    if isinstance(statement, ir.Load | ir.Write) and statement.buffer in self._every:
                        index = (draw, *statement.index)
                        return (replace(statement, buffer=self._every[statement.buffer], index=index),)
                    return (statement,)

                emit(*ir.rewrite(of_draw, late))
        return self._prepared.compile([reach], tuple(body), optimise)


def _filled(shape: tuple[int, ...], fill: float) -> NDArray[np.float64]:
    array = padded(math.prod(shape)).reshape(shape)
    array.fill(fill)
    return array


def _uses(block: ir.Block, sizes: list[Expr]) -> list[Name]:
    # Folding may use the arguments of an operation in place of its result.
    return [name for name in with_arguments([*free(block), *sizes]) if not isinstance(name, Const)]


def _apart(block: ir.Block, varying: Collection[Name]) -> tuple[ir.Block, ir.Block]:
    """The statements that do not depend on the `varying` names, and those that do."""
    varying, late = set(varying), set[int]()
    while found := [
        each
        for each in block
        if id(each) not in late and any(not varying.isdisjoint(inner.uses) for inner in each.within)
    ]:
        late.update(map(id, found))
        for each in found:
            varying.update(each.defines, each.all_writes - {ir.PASSED, ir.WORLD})
    return tuple(each for each in block if id(each) not in late), tuple(
        each for each in block if id(each) in late
    )
