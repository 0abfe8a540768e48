"""A whole program, as the stages that an engine runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from ..checking import typed
from ..ir import Buffer, Const, Expr, cell, lift, loops, require, when
from ..ir.builder import Site, at_site, building, record
from ..ir.statements import Block
from ..ir.values import Index, Var
from ..library.arrays import Array, Value, at, flatten, in_memory, kind_of, product
from ..types import INT
from .assignments import declared_shape
from .constraints import Constraint
from .layout import Placed, laid_out_parameters
from .scope import Scope
from .statements import execute

Ranges = Mapping[str, tuple[int, int]]


@dataclass(frozen=True, slots=True)
class Input:
    """Where `prepare` finds a data variable, and the shape in which it was given."""

    symbol: typed.Symbol
    value: Expr | Buffer
    given_shape: Index


@dataclass(frozen=True, slots=True)
class Variable:
    """A variable of the output. Its elements are at `offset` in a row, the last index fastest."""

    symbol: typed.Symbol
    shape: Index
    offset: Expr


@dataclass(frozen=True, slots=True)
class Lowered:
    """The later stages may use whatever `prepare` defines outside its own loops and branches."""

    inputs: tuple[Input, ...]
    outputs: tuple[Variable, ...]
    position: Buffer  # The unconstrained parameters.
    target: Buffer
    row: Buffer  # All output variables of one draw.
    wanted: Buffer  # A cell: whether the row is to have the generated quantities.
    prepare: Block  # Once for each data set.
    log_joint: Block  # From `position`, adds to `target`.
    generate: Block  # From `position` to `row`.
    unconstrain: Block  # From the parameters in `row` to `position`.
    data: Mapping[typed.Symbol, Value]  # With the transformed data, for code that is lowered later.


def lower(program: typed.Program, ranges: Ranges, jacobian: bool = True) -> Lowered:
    """The code serves any data whose integer scalars lie in `ranges`; a range of one value is a constant."""
    with building() as prepare:
        scope = Scope({}, target := Buffer("target", float), target)
        inputs = tuple(_read_data(node, ranges, scope) for node in program.data)
        run_block(program.transformed_data, scope)
        scope.values.update(
            {symbol: scope.read(symbol) for symbol in scope.values if symbol.origin == "transformed data"}
        )

        blocks = program.parameters + program.transformed_parameters + program.generated_quantities
        outputs, width = {}, lift(0)
        for node in _declarations(blocks):
            outputs[node.symbol] = Variable(node.symbol, declared_shape(node, scope), width)
            width += product(outputs[node.symbol].shape)
        shapes = {symbol: output.shape for symbol, output in outputs.items()}
        parameters, dim = laid_out_parameters(program.parameters, shapes)

        stages = _Stages(
            program, scope, parameters, outputs, Buffer("x", float, (dim,)), Buffer("row", float, (width,))
        )
        log_joint, generate, unconstrain = [
            record(stage)
            for stage in (partial(stages.log_joint, jacobian), stages.generate, stages.unconstrain)
        ]
    places = (stages.position, scope.target, stages.row, stages.wanted)
    return Lowered(
        inputs,
        tuple(outputs.values()),
        *places,
        tuple(prepare),
        log_joint,
        generate,
        unconstrain,
        scope.values,
    )


def _declarations(body: tuple[typed.Statement, ...]) -> Iterator[typed.Declaration]:
    """The block's own variables; what is built while one is handled points at its declaration."""
    for node in body:
        if isinstance(node, typed.Declaration):
            with at_site(Site(node.span)):
                yield node


def _read_data(node: typed.Declaration, ranges: Ranges, scope: Scope) -> Input:
    symbol, kind = node.symbol, kind_of(node.symbol.type)
    with at_site(Site(node.span)):
        shape = declared_shape(node, scope)
        given = tuple(Var(int, f"{symbol.name}.size", low=0) for _ in shape)
        source: Expr | Buffer
        if shape:
            both_empty = product(shape).eq(0) & product(given).eq(0)  # JSON's `[]` has lost its other sizes.
            for axis, (size, found) in enumerate(zip(shape, given, strict=True), 1):
                subject = f"dimension {axis} of '{symbol.name}'" if len(shape) > 1 else f"'{symbol.name}'"
                message = f"{subject} is declared with size {{}}, but has size {{}} in the data"
                require(size.eq(found) | both_empty, message, size, found)
            source = Buffer(symbol.name, kind, in_memory(symbol.type, shape))
        elif symbol.name in ranges:
            low, high = ranges[symbol.name]
            source = Const(low) if low == high else Var(int, symbol.name, low, high)
        else:
            source = Var(kind, symbol.name)
        scope.values[symbol] = _over(symbol, source, ranges) if isinstance(source, Buffer) else source
        Constraint(node, shape).validate(scope.values[symbol], scope)
    return Input(symbol, source, given)


def _over(symbol: typed.Symbol, source: Buffer, ranges: Ranges) -> Array:
    """The data, with a constant for each element that is compiled in."""
    whole = Array.over(symbol.type, source)

    def element(*at: Expr) -> Expr:
        known = isinstance(at[0], Const) and ranges.get(f"{symbol.name}[{at[0].value + 1}]")
        return Const(known[0]) if known else whole[at]

    return replace(whole, element=element) if symbol.type == INT.array() else whole


def run_block(body: tuple[typed.Statement, ...], scope: Scope) -> None:
    execute(body, scope)
    for node in _declarations(body):
        value = scope.read(node.symbol)
        Constraint(node, value.shape if isinstance(value, Array) else ()).validate(value, scope)


@dataclass(frozen=True)
class _Stages:
    program: typed.Program
    data: Scope
    parameters: Placed
    outputs: dict[typed.Symbol, Variable]
    position: Buffer
    row: Buffer
    wanted = Buffer("wanted", int)

    def log_joint(self, jacobian: bool) -> None:
        target = self.data.target
        scope = self._constrain(target, target if jacobian else cell(0.0, "jacobian"))
        run_block(self.program.transformed_parameters, scope)
        execute(self.program.model, scope)

    def generate(self) -> None:
        scope = self._constrain(target := cell(0.0, "target"), target)
        self._output(self.program.parameters, scope)
        run_block(self.program.transformed_parameters, scope)
        self._output(self.program.transformed_parameters, scope)
        with when(self.wanted[()].ne(0)):
            run_block(self.program.generated_quantities, scope)
            self._output(self.program.generated_quantities, scope)

    def unconstrain(self) -> None:
        scope = replace(self.data, values=dict(self.data.values))
        for constraint, offset in self.parameters:
            with at_site(Site(constraint.node.span)):
                self._unconstrain(constraint, offset, scope)

    def _unconstrain(self, constraint: Constraint, offset: Expr, scope: Scope) -> None:
        output = self.outputs[constraint.node.symbol]
        value = Array(
            output.symbol.type, output.shape, lambda *index: self.row[_place(output, index)], cheap=True
        )
        constraint.unconstrain(value, lambda i, free: self.position.__setitem__(offset + i, free), scope)
        scope.values[output.symbol] = value

    def _constrain(self, target: Buffer, jacobian: Buffer) -> Scope:
        scope = replace(self.data, values=dict(self.data.values), target=target, jacobian=jacobian)
        for constraint, offset in self.parameters:
            with at_site(Site(constraint.node.span)):
                value = constraint.constrain(lambda i, offset=offset: self.position[offset + i], scope)  # type: ignore[misc]
            scope.values[constraint.node.symbol] = value
        return scope

    def _output(self, body: tuple[typed.Statement, ...], scope: Scope) -> None:
        for node in _declarations(body):
            output = self.outputs[node.symbol]
            value: Value = scope.read(node.symbol)
            for index in loops(output.shape):
                self.row[_place(output, index)] = at(value, index)


def _place(output: Variable, index: Index) -> Expr:
    return output.offset + flatten(index, output.shape)
