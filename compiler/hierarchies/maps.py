"""The IR of the change of variables, and of what the priors are at a point.

An element's prior has the precision p and the mean m. With its three weights a, b and h,

    x = (a p m + h) / P + y / sqrt(P),  where P = a p + b.

If the likelihood is exp(h x - b x^2 / 2) and a is 1, y is a standard normal whatever the parents are.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from ..checking import typed
from ..dependence import Body, Contents, calling, sliced
from ..ir import Buffer, Const, Expr, allocate, cell, lift, log, loop, loops, sqrt
from ..ir import statements as ir
from ..ir.builder import building
from ..library.arrays import Value, at, common_shape, flatten, in_memory, laid_out
from ..lowering import expressions
from ..lowering.layout import laid_out_parameters
from ..lowering.scope import Scope
from ..lowering.statements import execute
from .finding import Layer, Prior

# The a of every element, then b, then h. Each context has its own.
WEIGHTS = Buffer("centring", float, (Const(2**31),))

Free = Callable[[Expr], Expr]  # A parameter's unconstrained values.
Visit = Callable[[Expr, Expr, Expr, Expr], None]  # Takes an element's place, p, p m and the prior's slope.


class Maps:
    def __init__(
        self,
        program: typed.Program,
        layers: list[Layer],
        data: Mapping[typed.Symbol, Value],
        shapes: Mapping[str, tuple[int, ...]],
    ) -> None:
        self._program, self._data = program, data
        self._contents = Contents(program.transformed_parameters + program.model)
        sizes = {node.symbol: tuple(map(lift, shapes[node.symbol.name])) for node in program.parameters}
        with building():
            placed, dim = laid_out_parameters(program.parameters, sizes)
        self._constraints = {constraint.node.symbol: constraint for constraint, _ in placed}
        self._shaped = {  # For a parameter of which only the shape is read.
            symbol: laid_out(symbol.type, constraint.shape, lambda _: Const(0.0))
            for symbol, constraint in self._constraints.items()
        }
        self._starts = {constraint.node.symbol: int(start.low) for constraint, start in placed}
        self.dim = int(dim.low)
        self._layers: dict[Layer, range] = {}  # Each with its elements among all the recentred ones.
        self.count = 0
        for layer in layers:
            if size := math.prod(shapes[layer.symbol.name]):
                self._layers[layer] = range(self.count, self.count + size)
                self.count += size

    @property
    def variables(self) -> dict[str, range]:
        """The coordinates of each recentred parameter."""
        return {
            layer.symbol.name: range(self._starts[layer.symbol], self._starts[layer.symbol] + len(elements))
            for layer, elements in self._layers.items()
        }

    def priors(self, x: Buffer, out: Buffer) -> ir.Block:
        """Adds to `out` the p of every element, then p m, then the slope."""

        def note(first: int, k: Expr, *values: Expr) -> None:
            for row, value in enumerate(values):
                out.add(value, row * self.count + first + k)

        with building() as block:
            free = self._views(x)
            for layer, elements in self._layers.items():
                self._run(layer, free, partial(note, elements.start))
        return tuple(block)

    def to_model(self, y: Buffer, log_jacobian: Buffer, take: Callable[[Expr, Expr], None]) -> ir.Block:
        """`take` gets each recentred coordinate and its x."""
        with building() as block:
            free = self._views(y)
            for layer in self._layers:
                free[layer.symbol] = self._recentred(layer, free, log_jacobian, take).__getitem__
        return tuple(block)

    def _recentred(
        self,
        layer: Layer,
        free: Mapping[typed.Symbol, Free],
        log_jacobian: Buffer,
        take: Callable[[Expr, Expr], None],
    ) -> Buffer:
        elements = self._layers[layer]
        result = allocate(layer.symbol.name, float, (len(elements),))

        def move(k: Expr, precision: Expr, pull: Expr, *_: Expr) -> None:
            a, b, h = (WEIGHTS[row * self.count + elements.start + k] for row in range(3))
            root = sqrt(a * precision + b)
            spread = 1 / root
            result[k] = x = spread * (free[layer.symbol](k) + spread * (a * pull + h))
            log_jacobian.add(-log(root))
            take(self._starts[layer.symbol] + k, x)

        if self._covers_once(layer):
            self._run(layer, free, move)
            return result

        # An element may have several priors, whose product is what counts, or none.
        precisions, pulls = (allocate(name, float, result.shape, fill=0) for name in ("precision", "pull"))

        def gather(k: Expr, precision: Expr, pull: Expr, _: Expr) -> None:
            precisions.add(precision, k)
            pulls.add(pull, k)

        self._run(layer, free, gather)
        for k in loop(len(elements)):
            move(k, precisions[k], pulls[k])
        return result

    def _covers_once(self, layer: Layer) -> bool:
        prior, *others = layer.priors
        is_unconditional = any(node is prior.statement for node in self._program.model)
        return not others and is_unconditional and isinstance(prior.outcome, typed.Variable)

    def _views(self, vector: Buffer) -> dict[typed.Symbol, Free]:
        return {symbol: partial(_element, vector, start) for symbol, start in self._starts.items()}

    def _run(self, layer: Layer, free: Mapping[typed.Symbol, Free], visit: Visit) -> None:
        """Runs as much of the model as the layer's priors need, with `visit` in place of each."""
        needs = set().union(*(prior.needs for prior in layer.priors))
        scope = Scope({**self._data, **self._shaped}, ignored := cell(0.0), ignored)
        for symbol, constraint in self._constraints.items():
            if symbol in needs:
                scope.values[symbol] = constraint.constrain(free[symbol], scope)

        def instead(node: typed.Statement) -> Body:
            own = (prior for prior in layer.priors if prior.statement is node)
            return tuple(
                calling(partial(_visit, each, scope, free[layer.symbol], visit), node) for each in own
            )

        body = self._contents.around(needs, (prior.statement for prior in layer.priors))
        execute(sliced(body, needs, instead), scope)


def _element(vector: Buffer, start: int, k: Expr) -> Expr:
    return vector[start + k]


def _visit(prior: Prior, scope: Scope, free: Free, visit: Visit) -> None:
    whole, chosen = expressions.selection(prior.outcome, scope)
    is_whole = isinstance(prior.outcome, typed.Variable)
    arguments = [expressions.evaluate(argument, scope) for argument in prior.arguments]
    shape = (whole.size,) if is_whole else chosen.shape
    for index in loops(common_shape(replace(whole, shape=shape), *arguments)):
        place = chosen.locate(*index)
        k = index[0] if is_whole else flatten(*(in_memory(whole.type, each) for each in (place, whole.shape)))
        *freedom, location, scale = (at(argument, index) for argument in arguments)
        inverse = 1 / scale
        slope, information = prior.standard((free(k) - location) * inverse, *freedom)
        precision = information * (inverse * inverse)
        visit(k, precision, precision * location, slope * inverse)
