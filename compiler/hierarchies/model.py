"""A model's hierarchies on its data. Each of the three small routines is compiled when it is first needed."""

from collections.abc import Callable

import numpy as np

from .. import pipeline
from ..autodiff import differentiate
from ..engines.entries import Entry, Vector
from ..engines.native.context import Context, padded
from ..engines.native.prepared import Prepared, Routine
from ..ir import Buffer, Const, loop
from ..ir import statements as ir
from ..ir.builder import building, emit
from ..passes import vectorise
from .entry import RecentredEntry
from .maps import WEIGHTS, Maps

# Up to this many elements, fast code would take longer to compile than it saves in a run.
_FEW = 32


class Hierarchies:
    """`bmod.plugins.target.Hierarchies` says what the methods mean."""

    def __init__(self, maps: Maps, prepared: Prepared, width: int) -> None:
        self._maps, self._prepared, self._optimise = maps, prepared, maps.count > _FEW
        self._width = width if self._optimise else 1
        self._known = prepared.whole_numbers()
        self.variables = maps.variables
        self.places = np.array([place for own in self.variables.values() for place in own], np.int64)

    def priors(self, x: Vector) -> tuple[Vector, Vector, Vector]:
        (rows,) = self._by_rows(self._priors, self._prepared.context(), x, 3 * self._maps.count)
        precision, pull, slope = np.split(rows, 3, axis=1)
        return precision, pull, slope

    def to_model(self, weights: Vector, y: Vector) -> tuple[Vector, Vector]:
        x, log_jacobian = self._by_rows(self._forward, self._context(weights), y, self._maps.dim, 1)
        return x, log_jacobian[:, 0]

    def from_model(self, weights: Vector, x: Vector) -> Vector:
        (a, b, h), (precision, pull, _), y = weights, self.priors(x), np.array(x, float)
        root = np.sqrt(a * precision + b)
        y[:, self.places] = root * y[:, self.places] - (a * pull + h) / root
        return y

    def recentred(self, weights: Vector, model: Entry) -> Entry:
        return RecentredEntry(
            self._maps.dim,
            model,
            (self._routine(self._forward), self._routine(self._backward)),
            self._context(weights),
            lambda y: self.to_model(weights, y[np.newaxis])[0][0],
        )

    def _context(self, weights: Vector) -> Context:
        return self._prepared.context({WEIGHTS: np.reshape(weights, (3, self._maps.count))})

    def _by_rows(
        self, build: Callable[[], Routine], context: Context, points: Vector, *widths: int
    ) -> list[Vector]:
        """A row at which the routine fails has what it got as far as."""
        routine, count = self._routine(build), len(points)
        given, *results = (padded(count * each).reshape(count, each) for each in (self._maps.dim, *widths))
        given[...], left = points, np.array([count], np.int64)
        for result in results:
            result.fill(0.0)
        while (done := count - left[0]) < count:
            rows = (each[done:].ctypes.data for each in (given, *results))
            if routine.call(context.address, *rows, left.ctypes.data):
                left -= 1
        return results

    def _routine(self, build: Callable[[], Routine]) -> Routine:
        return self._prepared.once(build, serves=self._maps)  # Data of the same shapes has the same maps.

    def _priors(self) -> Routine:
        x, out = _vector("x", self._maps.dim), _vector("priors", 3 * self._maps.count)
        block = pipeline.plain(pipeline.silent(self._maps.priors(x, out), self._known, [out]))
        return self._prepared.compile((x, out), block, optimise=False, by_rows=True)

    def _forward(self) -> Routine:
        given, y, x = (_vector(name, self._maps.dim) for name in ("given", "y", "x"))
        total, out = Buffer("log_jacobian", float), _vector("out", 1)
        block = pipeline.silent(self._maps.to_model(y, total, x.__setitem__), self._known, [x, total])
        with building() as body:
            # The caller's arrays have no padding, so the work is on copies.
            emit(ir.Allocate(y, None), *(ir.Primitive("copy", each, (given,)) for each in (y, x)))
            emit(ir.Allocate(total, Const(0.0)), *pipeline.finished(block, [x, total], total, self._width))
            out[0] = total[()]
        return self._prepared.compile((given, x, out), tuple(body), self._optimise, by_rows=True)

    def _backward(self) -> Routine:
        """From y, and the model's gradient at its x, to the gradient with respect to y."""
        names = "given", "y", "d_x", "d_y", "gradient"
        given, y, seed, adjoint, gradient = (_vector(name, self._maps.dim) for name in names)
        total = Buffer("total", float)
        block = self._maps.to_model(y, total, lambda k, x: total.add(seed[k] * x))
        block = vectorise(pipeline.silent(block, self._known, [total]), self._width)
        with building() as sweep:
            for own in self.variables.values():
                for k in loop(len(own)):
                    adjoint[own.start + k] = 0.0
            emit(*differentiate(block, y, total, adjoint))
        with building() as body:
            for copy, source in ((y, given), (adjoint, seed)):
                emit(ir.Allocate(copy, None), ir.Primitive("copy", copy, (source,)))
            emit(*pipeline.finished(tuple(sweep), [adjoint], total, self._width))
            emit(ir.Primitive("copy", gradient, (adjoint,)))
        return self._prepared.compile((given, seed, gradient), tuple(body), self._optimise)


def _vector(name: str, size: int) -> Buffer:
    return Buffer(name, float, (Const(size),))
